"""What celltally raises and warns with."""

from collections.abc import Iterable
from itertools import islice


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
