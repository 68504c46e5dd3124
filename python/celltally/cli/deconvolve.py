"""Estimate the share of each cell type in each bulk sample."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally._utils.options import take
from celltally.deconvolution.methods import DEFAULT_METHOD, METHOD_OPTIONS, METHODS
from celltally.deconvolution.pipeline import deconvolve
from celltally.reference.opening import load_reference

from .arguments import (
    add_options,
    add_reference_arguments,
)
from .outcomes import add_workbook, require_fractions


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """The bulk, the reference, and where the results go."""
    add = parser.add_argument
    add("bulk", nargs="+", metavar="BULK", help="a table of genes by samples, or a file per sample")
    add(
        "--reference",
        nargs="+",
        required=True,
        metavar="FILE",
        help="labelled cells (one file or several), or a saved reference",
    )
    add("--out", required=True, metavar="DIR", help="the folder for the results")
    add("--report", action="store_true", help="also write report.html: figures, warnings, methods")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add_workbook(parser)
    described = "; ".join(f"{name} is {summary}" for name, summary in METHODS.items())
    parser.add_argument(
        "--method", choices=METHODS, help=f"{described}. Default: {DEFAULT_METHOD}."
    )
    add_options(parser, deconvolve, "verbatim")
    bulk = parser.add_argument_group("the bulk and its genes")
    add_reference_arguments(parser)
    for name, options in METHOD_OPTIONS.items():
        add_options(parser.add_argument_group(f"with --method {name}"), options)
    add_options(bulk, deconvolve)


def run(options: dict[str, Any]) -> None:
    out, bulk = options.pop("out"), options.pop("bulk")
    extras = take(options, "report", "workbook")
    reference = load_reference(options.pop("reference"), options)
    result = deconvolve(bulk[0] if len(bulk) == 1 else bulk, reference, **options)
    result.save(out, **extras)
    require_fractions(result, out)
    fitted, n_types = len(result.rna_fractions.dropna()), result.rna_fractions.shape[1]
    note(f"wrote {out}: {n_types} cell types in {fitted:,} of {len(result.samples):,} samples")
