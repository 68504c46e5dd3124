"""Finds the raw counts among X, the layers and raw, with the genes that belong to them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.names import are_among
from celltally.data.cells import FEW_GENES, Kind
from celltally.data.dataset import Dataset
from celltally.data.matrices import Matrix, memory_matrix, taking_genes
from celltally.io.bulk.formats import SUMMARY_ROWS, TOTAL

from .recovery import Recovery, find_recovery
from .values import USABLE, Values, first_cells, judge_cells, some_cells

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
    lacks_zeros: bool  # some cell has every gene, as after imputation or affine CLTS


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
        cells = some_cells(dataset.name, matrix, thorough=layer is None and len(dataset.layers) > 1)
        values = judge_cells(cells)
        recovery = None
        if recover and values in ("normalized values", "log values"):
            recovery = find_recovery(dataset.name, cells, are_logs=values == "log values")
        lacks_zeros = cells is not None and bool(((cells != 0).sum(axis=1) == len(genes)).any())
        return _Candidate(genes, matrix, dropped, values, recovery, lacks_zeros)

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
    """Counts, stored or recovered; else values that were made from them and are still linear."""
    usual, others = tiers[0], [key for tier in tiers[1:] for key in tier]

    def ambiguous(*keys: str) -> InputError:
        held = " and ".join(f"{look(key).values} in {_place(key)}" for key in keys)
        return InputError(f"{dataset.name} has {held}; choose one with `layer`")

    def holding(keys: list[str], *kinds: Values, zeros: bool = False) -> str | None:
        matches = (
            key
            for kind in kinds
            for key in keys
            if look(key).values == kind and not (zeros and look(key).lacks_zeros)
        )
        key = next(matches, None)
        if key in others and (rival := next(matches, None)):
            raise ambiguous(str(key), rival)
        return key

    def recoverable(keys: list[str], instead_of: str | None = None) -> str | None:
        genes = dataset.layers[instead_of].gene_count if instead_of else 0
        if genes > FEW_GENES:
            return None
        wider = (key for key in keys if dataset.layers[key].gene_count > _MANY_MORE_GENES * genes)
        return next((key for key in wider if look(key).recovery), None)

    stored = holding(usual, "counts", "fractional counts", zeros=True)
    if not stored and (analysed := recoverable(usual)):
        # Another layer may hold anything that was made from the counts, or only a part of them.
        whole = [key for key in others if look(key).values == "counts"]
        same = (key for key in whole if _same_counts(dataset.name, look(key), look(analysed)))
        if not (stored := next(same, None)):
            if whole and not recoverable([analysed], instead_of=whole[0]):
                raise ambiguous(analysed, *whole)
            return analysed
    stored = stored or holding(others, "counts", "fractional counts", zeros=True)
    if chosen := (
        recoverable([*usual, *others], instead_of=stored)
        or stored
        or holding(usual, "fractional counts", "normalized values")
        or holding(others, "normalized values")
    ):
        return chosen
    found = ", ".join(
        f"{'values without zeros' if look(key).values in USABLE else look(key).values} "
        f"in {_place(key)}"
        for key in [*usual, *others]
    )
    raise InputError(
        f"{dataset.name} has {found}, from which the cells' transcriptome sizes are lost; "
        "give the raw counts"
    )


def _same_counts(name: str, stored: _Candidate, logged: _Candidate) -> bool:
    """Whether the counts behind normalized or log values are the stored ones, in a few cells."""
    assert logged.recovery
    recovered = logged.recovery(memory_matrix(name, first_cells(name, logged.matrix)))
    ours = first_cells(name, stored.matrix)[:, are_among(stored.genes.index, logged.genes.index)]
    theirs = first_cells(name, recovered)[:, are_among(logged.genes.index, stored.genes.index)]
    return bool(np.isclose(ours.sum(axis=1), theirs.sum(axis=1)).mean() > 0.5)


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
