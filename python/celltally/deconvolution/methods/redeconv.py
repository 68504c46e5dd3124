"""ReDeconv (Lu et al. 2025): signature genes, weighted by their variance within the types."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Integers
from celltally._utils.errors import InputError, listing
from celltally._utils.options import Table
from celltally._utils.progress import progress
from celltally._utils.threads import workers
from celltally.deconvolution.problem import Problem
from celltally.deconvolution.signatures import Screen, Signature
from celltally.genes.matching import match_genes

from .base import Fit, status_of


@dataclass(frozen=True)
class Options(Screen):
    """The options of ReDeconv.

    Attributes:
        solver: "reweighted" is the original program's fit, and "likelihood" the exact maximum of
            the paper's equation 5.
        signature: A signature, as a table of means and standard deviations, to use as it is.
    """

    solver: Literal["reweighted", "likelihood"] = "reweighted"
    signature: Table = None


def fit(problem: Problem, options: Options) -> Fit:
    signature, genes = _shared_signature(problem, options)
    mean = np.asfortranarray(signature.mean, float)
    variance = np.asfortranarray(signature.std, float) ** 2
    likelihood = options.solver == "likelihood"
    with progress("fitting", len(problem.samples)) as advance:
        fits = [
            _core.fit_redeconv(mean, variance, bulk, likelihood, workers(advance))
            for _, bulk in problem.chunks(genes)
        ]
    converged = np.concatenate([part.converged for part in fits])
    return Fit(
        np.concatenate([part.amounts for part in fits]),
        problem.reference.sizes,
        {"status": status_of(converged), "converged": converged, "genes": len(genes)},
    )


def _shared_signature(problem: Problem, options: Options) -> tuple[Signature, Integers]:
    """The signature's rows that the bulk has, and their positions in the reference."""
    reference, signature = problem.reference, options.signature
    shared = np.isin(np.arange(len(reference.genes)), problem.genes)
    if signature is None:
        # The original program chooses before it sees the bulk, and loses the genes it lacks.
        signature = options.apply(reference, reference.usable_genes if problem.verbatim else shared)
    elif not isinstance(signature, Signature):
        signature = Signature.load(signature)
    types = reference.cell_types
    if set(signature.mean.columns) != set(types):
        raise InputError(
            f"the `signature` has the types {listing(signature.mean.columns)}, but the reference "
            f"has {listing(types)}; use the reference that it was made from"
        )

    names = pd.DataFrame(index=signature.mean.index)
    positions = match_genes(names, reference.moments.genes, verbatim=True)
    kept = (positions >= 0) & shared[positions]
    mean, std = signature.mean.loc[kept, types], signature.std.loc[kept, types]
    if kept.sum() < len(types) or not mean.any().all():
        raise InputError(
            f"the bulk has {kept.sum()} of the {len(kept)} signature genes, too few to tell "
            f"{len(types)} types apart; it lacks {listing(names.index[~kept], 5)}"
        )
    return Signature(mean, std), positions[kept]
