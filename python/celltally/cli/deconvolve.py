"""Estimate the share of each cell type in each bulk sample."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally.deconvolution.methods import DEFAULT_METHOD, METHODS

from .arguments import add_reference_arguments, add_screen_arguments, add_threads, load_reference
from .joint_options import add_joint_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    described = "; ".join(f"{name} is {summary}" for name, summary in METHODS.items())
    add("--method", choices=METHODS, help=f"{described} (default: {DEFAULT_METHOD})")
    add(
        "--verbatim",
        action="store_true",
        help="take the inputs as the original programs do: exact gene names, no length correction",
    )
    add_threads(parser)
    _add_bulk_arguments(parser)
    add_reference_arguments(parser)
    add_joint_arguments(parser)
    _add_redeconv_arguments(parser)
    _add_music_arguments(parser)


def _add_bulk_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the bulk and its genes").add_argument
    add("--unit", choices=("tpm", "reads", "umi"), help="by default read off the data")
    add("--gene-lengths", metavar="FILE", help="a table or GTF; default: the bulk's own or bundled")
    add("--transcript-map", metavar="FILE", help="a table or GTF that gives each transcript's gene")
    add("--orthologs", metavar="TABLE", help="pairs the bulk's genes with the reference's")
    add("--undo-log", metavar="BASE", help="the values are log(1 + x) in this base: 2, e or 10")
    add("--genes", metavar="FILE", help="use only these genes, one a line")
    add("--exclude-genes", metavar="FILE", help="leave these genes out, one a line")


def _add_redeconv_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("with --method redeconv")
    group.add_argument("--solver", choices=("reweighted", "likelihood"), help="default: reweighted")
    group.add_argument("--signature", metavar="TABLE", help="a mean and std table to use as it is")
    add_screen_arguments(group)


def _add_music_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("with --method music").add_argument
    add("--tree", metavar="auto|JSON", help="fit groups of similar types first, then split them")
    add("--covariance", action="store_true", help="count the covariance between types")
    add("--sample-weights", action="store_true", help="write each gene's weight in each sample")
    add("--max-rounds", type=int, metavar="N", help="of reweighting (default: 1000)")
    add("--tolerance", type=float, metavar="X", help="stop below this change (default: 0.01)")
    add("--nu", type=float, metavar="X", help="bounds a gene's weight (default: 0.0001)")


def run(options: dict[str, Any]) -> None:
    from celltally.deconvolution.pipeline import deconvolve

    out, bulk, report = options.pop("out"), options.pop("bulk"), options.pop("report", False)
    reference = load_reference(options.pop("reference"), options)
    result = deconvolve(bulk[0] if len(bulk) == 1 else bulk, reference, **options)
    result.save(out, report=report)
    fitted, n_types = len(result.rna_fractions.dropna()), result.rna_fractions.shape[1]
    note(f"wrote {out}: {n_types} cell types in {fitted:,} of {len(result.samples):,} samples")
