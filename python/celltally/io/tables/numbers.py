"""Numbers as people write them: with either decimal mark, grouped digits, or a word for missing."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError
from celltally._utils.missing import IN_NUMBERS

_SPACERS = "[ '\u00a0\u202f\u2019]"
_LOOKS_NUMERIC = re.compile(rf"(?i)[-+]?([.,]?\d(\d|[.,]|{_SPACERS})*(e[-+]?\d+)?|inf)")
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_OTHER_MARK = {".": ",", ",": "."}


def looks_numeric(cell: str) -> bool:
    return _LOOKS_NUMERIC.fullmatch(cell.strip()) is not None


def holds_numbers(cells: Iterable[str]) -> bool:
    """By a column's first few cells that are not missing. A stray word is an error later."""
    present = list(islice((cell for cell in cells if cell.strip().lower() not in IN_NUMBERS), 5))
    return not present or any(map(looks_numeric, present))


def _grouped(mark: str) -> str:
    """The pattern of a whole number whose thousands `mark` sets apart."""
    return rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+"


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, pattern)


class NumberReader:
    """Reads one table's cells. The first that settle the decimal mark settle it for the rest."""

    def __init__(self, *, ambiguous_points: bool = False) -> None:
        self.decimal: str | None = None
        self._ambiguous_points = ambiguous_points  # as in a semicolon file, where 1.234 may be 1234

    def read(self, cells: Sequence[str | None], place: Callable[[int], str]) -> Floats:
        """The cells as floats, NaN where missing. `place` describes a position, for a message."""
        text = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
        text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(IN_NUMBERS)), None, text)
        self.decimal = self.decimal or self._find_decimal(text, place)
        decimal = self.decimal or "."
        is_plain = not pc.any(pc.match_substring(text, _OTHER_MARK[decimal])).as_py()
        if is_plain:
            try:
                return _as_floats(pc.replace_substring(text, decimal, "."))
            except pa.ArrowInvalid:
                pass
        grouping = rf"(?:[{_OTHER_MARK[decimal]}]|{_SPACERS})"
        is_grouped = _matching(text, _grouped(grouping) + rf"([{decimal}]\d*)?$")
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, grouping, ""), text)
        is_stray = pc.match_substring(text, _OTHER_MARK[decimal])
        text = pc.replace_substring(text, decimal, ".")
        bad = pc.index(pc.or_(is_stray, pc.invert(_matching(text, _PLAIN))), True).as_py()
        if bad >= 0:
            raise InputError(
                f"{place(bad)} holds {str(cells[bad])[:40]!r}, which is not a number like the "
                "others; correct it or leave the cell empty"
            )
        return _as_floats(text)

    def _find_decimal(self, text: pa.Array, place: Callable[[int], str]) -> str | None:
        marked = {mark: text.filter(pc.match_substring(text, mark)) for mark in ".,"}
        if not len(marked[","]) and not (self._ambiguous_points and len(marked["."])):
            return "." if len(marked["."]) else None
        votes = {}
        for mark, cells in marked.items():
            could_group = _matching(cells, _grouped(f"[{mark}]") + rf"([{_OTHER_MARK[mark]}]\d*)?$")
            votes[mark] = len(cells) - could_group.true_count
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        # Every mark stands before three digits. Many such among whole numbers under 1000 group.
        mark = "," if len(marked[","]) else "."
        has_two = _matching(text, rf"[{mark}].*[{mark}]").true_count
        has_small = _matching(text, r"^[1-9]\d{0,2}$").true_count
        has_large = _matching(text, r"^\d{4,}$").true_count
        if has_two or (has_small >= 10 and len(marked[mark]) >= 10 and not has_large):
            return _OTHER_MARK[mark]
        if has_large or (self._ambiguous_points and mark == ","):
            return mark
        first = pc.index(pc.match_substring(text, mark), True).as_py()
        raise InputError(
            f"{place(first)} holds {text[first].as_py()!r}, where {mark!r} could mark decimals or "
            "thousands; save the table with decimal points and no thousands separators"
        )


def _as_floats(text: pa.Array) -> Floats:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
