"""The columns of a sample sheet, as numbers or as groups."""

import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from celltally._utils.errors import InputError, listing
from celltally._utils.missing import IN_SAMPLE_SHEETS
from celltally.io.tables.numbers import looks_numeric
from celltally.io.tables.side_tables import numeric

from .estimates import check_names, plain, respelled

_CONTROLS = ("control", "ctrl", "healthy", "normal", "untreated")


def without_blanks(text: pd.DataFrame) -> pd.DataFrame:
    """The same text, trimmed, with the usual words for a missing value marked as such."""
    trimmed = text.fillna("").map(lambda cell: unicodedata.normalize("NFC", cell.strip()))
    return trimmed.mask(trimmed.map(str.lower).isin(IN_SAMPLE_SHEETS))


def declared_levels(sheet: Any, names: pd.Index) -> dict[str, list[str]]:
    """The levels of a DataFrame's categorical columns, in their order."""
    if not isinstance(sheet, pd.DataFrame):
        return {}
    factors = respelled(sheet.select_dtypes("category").rename(columns=str), names).items()
    return {name: [str(level).strip() for level in c.cat.categories] for name, c in factors}


def as_variable(text: pd.Series, categorical: Collection[str]) -> pd.Series:
    """A column without missing values, as floats or, if it names groups, as text."""
    name = str(text.name)
    if name in categorical:
        return text
    way_out = "correct it, or name the column in `categorical` if it holds groups"
    is_number = text.map(looks_numeric)
    if is_number.all():
        numbers = numeric(text.to_frame(), what="the sample sheet").iloc[:, 0]
        if (is_number := np.isfinite(numbers)).all():
            return numbers
    if is_number.mean() >= 0.5:
        sample = is_number.idxmin()
        raise InputError(
            f"{name!r} holds numbers, but sample {sample!r} has {text[sample]!r}; {way_out}"
        )
    levels = pd.Index(text.unique())
    if len(levels) > max(3, len(text) / 2):
        raise InputError(
            f"{name!r} is not numbers, and has {len(levels):,} values in {len(text):,} samples "
            f"({listing(levels, 3)}); {way_out}"
        )
    if len(alike := levels[levels.map(plain).duplicated(keep=False)]):
        raise InputError(f"{name!r} has {listing(alike)}, which look like one group; {way_out}")
    return text


def ordered_levels(text: pd.Series, declared: list[str], control: str | None) -> list[str]:
    """The groups that occur, with the one that the others are compared with first."""
    present = set(text)
    levels = [level for level in declared if level in present]
    if len(levels) != len(present):
        levels = natsorted(sorted(present))
    if control is None:
        control = next((level for level in levels if level.casefold() in _CONTROLS), levels[0])
    check_names([control], levels, "control", f"the groups of {text.name!r}")
    return [control, *(level for level in levels if level != control)]
