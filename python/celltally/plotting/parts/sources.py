"""What the figures are drawn from: an object, or the place where it was saved."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from celltally._utils.errors import InputError
from celltally._utils.options import as_names
from celltally.results.estimates import check_names
from celltally.results.result import Result

from .colors import palette, with_colors

Colors = Mapping[str, Any] | None
Names = Iterable[str] | str | None

NOTABLE_UNEXPLAINED = 0.1  # of a sample's RNA; a smaller share is within the estimate's error


def load(source: Any, kind: Any) -> Any:
    """An instance of `kind` as it is, or the one that was saved in a folder."""
    if isinstance(source, str | os.PathLike):
        return kind.load(source)
    if not isinstance(source, kind):
        raise InputError(f"expected a {kind.__name__} or its folder, not a {type(source).__name__}")
    return source


def as_result(source: Any) -> Result:
    return load(source, Result)


def shares(result: Result, rna: bool = False) -> tuple[pd.DataFrame, str]:
    """Samples by types, and the title of their axis. Some references give only shares of RNA."""
    if rna or result.cell_fractions is None:
        return result.rna_fractions, "Share of RNA (%)"
    return result.cell_fractions, "Share of cells (%)"


def share_intervals(result: Result, rna: bool = False) -> pd.DataFrame | None:
    """The intervals of the table that `shares` gives."""
    return result.rna_intervals if rna or result.cell_fractions is None else result.intervals


def has_notable_unexplained(result: Result) -> bool:
    """Whether shares of the reference's types alone would mislead about some sample."""
    total = result.total_rna_fractions
    return total is not None and bool((total.iloc[:, -1] >= NOTABLE_UNEXPLAINED).any())


def type_colors(
    cell_types: Iterable[str], run: Mapping[str, Any], colors: Colors
) -> dict[str, str]:
    """The reference's palette, so a type keeps its colour when a run drops or merges others."""
    settings, present = run.get("settings", {}), list(cell_types)
    merged = {new: as_names(old) for new, old in (settings.get("merge_types") or {}).items() if old}
    before = [
        old for name in (*present, *run.get("cell_types", ())) for old in merged.get(name, [name])
    ]
    usual = palette([*before, *as_names(settings.get("drop_types"))])
    return with_colors({name: usual[merged.get(name, [name])[0]] for name in present}, colors)


def chosen(names: Names, among: Any, option: str) -> list[str]:
    """The names that the user's `option` picks, in that order; all of them by default."""
    check_names(as_names(names), among, option, "the choices")
    return as_names(names) or list(among)
