"""Find the genes that change within each cell type of bulk samples, and each type's expression.

To compare cell types with each other in single cells, use `celltally differential`.
"""

import argparse
from typing import Any

from celltally._utils.decisions import is_silent, note
from celltally.reference.opening import load_reference
from celltally.type_expression.pipeline import expression

from .arguments import add_options, add_reference_arguments
from .deconvolve import add_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    test = parser.add_argument_group("the test")
    sheet_options = ("sheet", "trait", "covariates", "batch", "categorical", "control", "missing")
    add_options(test, expression, *sheet_options)
    bulk = parser.add_argument_group("the bulk and its fractions")
    add_reference_arguments(parser)
    add_options(bulk, expression)


def run(options: dict[str, Any]) -> None:
    out, bulk, report = options.pop("out"), options.pop("bulk"), options.pop("report", False)
    reference = load_reference(options.pop("reference"), options)
    found = expression(bulk[0] if len(bulk) == 1 else bulk, reference, **options)
    found.save(out, report=report)
    if not is_silent():
        print(found)
    note(f"wrote {out}")
