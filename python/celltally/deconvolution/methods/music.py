"""MuSiC (Wang et al. 2019): genes are weighted by how well the donors agree on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory
from celltally.deconvolution.problem import Problem
from celltally.reference.reference import Reference
from celltally.results.estimates import long_table

from .base import Fit
from .music_engine import Rounds, WeightedFit, build_basis, fit_weighted
from .music_tree import fit_tree
from .type_tree import read_tree


@dataclass(frozen=True)
class Options(Rounds):
    """The options of MuSiC.

    Attributes:
        covariance: Count the covariance between types across donors.
        tree: Fit groups of similar types first, then split them: "auto", nested groups of types,
            or a JSON file of them.
        tree_markers: For each group of the tree, the genes that tell its members apart.
        sample_weights: Also give every gene's weight in every sample.
    """

    covariance: bool = False
    tree: Annotated[Any, "auto|JSON"] = None
    tree_markers: Annotated[Mapping[str, Any], "GENE"] | None = None
    sample_weights: bool = False


def fit(problem: Problem, options: Options) -> Fit:
    reference = problem.reference
    _check_donors(reference)
    if not (1 <= options.max_rounds <= 10**6 and options.tolerance > 0 and options.nu > 0):
        raise InputError("`max_rounds` must be 1 to 1,000,000, and `tolerance` and `nu` above 0")
    if options.sample_weights:
        needed = 16 * len(problem.samples) * len(problem.genes)
        check_memory(needed, "every gene's weight in every sample", "leave out `sample_weights`")
    if options.tree is None:
        if options.tree_markers is not None:
            raise InputError("`tree_markers` needs a `tree`")
        basis = build_basis(reference, problem.genes, options.covariance)
        keep = options.sample_weights
        weighted = fit_weighted(problem, basis, problem.genes, options, keep_weights=keep)
        tables: dict[str, pd.DataFrame] = {}
    else:
        root, markers = read_tree(options.tree, options.tree_markers, reference)
        weighted, tables = fit_tree(
            problem, root, markers, options, options.covariance, options.sample_weights
        )
    tables |= _tables(problem, weighted)
    return Fit(weighted.fractions, weighted.sizes, weighted.diagnostics(), tables=tables)


def _check_donors(reference: Reference) -> None:
    donors = reference.summary()["samples"]
    if (donors < 2).all():
        raise InputError(
            "music weighs genes by their variance between donors, and no type of the reference is "
            "in two; name the donors with `sample`, or use `method` joint, redeconv or nnls"
        )
    if (donors < 2).any():
        note(
            f"{listing(donors.index[donors < 2], 30)}: seen in one donor, so given the other "
            "types' median variation between donors"
        )


def _tables(problem: Problem, weighted: WeightedFit) -> dict[str, pd.DataFrame]:
    types, genes = problem.reference.cell_types, problem.reference.genes[weighted.genes]
    variances = long_table(problem.samples, types, variance=weighted.variances)
    weights = pd.DataFrame({"gene": genes, "weight": weighted.mean_weights})
    weights = weights[weights["weight"] > 0].sort_values("weight", ascending=False, kind="stable")
    tables = {"variances": variances, "gene_weights": weights.reset_index(drop=True)}
    if weighted.weights is not None:
        by_sample = pd.DataFrame(weighted.weights.T, genes.rename("gene"), problem.samples)
        tables["sample_weights"] = by_sample.reset_index(allow_duplicates=True)
    return tables
