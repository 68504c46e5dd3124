"""Can this reference resolve its types? Leave each donor out, and deconvolve mixtures of it."""

import argparse
from typing import Any

from celltally.deconvolution.methods import METHODS

from .arguments import NamedLists, add_label_arguments, add_threads
from .outcomes import add_output_arguments, deliver
from .simulate import add_mixture_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", nargs="+", metavar="CELLS", help="labelled single cells: one file or several")
    add_output_arguments(parser)
    add(
        "--methods",
        nargs="+",
        action="extend",
        choices=METHODS,
        help="the verdict is on the first (default: all that can run)",
    )
    add_mixture_arguments(parser, n_mixtures=80, n_cells=500)
    add("--max-donors", type=int, metavar="N", help="hold out at most this many (default: 12)")
    add_threads(parser)
    add_label_arguments(parser)
    add = parser.add_argument_group("the reference, as for deconvolve").add_argument
    add("--cell-sizes", metavar="TABLE")
    add("--drop-types", nargs="+", action="extend", metavar="TYPE")
    add("--merge-types", nargs="+", action=NamedLists, metavar=("NEW", "TYPE"))
    add("--model", choices=("proportional", "affine"))
    add("--baseline", metavar="SAMPLE")
    add("--same-scale", action="store_true")


def run(options: dict[str, Any]) -> None:
    from celltally.evaluation.validation import validate

    deliver(validate, options, "against_truth", "confusion")
