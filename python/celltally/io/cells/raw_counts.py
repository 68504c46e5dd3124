"""Finds the raw counts among X, the layers and raw, with the genes that belong to them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.cells import FEW_GENES, Kind
from celltally.data.dataset import Dataset
from celltally.data.matrices import Matrix, taking_genes
from celltally.io.bulk.formats import SUMMARY_ROWS, TOTAL

from .recovery import Recovery, find_recovery
from .values import USABLE, Values, judge_cells, some_cells

_NAMED_AS_COUNTS = re.compile(r"layers/((raw|umi|rna)[_. ]?)?(counts?|umis?|raw)([_. ]?(raw|rna))?")
_FEATURE_COLUMNS, _RNA = ("feature_types", "feature_type"), "Gene Expression"
_MANY_MORE_GENES = 1.5
_SUMMARY_ROWS = [name for rows in SUMMARY_ROWS.values() for name in rows]


@dataclass(frozen=True)
class Counts:
    """The matrix to use, without features that are not genes."""

    key: str  # of the data set's layers
    genes: pd.DataFrame
    matrix: Matrix
    kind: Kind
    recovery: Recovery | None = None  # what made `matrix` from the layer's values
    variable_genes_only: bool = False


@dataclass(frozen=True)
class _Candidate:
    genes: pd.DataFrame
    matrix: Matrix
    dropped: list[str]
    values: Values
    recovery: Recovery | None


def find_counts(
    dataset: Dataset, layer: str | None, *, raw_first: bool = False, recover: bool = True
) -> Counts:
    """The layer that the user named, or else the one that holds the counts.

    Args:
        dataset: The cells.
        layer: The user's choice.
        raw_first: The source's convention is to keep its counts in raw, if it has one.
        recover: Use normalized or log values, if their counts can be recovered exactly.
    """
    if not dataset.layers:
        raise InputError(f"{dataset.name} holds no expression matrix")

    @cache
    def look(key: str) -> _Candidate:
        genes, matrix, dropped = _genes_only(dataset, key)
        values = judge_cells(cells := some_cells(dataset.name, matrix))
        recovery = None
        if recover and values in ("normalized values", "log values"):
            recovery = find_recovery(dataset.name, cells, are_logs=values == "log values")
        return _Candidate(genes, matrix, dropped, values, recovery)

    tiers = _tiers(dataset, raw_first) if layer is None else [[_named(dataset, layer)]]
    key = _choose(dataset, tiers, look)
    found = look(key)
    if found.recovery:
        place = f"the {found.values} in {_place(key)}"
        note(f"{dataset.name}: recovered the counts from {place}", "recovered_counts", layer=key)
    elif found.values != "counts" or (layer is None and list(dataset.layers) != ["X"]):
        note(f"{dataset.name}: using the {found.values} in {_place(key)}")
    if found.dropped:
        features = f"{len(found.dropped):,} features that are not genes"
        note(f"{dataset.name}: left out {features} ({listing(dict.fromkeys(found.dropped))})")
    flags = found.genes.get("highly_variable")
    return Counts(
        key,
        _identifiers(found.genes),
        found.recovery(found.matrix) if found.recovery else found.matrix,
        "counts" if found.recovery else USABLE[found.values],
        found.recovery,
        variable_genes_only=flags is not None and flags.dtype == bool and bool(flags.all()),
    )


def _choose(dataset: Dataset, tiers: list[list[str]], look: Callable[[str], _Candidate]) -> str:
    """Stored counts, unless those of many more genes can be recovered; else normalized values."""

    def holding(*kinds: Values) -> str | None:
        for tier, keys in enumerate(tiers):
            matches = (key for kind in kinds for key in keys if look(key).values == kind)
            if (key := next(matches, None)) is None:
                continue
            if tier and (rival := next(matches, None)):
                raise InputError(
                    f"{dataset.name} has {look(key).values} in {_place(key)} and "
                    f"{look(rival).values} in {_place(rival)}; choose one with `layer`"
                )
            return key
        return None

    keys, stored = [key for tier in tiers for key in tier], holding("counts", "fractional counts")
    genes = dataset.layers[stored].gene_count if stored else 0
    if genes <= FEW_GENES:
        wider = (key for key in keys if dataset.layers[key].gene_count > _MANY_MORE_GENES * genes)
        stored = next((key for key in wider if look(key).recovery), stored)
    if chosen := stored or holding("normalized values"):
        return chosen
    found = ", ".join(f"{look(key).values} in {_place(key)}" for key in keys)
    raise InputError(
        f"{dataset.name} has {found}, from which the cells' transcriptome sizes are lost; "
        "give the raw counts"
    )


def _tiers(dataset: Dataset, raw_first: bool) -> list[list[str]]:
    """The usual places for counts, likeliest first, and then the other layers."""
    named = sorted(key for key in dataset.layers if _NAMED_AS_COUNTS.fullmatch(key.lower()))
    order = ("raw", *named, "X") if raw_first else (*named, "X", "raw")
    usual = [key for key in order if key in dataset.layers]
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
    if "feature_biotype" in genes:  # CELLxGENE's column
        kinds[genes["feature_biotype"].isin(["spike-in"])] = "spike-in"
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
