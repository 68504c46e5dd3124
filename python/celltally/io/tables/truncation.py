"""Telling a table that was cut off from one that only lacks its last line break."""

import re

from celltally._utils.decisions import warn
from celltally._utils.errors import InputError
from celltally._utils.missing import IN_NUMBERS

from .files import TableFile
from .numbers import looks_numeric

_DECIMALS = re.compile(r"(?<=[.,])\d+$|$")
_FEWEST_ROWS = 10


def check_unended_line(file: TableFile, first_line: int, line: str, number: int) -> None:
    """Only a fixed number of decimals settles it. Otherwise the table is read, with a warning.

    Args:
        file: The table.
        first_line: Where its numbers start, counted from zero.
        line: Its last line, which has no line break.
        number: That line's number.
    """
    if line.startswith(("!", "#")) or line.endswith('"') or not line.strip():
        return
    last = next(file.split([line]))[-1].strip()
    above = [row[-1] for row in file.head[first_line : number - 1] if row]
    decimals = [_decimals(cell) for cell in above if cell.lower() not in IN_NUMBERS]
    is_fixed = len(set(map(len, decimals))) == 1 and any(own.endswith("0") for own in decimals)
    if is_fixed and len(decimals) >= _FEWEST_ROWS and looks_numeric(last):
        if len(_decimals(last)) >= len(decimals[0]):
            return
        raise InputError(
            f"{file.path} is cut short: its last line, {number:,}, stops within the number "
            f"{last!r}; copy or download it again"
        )
    warn(
        f"{file.path} has no line break after its last line, {number:,}; "
        "check that it was not cut short",
        "no_line_break",
    )


def _decimals(cell: str) -> str:
    return _DECIMALS.findall(cell)[0]
