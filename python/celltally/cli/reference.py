"""Read labelled cells once, and save the small summary that every method needs."""

import argparse
from typing import Any

from celltally._utils.decisions import is_silent
from celltally.io.output.atomic import refuse_to_overwrite

from .arguments import add_reference_arguments, load_revised_reference


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", nargs="+", metavar="CELLS", help=".h5ad, .zarr, 10x, .rds or a text matrix")
    add("--out", required=True, metavar="FILE", help="the reference to write, an .h5ad file")
    add_reference_arguments(parser)


def run(options: dict[str, Any]) -> None:
    out, cells = options.pop("out"), options.pop("cells")
    refuse_to_overwrite(out, [*cells, *options.values()])
    reference = load_revised_reference(cells, options)
    reference.save(out)
    if not is_silent():
        print(reference.summary().to_string(float_format="{:,.0f}".format))
        print(f"wrote {out}: {reference}")
