"""Compare cell types gene by gene under CLTS and CP10K, and mark the genes that flip direction."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally.io.output.atomic import refuse_to_overwrite, replacing_file

from .arguments import add_label_arguments, add_threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    types: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "TYPE"}
    add("cells", nargs="+", metavar="CELLS", help="labelled single cells: one file or several")
    add("--group", required=True, **types, help="where a gene that is called up is higher")
    add("--against", **types, help="default: all the other types")
    add("--out", required=True, metavar="FILE", help="the table to write, a row per gene")
    add("--min-log2-fold", type=float, metavar="X", help="to call a gene up or down (default: 1.5)")
    add("--max-p", type=float, metavar="P", help="adjusted, to call a gene (default: 0.05)")
    add_threads(parser)
    add_label_arguments(parser)
    add = parser.add_argument_group("CLTS, as for normalize").add_argument
    add("--cell-sizes", metavar="TABLE")
    add("--baseline", metavar="SAMPLE")
    add("--same-scale", action="store_true")


def run(options: dict[str, Any]) -> None:
    from celltally.stats.differential import differential_expression

    out = options.pop("out")
    refuse_to_overwrite(out, [*options["cells"], *options.values()])
    genes = differential_expression(**options)
    with replacing_file(out) as draft:
        genes.to_csv(draft, sep="," if draft.suffix == ".csv" else "\t", index=False)
    calls = (
        f"{(column == 'up').sum():,} up and {(column == 'down').sum():,} down under {name}"
        for name, column in (("CLTS", genes["call_clts"]), ("CP10K", genes["call_cp10k"]))
    )
    note(
        f"wrote {out}: {len(genes):,} genes, {', '.join(calls)}, {genes['flipped'].sum():,} flipped"
    )
