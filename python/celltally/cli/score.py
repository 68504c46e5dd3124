"""Compare estimated with known fractions, both rescaled to one over the types that they share."""

import argparse
from typing import Any

from celltally.evaluation.scoring import score

from .arguments import (
    add_options,
)
from .outcomes import add_estimate_arguments, add_output_arguments, deliver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_estimate_arguments(parser)
    add("--truth", required=True, metavar="TABLE", help="samples by types: fractions or percent")
    add_options(parser, score)
    add_output_arguments(parser)


def run(options: dict[str, Any]) -> None:
    deliver(score, options, "against_truth")
