"""Finds the raw counts among X, the layers and raw, with the genes that belong to them."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.cells import Kind
from celltally.data.dataset import Dataset
from celltally.data.matrices import Matrix, taking_genes
from celltally.io.bulk.formats import SUMMARY_ROWS, TOTAL

from .values import USABLE, Values, judge_values

_NAMED_AS_COUNTS = re.compile(r"layers/((raw|umi|rna)[_. ]?)?(counts?|umis?|raw)([_. ]?(raw|rna))?")
_FEATURE_COLUMNS, _RNA = ("feature_types", "feature_type"), "Gene Expression"
_SUMMARY_ROWS = [name for rows in SUMMARY_ROWS.values() for name in rows]


@dataclass(frozen=True)
class Counts:
    """The matrix to use, without features that are not genes."""

    key: str  # of the data set's layers
    genes: pd.DataFrame
    matrix: Matrix
    kind: Kind


def find_counts(dataset: Dataset, layer: str | None) -> Counts:
    """The layer that the user named, or else the one that holds the counts."""
    if not dataset.layers:
        raise InputError(f"{dataset.name} holds no expression matrix")

    @cache
    def genes_only(key: str) -> tuple[pd.DataFrame, Matrix, list[str]]:
        return _genes_only(dataset, key)

    @cache
    def values(key: str) -> Values:
        return judge_values(dataset.name, genes_only(key)[1])

    tiers = _tiers(dataset) if layer is None else [[_named(dataset, layer)]]
    for wanted in (("counts", "fractional counts"), ("normalized values",)):
        for tier, keys in enumerate(tiers):
            matches = (key for kind in wanted for key in keys if values(key) == kind)
            if (key := next(matches, None)) is None:
                continue
            if tier and (rival := next(matches, None)):
                raise InputError(
                    f"{dataset.name} has {values(key)} in {_place(key)} and {values(rival)} in "
                    f"{_place(rival)}; choose one with `layer`"
                )
            genes, matrix, dropped = genes_only(key)
            if values(key) != "counts" or (layer is None and list(dataset.layers) != ["X"]):
                note(f"{dataset.name}: using the {values(key)} in {_place(key)}")
            if dropped:
                features = f"{len(dropped):,} features that are not genes"
                note(f"{dataset.name}: left out {features} ({listing(dict.fromkeys(dropped))})")
            return Counts(key, _identifiers(genes), matrix, USABLE[values(key)])
    found = ", ".join(f"{values(key)} in {_place(key)}" for keys in tiers for key in keys)
    raise InputError(
        f"{dataset.name} has {found}, from which the cells' transcriptome sizes are lost; "
        "give the raw counts"
    )


def _tiers(dataset: Dataset) -> list[list[str]]:
    """The usual places for counts, likeliest first, and then the other layers."""
    named = [key for key in dataset.layers if _NAMED_AS_COUNTS.fullmatch(key.lower())]
    usual = [key for key in (*sorted(named), "X", "raw") if key in dataset.layers]
    # Sizes are totals over all genes, so raw comes first when the rest was cut to fewer.
    usual.sort(key=lambda key: -dataset.layers[key].gene_count)
    return [usual, sorted(set(dataset.layers).difference(usual))]


def _named(dataset: Dataset, layer: str) -> str:
    for key in (f"layers/{layer}", str(layer).removesuffix(".X")):
        if key in dataset.layers:
            return key
    offered = listing((key.removeprefix("layers/") for key in dataset.layers), most=20)
    raise InputError(f"{dataset.name} has no layer {layer!r}; `layer` can be {offered}")


def _place(key: str) -> str:
    return f"layer {key.removeprefix('layers/')!r}" if key.startswith("layers/") else key


def _genes_only(dataset: Dataset, key: str) -> tuple[pd.DataFrame, Matrix, list[str]]:
    """A layer's genes and matrix, and the kind of each feature that was no gene."""
    genes, matrix = dataset.layers[key].genes(), dataset.layers[key].matrix()
    if matrix.shape[1] != len(genes):
        raise InputError(
            f"{dataset.name} is damaged: it has {len(genes):,} gene names "
            f"for {matrix.shape[1]:,} genes"
        )
    if 0 in matrix.shape:
        raise InputError(f"{dataset.name} has no {'genes' if matrix.shape[0] else 'cells'}")
    kinds = np.where(genes.index.isin(_SUMMARY_ROWS), "summary rows", _RNA).astype(object)
    if TOTAL.fullmatch(str(genes.index[-1])):
        kinds[-1] = "summary rows"
    for column in genes.columns.intersection(_FEATURE_COLUMNS):
        stated = genes[column].astype(object).to_numpy(na_value="")
        if _RNA in stated:
            kinds = np.where((kinds == _RNA) & (stated != ""), stated, kinds)
    keep = kinds == _RNA
    if keep.all():
        return genes, matrix, []
    return genes[keep], taking_genes(dataset.name, matrix, np.flatnonzero(keep)), [*kinds[~keep]]


def _identifiers(genes: pd.DataFrame) -> pd.DataFrame:
    """The gene names, with those columns of text that tell genes apart."""
    columns = {}
    for key, column in genes.items():
        if column.dtype.kind in "OSUT" and column.nunique() > min(len(genes) / 2, 1000):
            text = column.astype(object).astype(str).to_numpy(object)
            columns[str(key)] = np.where(
                column.isna() | (text == ""), np.array(np.nan, object), text
            )
    return pd.DataFrame(columns, index=pd.Index(genes.index.astype(str).to_numpy(object)))
