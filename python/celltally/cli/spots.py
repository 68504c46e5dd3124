"""Estimate the share of each cell type in each spot of spatial transcriptomics."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally._utils.options import take
from celltally.reference.opening import load_reference
from celltally.spatial.pipeline import deconvolve_spots

from .arguments import add_options, add_reference_arguments
from .outcomes import add_workbook, require_fractions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    about = "a Space Ranger folder, .h5ad or .rds file of raw counts; several for several sections"
    add("spots", nargs="+", metavar="SPOTS", help=about)
    about = "labelled cells (one file or several), or a saved reference"
    add("--reference", nargs="+", required=True, metavar="FILE", help=about)
    add("--out", required=True, metavar="DIR", help="the folder for the results")
    add("--report", action="store_true", help="also write report.html, with a map of each type")
    add_workbook(parser)
    spots = parser.add_argument_group("the spots and their genes")
    add_reference_arguments(parser)
    add_options(spots, deconvolve_spots)


def run(options: dict[str, Any]) -> None:
    out, spots = options.pop("out"), options.pop("spots")
    extras = take(options, "report", "workbook")
    reference = load_reference(options.pop("reference"), options)
    result = deconvolve_spots(spots, reference, **options)
    result.save(out, **extras)
    require_fractions(result, out)
    fitted, n_types = (result.samples["status"] != "empty").sum(), result.rna_fractions.shape[1]
    note(f"wrote {out}: {n_types} cell types in {fitted:,} of {len(result.samples):,} spots")
