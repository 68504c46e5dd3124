"""Test whether each cell type's fraction differs between groups, or moves with a number."""

import argparse
from typing import Any

from celltally._utils.errors import InputError
from celltally._utils.options import take
from celltally.deconvolution.pipeline import deconvolve
from celltally.reference.opening import LABEL_OPTIONS, load_reference
from celltally.stats.association import associate

from .arguments import (
    add_label_arguments,
    add_options,
)
from .outcomes import add_estimate_arguments, add_output_arguments, deliver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_estimate_arguments(parser)
    add("--sheet", required=True, metavar="TABLE", help="a row per sample, or an .h5ad file")
    add_options(parser, associate)
    add_output_arguments(parser)
    group = parser.add_argument_group("to start from bulk, given in place of RESULT")
    group.add_argument("--reference", nargs="+", metavar="FILE", help="cells or a saved reference")
    add_options(group, deconvolve, "unit", "where")
    add_label_arguments(parser)


def run(options: dict[str, Any]) -> None:
    deliver(_associate, options, "association")


def _associate(estimate: str, **options: Any) -> Any:
    if "reference" not in options:
        if misplaced := take(options, "unit", "where", *LABEL_OPTIONS):
            raise InputError(f"`{next(iter(misplaced))}` applies only with `reference`")
        return associate(estimate, **options)
    reference = load_reference(options.pop("reference"), options)
    result = deconvolve(estimate, reference, **take(options, "unit"))
    association = associate(result, **options)
    association.run["deconvolution"] = result.run
    return association
