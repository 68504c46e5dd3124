"""What one column of a sample sheet holds: numbers or groups, and which cells are missing."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd
from natsort import natsorted

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.missing import DASHES, GROUPS_OR_MISSING, IN_SAMPLE_SHEETS
from celltally.io.tables.numbers import looks_numeric
from celltally.io.tables.side_tables import numeric

from .estimates import check_names, plain

_CONTROLS = ("control", "ctrl", "healthy", "normal", "untreated")
_GROUPS_BY_CASE = ("Na", "Nan")  # sodium, and a mutant mouse
_GENOTYPE = re.compile(r"(?i)([a-z])\1")  # AA, Aa and aa differ in case alone
# The numbers that databases and code books write for a missing value.
_CODE = re.compile(r"-1|-?9|-?9{2,}(\.9+)?|-?9{2,}[78]|-(77|88|98)|-?([678])\3{2,}|-2147483648")
# How far from a column's other values such a number lies, in multiples of their range.
_DOUBTFUL_DISTANCE, _CERTAIN_DISTANCE = 1, 3


def _trimmed(text: pd.Series) -> pd.Series:
    cells = text.fillna("").map(lambda cell: unicodedata.normalize("NFC", cell.strip()))
    return cells.str.replace("^\N{MINUS SIGN}(?=[0-9])", "-", regex=True)


def without_missing(
    text: pd.Series, missing: Collection[str] = (), *, groups: bool = False
) -> pd.Series:
    """A column's text, trimmed, with NaN for each word or code that stands for no value.

    Args:
        text: The column.
        missing: The user's own codes. "NA" alone means that no number is one.
        groups: Its numbers are names, so that 999 is as good a one as any.
    """
    text = _trimmed(text)
    words = text.str.lower()
    is_missing = (words.isin(IN_SAMPLE_SHEETS) & ~text.isin(_GROUPS_BY_CASE)) | text.isin(missing)
    is_either = words.isin(GROUPS_OR_MISSING) | text.isin(_GROUPS_BY_CASE)
    is_number = text.map(looks_numeric).astype(bool)
    if is_number.any() and (is_number | is_either | is_missing).all():
        is_missing |= is_either
    elif len(either := text[is_either & ~is_missing].unique()) and not _has_signs(text):
        note(
            f"{text.name!r} has the group {listing(either)}; if that means no value, say so with "
            "`missing`"
        )
    cells = text[is_number & ~is_missing]
    is_measured = not groups and (is_number | is_missing).all()
    values = _numbers(cells) if is_measured else pd.to_numeric(cells, errors="coerce")
    is_code = values.isin(pd.to_numeric(np.array(list(missing), object), errors="coerce"))
    is_code &= values.notna()
    if list(missing) != ["NA"]:
        if is_measured:
            is_code |= values.isin(_missing_codes(values[~is_code], str(text.name)))
        else:
            is_code |= (values <= -99) & values.map(_looks_like_code).astype(bool)
    is_missing[is_number & ~is_missing] = is_code.to_numpy()
    return text.mask(is_missing)


def _numbers(text: pd.Series) -> pd.Series:
    return numeric(text.to_frame(), what="the sample sheet").iloc[:, 0]


def _looks_like_code(value: float) -> bool:
    return _CODE.fullmatch(f"{value:.15g}") is not None


def _has_signs(groups: Collection[str]) -> bool:
    return any("+" in group for group in groups)


def _missing_codes(values: pd.Series, name: str) -> list[float]:
    """The values such as -999 that lie too far from the others to have been measured."""
    distinct = np.unique(values[np.isfinite(values)])
    is_shaped = np.array(list(map(_looks_like_code, distinct)), bool)
    codes, others = [], distinct[~is_shaped]
    for value in sorted(distinct[is_shaped], key=abs):
        if _is_code(value, others, name):
            note(
                f"took {value:.15g} in {name!r} for a missing value",
                "missing_code",
                column=name,
                code=float(value),
            )
            codes.append(value)
        else:
            others = np.sort(np.append(others, value))
    return codes


def _is_code(value: float, others: np.ndarray, name: str) -> bool:
    is_long = abs(value) > 10
    if len(others) < 2:  # no range to go by
        return value <= -99 and bool((others >= 0).all())
    gap = max(others[0] - value, value - others[-1])
    if value < 0 <= others[0] and (is_long or gap > 2 * np.diff(others).max()):
        return True
    distance = gap / np.ptp(others)
    if is_long and distance >= _CERTAIN_DISTANCE:
        return True
    if (distance > _DOUBTFUL_DISTANCE and value != 9) or distance >= _CERTAIN_DISTANCE:
        raise InputError(
            f"{name!r} has {value:.15g} beside values from {others[0]:.6g} to {others[-1]:.6g}, "
            f"which may be a code for a missing value; set `missing` to {value:.15g} if it is, "
            "or to NA if it was measured"
        )
    return False


def as_variable(text: pd.Series) -> pd.Series:
    """A column without missing values, as floats or, if it plainly names groups, as text."""
    name = str(text.name)
    way_out = "correct it, or name the column in `categorical` if it holds groups"
    is_number = text.map(looks_numeric)
    if is_number.all():
        numbers = _numbers(text)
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
    spellings = levels.map(lambda level: level if _GENOTYPE.fullmatch(level) else plain(level))
    if len(alike := levels[spellings.duplicated(keep=False)]):
        raise InputError(f"{name!r} has {listing(alike)}, which look like one group; {way_out}")
    return text


def ordered_levels(text: pd.Series, declared: list[str], control: str | None) -> list[str]:
    """The groups that occur, with the one that the others are compared with first."""
    present = set(text)
    levels = [level for level in declared if level in present]
    if len(levels) != len(present):
        levels = natsorted(sorted(present))
        if _has_signs(levels):
            levels.sort(key=lambda level: level not in DASHES)
        else:
            levels.sort(key=lambda level: level.lower() in GROUPS_OR_MISSING)
    if control is None:
        control = next((level for level in levels if level.casefold() in _CONTROLS), levels[0])
    check_names([control], levels, "control", f"the groups of {text.name!r}")
    return [control, *(level for level in levels if level != control)]
