"""Rows of words between a table's header and its numbers, as in Firehose's files."""

from itertools import takewhile

from celltally._utils.missing import IN_NUMBERS

from .annotation import describes_genes
from .files import LABEL, Row
from .numbers import looks_numeric

_MOST_ROWS = 4


def further_headers(header: Row, body: list[Row]) -> list[Row]:
    """The first rows of `body`, while they have a word in every column of samples."""
    below = body[_MOST_ROWS : 2 * _MOST_ROWS] or body[-1:]
    if not body or any(map(looks_numeric, body[0][len(header) - 1 : len(header)])):
        return []
    samples = [
        at
        for at, is_annotation in enumerate(describes_genes(header))
        if at and not is_annotation and any(looks_numeric(row[at]) for row in below)
    ]

    def has_only_words(row: Row) -> bool:
        return not any(looks_numeric(row[at]) or row[at].lower() in IN_NUMBERS for at in samples)

    # A lone word is more likely a faulty value.
    is_evident = len(samples) > 1 or (samples and LABEL.fullmatch(body[0][0]))
    return list(takewhile(has_only_words, body[:_MOST_ROWS])) if is_evident else []


def joined_header(header: Row, second: Row) -> Row:
    """Where the first header repeats a name, or spans columns, the second tells them apart."""
    second = second[: len(header)]
    for row in (header, second):
        if len(set(row[1:]) - {""}) == len(row) - 1:
            return [header[0], *row[1:]]
    joined, above = [header[0]], ""
    for name, below in zip(header[1:], second[1:], strict=True):
        above = name or above
        joined.append(f"{above} {below}".strip() if below else name)
    return joined
