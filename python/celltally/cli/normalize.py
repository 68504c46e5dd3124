"""Put the samples of a single-cell data set on one scale, keeping the cells' sizes (CLTS)."""

import argparse
from pathlib import Path
from typing import Any

from celltally._utils.decisions import note
from celltally.io.output.atomic import check_folder
from celltally.normalization.normalized import normalize

from .arguments import (
    add_label_arguments,
    add_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", metavar="CELLS", help=".h5ad, .zarr, 10x, .rds or a text matrix")
    add(
        "--out",
        required=True,
        metavar="FILE",
        help=".h5ad: the input with a new layer 'clts'; .tsv or .csv: the values, genes in rows",
    )
    add("--diagnostics", metavar="DIR", help="for the tables of the fit (default: FILE_clts)")
    add_label_arguments(parser)
    add_options(parser, normalize)


def run(options: dict[str, Any]) -> None:
    out = Path(options["out"])
    stem = Path(out.name.removesuffix(".gz")).stem
    diagnostics = options.setdefault("diagnostics", out.parent / f"{stem}_clts")
    check_folder(diagnostics, "normalize")
    normalize(**options)
    note(f"wrote {out}, and the tables of the fit in {diagnostics}")
