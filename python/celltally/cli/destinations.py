"""Where a command is told to write, checked before it does any work."""

import argparse
from pathlib import Path
from typing import Any

from celltally._utils.errors import InputError
from celltally.io.output.atomic import check_file, check_folder, located
from celltally.io.output.ownership import REPORT, WORKBOOK

# A flag's placeholder, DIR or FILE, tells which of the two it takes.
_OUTPUT_FLAGS = ("out", "diagnostics", "markers", "data")
_RESULT = ("fractions.tsv", "rna_fractions.tsv", "samples.tsv")
# The files that a user's own in the same folder may share a name with. A clash with any other is
# found when the output is saved.
USUAL_FILES = {
    "deconvolve": _RESULT,
    "spots": _RESULT,
    "associate": ("table.tsv", "data.tsv", "association.png", "association.pdf"),
    "score": ("pairs.tsv", "types.tsv", "overall.tsv"),
    "validate": ("pairs.tsv", "types.tsv", "overall.tsv", "confusion.tsv"),
    "simulate": ("bulk.tsv", "truth.tsv", "rna_truth.tsv", "samples.tsv"),
}
_FILES_BY_SWITCH = {"report": REPORT, "workbook": WORKBOOK}


def check_destinations(
    command: str, parser: argparse.ArgumentParser, options: dict[str, Any]
) -> None:
    """Refuse an output that could not be written, or that two flags name."""
    flags: dict[Path, str] = {}
    for action in parser._actions:
        if (flag := action.dest) not in _OUTPUT_FLAGS or not action.option_strings:
            continue
        if (path := options.get(flag)) is None:
            continue
        if not path:
            raise InputError(f"`{flag}` is empty; name a place to write")
        if action.metavar == "DIR":
            asked = [name for switch, name in _FILES_BY_SWITCH.items() if options.get(switch)]
            check_folder(path, command, [*USUAL_FILES.get(command, ()), *asked])
        else:
            check_file(path)
        if (other := flags.setdefault(located(path), flag)) != flag:
            raise InputError(f"`{other}` and `{flag}` name one file; give each its own")
