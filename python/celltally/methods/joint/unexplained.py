"""The RNA that no mixture of the reference's types accounts for."""

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...problem import Problem
from .panel import Panel

_LISTED_GENES = 10


def find_unexplained(problem: Problem, panel: Panel, rna: Floats) -> tuple[Floats, pd.DataFrame]:
    """Each sample's unexplained share, and the genes that hold most of it."""
    shares, parts = np.empty(len(rna)), []
    for rows, values in problem.chunks(problem.genes):
        excess = np.fmax(values - 8 * rna[rows] @ (panel.mean.T + 1e-5), 0)
        excess /= np.nansum(values, axis=1, keepdims=True)
        shares[rows] = excess.sum(axis=1)
        top = np.argsort(-excess, axis=1)[:, :_LISTED_GENES]
        table = {
            "sample": np.repeat(problem.samples[rows], top.shape[1]),
            "gene": problem.reference.genes[problem.genes[top.ravel()]],
            "share": np.take_along_axis(excess, top, axis=1).ravel(),
        }
        parts.append(pd.DataFrame(table).query("share > 0"))
    return shares, pd.concat(parts, ignore_index=True)
