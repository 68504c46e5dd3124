"""Make bulk samples of known composition by summing single cells, each mixture from one donor."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally.evaluation.simulation import simulate_bulk

from .arguments import (
    add_label_arguments,
    add_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", nargs="+", metavar="CELLS", help="labelled single cells: one file or several")
    add("--out", required=True, metavar="DIR", help="the folder for bulk.tsv and truth.tsv")
    add_label_arguments(parser)
    add_options(parser, simulate_bulk)


def run(options: dict[str, Any]) -> None:
    out = options.pop("out")
    simulation = simulate_bulk(**options)
    simulation.save(out)
    note(f"wrote {out}: {simulation}")
