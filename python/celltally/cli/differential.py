"""Compare cell types in single cells under CLTS and CP10K, and mark the genes that change sign.

To find the genes that change within a cell type between bulk samples, use `celltally expression`.
"""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally.io.output.atomic import refuse_to_overwrite, replacing_file
from celltally.stats.differential import differential_expression

from .arguments import (
    add_label_arguments,
    add_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", nargs="+", metavar="CELLS", help="labelled single cells: one file or several")
    add("--out", required=True, metavar="FILE", help="the table to write, a row per gene")
    add_label_arguments(parser)
    add_options(parser, differential_expression)


def run(options: dict[str, Any]) -> None:
    out = options.pop("out")
    refuse_to_overwrite(out, [*options["cells"], *options.values()])
    genes = differential_expression(**options)
    with replacing_file(out) as draft:
        genes.to_csv(draft, sep="," if draft.suffix == ".csv" else "\t", index=False)
    calls = (
        f"{(column == 'up').sum():,} up and {(column == 'down').sum():,} down under {name}"
        for name, column in (("CLTS", genes["call_clts"]), ("CP10K", genes["call_cp10k"]))
    )
    changed = f"{genes['flipped'].sum():,} change sign"
    note(f"wrote {out}: {len(genes):,} genes, {', '.join(calls)}, {changed}")
