"""The experiments of the ReDeconv paper (Lu et al. 2025), on simulated cells.

The five cell types span a fivefold range of transcriptome sizes. The reference holds three
donors, and the bulk is summed from the cells of a fourth.

    python examples/redeconv_paper.py
"""

import numpy as np
import pandas as pd
from anndata import AnnData

import celltally as ct
from celltally.datasets.toy import ToyStudy

LABELS = {"cell_type": "cell_type", "sample": "donor"}
BULK_DONOR = "donor4"


def reference_cells(study: ToyStudy) -> AnnData:
    return study.cells[study.cells.obs["donor"] != BULK_DONOR].copy()


def mixtures(study: ToyStudy, fractions: object, **options: object) -> ct.Simulation:
    return ct.simulate_bulk(
        study.cells, **LABELS, donors=[BULK_DONOR], fractions=fractions, n_mixtures=40, **options
    )


def errors(result: ct.Result, simulation: ct.Simulation, score: str) -> pd.Series:
    return ct.score(result, simulation.truth).types.set_index("cell_type")[score]


def type_one(study: ToyStudy) -> pd.DataFrame:
    """Type I: a CP10K reference biases the fractions toward large cells. (Relative error.)"""
    cells = reference_cells(study)
    clts = ct.Reference.from_cells(cells, **LABELS)
    cells.X = cells.X.multiply(1e4 / cells.X.sum(axis=1)).tocsr()
    # celltally refuses CP10K values, unless it is told what they imply: all cells of one size.
    cp10k = ct.Reference.from_cells(cells, **LABELS, cell_sizes=dict.fromkeys(clts.cell_types, 1))

    bulk = mixtures(study, "equal", unit="tpm")
    table = pd.DataFrame({"size": clts.sizes / clts.sizes.min()}, clts.cell_types)
    for name, reference in (("CLTS", clts), ("CP10K", cp10k)):
        result = ct.deconvolve(bulk.bulk, reference, method="redeconv", unit="tpm")
        table[name] = errors(result, bulk, "relative_error")
    return table.sort_values("size")


def type_two(study: ToyStudy) -> pd.DataFrame:
    """Type II: read counts that are not corrected for length bias them too. (Relative error.)"""
    # As in real tissue, the genes of some types are longer than those of others.
    typical = pd.Series(np.geomspace(1200, 4800, len(study.expression)), study.expression.index)
    shares = study.expression.div(study.expression.sum(axis=1), axis=0)
    scatter = np.random.default_rng(0).lognormal(0, 0.5, shares.shape[1])
    lengths = (typical @ (shares / shares.sum()) * scatter).round().rename("length")

    reference = ct.Reference.from_cells(reference_cells(study), **LABELS)
    bulk = mixtures(study, "equal", unit="reads", gene_lengths=lengths)
    table = pd.DataFrame({"gene length": typical.round()})
    for name, options in (
        ("corrected", {"unit": "reads", "gene_lengths": lengths}),
        ("uncorrected", {"verbatim": True}),
    ):
        result = ct.deconvolve(bulk.bulk, reference, method="redeconv", **options)
        table[name] = errors(result, bulk, "relative_error")
    return table


def type_three(study: ToyStudy) -> pd.DataFrame:
    """Type III: weighting genes by their variance helps a rare type. (Error over its 2% share.)"""
    reference = ct.Reference.from_cells(reference_cells(study), **LABELS)
    weighted = ct.signature(reference)
    unweighted = ct.Signature(weighted.mean, weighted.std * 0 + 1)
    types, rows = reference.cell_types, {}
    for rare in types:
        shares = dict.fromkeys(types, 0.98 / (len(types) - 1)) | {rare: 0.02}
        bulk = mixtures(study, shares, unit="tpm")
        rows[rare] = {}
        for name, signature in (("weighted", weighted), ("unweighted", unweighted)):
            result = ct.deconvolve(
                bulk.bulk, reference, method="redeconv", unit="tpm", signature=signature
            )
            rows[rare][name] = errors(result, bulk, "rmse")[rare] / 0.02
    return pd.DataFrame(rows).T


def directions(study: ToyStudy) -> pd.Series:
    """CLTS restores the direction of fold changes. (Share of genes that go the true way.)"""
    sizes = study.expression.sum(axis=1)
    large, small = sizes.idxmax(), sizes.idxmin()
    genes = ct.differential_expression(study.cells, **LABELS, group=large, against=small)
    genes = genes.set_index("gene")
    truly_higher = (study.expression.loc[large] > study.expression.loc[small])[genes.index]
    right = {
        "CLTS": (genes["log2_fold_clts"] > 0) == truly_higher,
        "CP10K": (genes["log2_fold_cp10k"] > 0) == truly_higher,
    }
    return pd.DataFrame(right).mean()


if __name__ == "__main__":
    toy = ct.toy_study()
    for experiment in (type_one, type_two, type_three, directions):
        print(f"{experiment.__doc__}\n{experiment(toy).round(2).to_string()}\n")
