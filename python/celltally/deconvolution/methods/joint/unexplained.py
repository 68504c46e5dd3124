"""The RNA that no mixture of the reference's types accounts for."""

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Floats
from celltally._utils.progress import progress
from celltally._utils.threads import workers
from celltally.deconvolution.problem import Problem

from .panel import Panel
from .screening import Screened

_PROTOCOL_FOLD = 6  # how far above its fit the protocols' bias can put a gene
_FAINT_SHARE = 2e-6
_LISTED_GENES = 5


def find_unexplained(
    problem: Problem, panel: Panel, first: Screened
) -> tuple[Floats, pd.DataFrame]:
    """Each sample's unexplained share, and the genes that hold most of it.

    It has two parts: genes far above their fit, and a diffuse background under all the markers.
    """
    ceilings = np.asfortranarray(_PROTOCOL_FOLD * (panel.everything + _FAINT_SHARE))
    allowances = _PROTOCOL_FOLD * first.samples.limits
    with progress("looking for unexplained RNA", len(allowances)) as advance:
        parts = [
            _core.find_excess(
                ceilings,
                first.amounts[rows],
                allowances[rows],
                values,
                _LISTED_GENES,
                workers(advance),
            )
            for rows, values in problem.chunks(problem.genes)
        ]
    excess = np.concatenate([part.share for part in parts])
    background = first.background * panel.background_total
    # Squared, since the protocols' bias alone lets the background take a little.
    diffuse = (background / (background + 1 - first.background)) ** 2

    genes = np.concatenate([part.genes for part in parts]).ravel()
    shares = np.concatenate([part.gene_shares for part in parts]).ravel()
    listed = shares > 0
    table = {
        "sample": np.repeat(problem.samples, _LISTED_GENES)[listed],
        "gene": problem.reference.genes[problem.genes[genes[listed]]],
        "share": shares[listed],
    }
    return excess + (1 - excess) * diffuse, pd.DataFrame(table)
