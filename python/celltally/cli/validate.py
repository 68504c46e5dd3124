"""Can this reference resolve its types? Leave each donor out, and deconvolve mixtures of it."""

import argparse
from typing import Any

from celltally.evaluation.validation import validate

from .arguments import (
    add_label_arguments,
    add_options,
)
from .outcomes import add_output_arguments, deliver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", nargs="+", metavar="CELLS", help="labelled single cells: one file or several")
    add_output_arguments(parser)
    add_label_arguments(parser)
    add_options(parser, validate)


def run(options: dict[str, Any]) -> None:
    deliver(validate, options, "against_truth", "confusion")
