"""What celltally raises and warns with."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Real

TABLE_ROW = "\n  | "  # starts each row of a table that follows a message


class InputError(ValueError):
    """An input that cannot be used. The message is one line: the cause, then the way out.

    Messages put option names in backticks, as in `cell_sizes`, and the shell shows them as flags.
    """


class CelltallyWarning(UserWarning):
    """The work went on, but part of the result deserves distrust."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    shown = [repr(str(name)) for name in islice(names, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown)


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of an option's choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"`{option}` must be one of {listing(choices)}, not {value!r}")


def check_kind(option: str, value: object, kind: object) -> None:
    """Refuse a value that cannot serve as an option of type bool, int or float."""
    if kind is bool and value not in (True, False):
        raise InputError(f"`{option}` must be true or false, not {value!r}")
    if kind in (int, float) and (not isinstance(value, Real) or (kind is int and value % 1)):
        whole = "whole " if kind is int else ""
        raise InputError(f"`{option}` must be a {whole}number, not {value!r}")


def with_flags(text: str) -> str:
    """A text with the options that it names written as flags of the shell."""
    return re.sub(r"`([a-z_]+)`", lambda found: "--" + found[1].replace("_", "-"), text)
