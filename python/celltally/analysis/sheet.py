"""The columns of a sample sheet, as numbers or as groups."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from ..errors import InputError, listing
from ..io.tables import numeric
from .estimates import check_names

# "None" is absent on purpose: it is a common treatment.
_MISSING = r"(?i)^(|na|n/a|#n/a|<na>|nan|null|[-.?])$"
_CONTROLS = ("control", "ctrl", "healthy", "normal", "untreated")


def without_blanks(text: pd.DataFrame) -> pd.DataFrame:
    """The same text, trimmed, with the usual words for a missing value marked as such."""
    trimmed = text.map(str.strip, na_action="ignore").astype(object)
    return trimmed.mask(trimmed.apply(lambda column: column.astype(str).str.match(_MISSING)))


def declared_levels(sheet: Any) -> dict[str, list[str]]:
    """The levels of a DataFrame's categorical columns, in their order."""
    if not isinstance(sheet, pd.DataFrame):
        return {}
    factors = sheet.select_dtypes("category").items()
    return {str(name): [str(level).strip() for level in c.cat.categories] for name, c in factors}


def as_variable(text: pd.Series, categorical: Collection[str]) -> pd.Series:
    """A column without missing values, as floats or, if it names groups, as text."""
    name = str(text.name)
    if name in categorical:
        return text
    way_out = "correct it, or name the column in `categorical` if it holds groups"
    try:
        numbers = numeric(text.to_frame(), what="the sample sheet").iloc[:, 0]
    except InputError:
        is_number = text.str.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
    else:
        is_number = np.isfinite(numbers)
        if is_number.all():
            return numbers
    if is_number.mean() >= 0.5:
        odd = text if is_number.all() else text[~is_number]
        raise InputError(
            f"{name!r} holds numbers, but sample {odd.index[0]!r} has {odd.iloc[0]!r}; {way_out}"
        )
    levels = pd.Index(text.unique())
    if len(levels) > max(3, len(text) / 2):
        raise InputError(
            f"{name!r} is not numbers, and has {len(levels):,} values in {len(text):,} samples "
            f"({listing(levels, 3)}); {way_out}"
        )
    if len(alike := levels[levels.str.casefold().duplicated(keep=False)]):
        raise InputError(f"{name!r} has {listing(alike)}, which differ only in case; {way_out}")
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
