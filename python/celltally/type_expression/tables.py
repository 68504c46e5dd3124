"""A fit as the tables that users get."""

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats

from . import constants
from .changes import Posterior, false_discovery_rates
from .contrasts import Contrast
from .fit import Fit

_NORMAL_95 = 1.96
# The coefficient of variation of the unexplained share beyond which a few samples hold most of it.
# A change in that RNA would rest on those few, so it is not reported.
_MOST_UNEVEN = 0.7


def by_gene_and_type(genes: pd.Index, types: pd.Index, **values: Floats) -> pd.DataFrame:
    """One row per gene and type, from arrays of genes by types."""
    labels = {"gene": np.repeat(genes, len(types)), "cell_type": np.tile(types, len(genes))}
    return pd.DataFrame(labels | {name: array.ravel() for name, array in values.items()})


def means_table(fit: Fit, genes: pd.Index, types: pd.Index) -> pd.DataFrame:
    """Each type's mean in parts per million of its RNA, with what is known of it."""
    means = np.exp(fit.genes.levels)
    means *= 1e6 / means.sum(axis=0)
    factor = np.exp(_NORMAL_95 * np.sqrt(fit.genes.level_variance))
    table = by_gene_and_type(
        *(genes, types),
        mean=means,
        lower=means / factor,
        upper=means * factor,
        rna_share=fit.genes.shares,
        data_share=fit.genes.data_share,
    )
    return table.assign(unknowable=fit.unknowable.ravel())


def change_tables(
    fit: Fit, changes: Posterior, contrast: Contrast, genes: pd.Index, types: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The changes within the reference's `types`, and the genes whose change has no type."""
    known, to_log2 = slice(len(types)), 1 / (np.log(2) * contrast.step)

    def tested(values: Floats) -> Floats:
        return np.where(fit.unknowable, np.nan, values)[:, known]

    rates = false_discovery_rates(tested(changes.wrong))
    differential = by_gene_and_type(
        *(genes, types),
        log2_fold_change=tested(changes.mean) * to_log2,
        lower=tested(changes.lower) * to_log2,
        upper=tested(changes.upper) * to_log2,
        p_adjusted=rates,
        probability=1 - tested(changes.wrong),
        rna_share=fit.genes.shares[:, known],
    )
    is_assigned = (rates < constants.CALL_RATE).any(axis=1)
    in_unexplained, wrong = (1 - changes.wrong[:, len(types) :]).sum(axis=1), changes.wrong_anywhere
    shares = fit.model.fractions[:, len(types) :]
    if np.any(shares.std(axis=0) > _MOST_UNEVEN * shares.mean(axis=0)):
        wrong = np.minimum(wrong + in_unexplained, 1)
    # The rate is among these genes alone; the assigned ones would make it look lower.
    rates = false_discovery_rates(np.where(is_assigned, np.nan, wrong))
    unassigned = pd.DataFrame(
        {
            "gene": genes,
            "log2_fold_change": fit.genes.effects[:, 0] * to_log2,
            "p_adjusted": rates,
            "unexplained_probability": in_unexplained,
        }
    )[rates < constants.CALL_RATE]
    if contrast.level is not None:
        differential.insert(2, "level", contrast.level)
        unassigned.insert(1, "level", contrast.level)
    return differential, unassigned.sort_values("p_adjusted", kind="stable")
