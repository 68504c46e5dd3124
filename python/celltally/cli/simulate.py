"""Make bulk samples of known composition by summing single cells, each mixture from one donor."""

import argparse
from typing import Any

from celltally._utils.decisions import note

from .arguments import add_label_arguments, add_threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cells", nargs="+", metavar="CELLS", help="labelled single cells: one file or several")
    add("--out", required=True, metavar="DIR", help="the folder for bulk.tsv and truth.tsv")
    add(
        "--fractions",
        metavar="HOW",
        help="random (default), equal, observed (all cells of each donor), or a table of "
        "mixtures by types",
    )
    add_mixture_arguments(parser, n_mixtures=100, n_cells=1000)
    add("--donors", nargs="+", action="extend", metavar="SAMPLE", help="take cells only from these")
    add("--unit", choices=("tpm", "reads", "umi"), help="of the bulk; default: the cells' own")
    add(
        "--reference-unit",
        choices=("umi", "reads"),
        help="the cells' own; by default read off them",
    )
    add("--gene-lengths", metavar="FILE", help="a table or GTF; default: the bundled lengths")
    add_threads(parser)
    add_label_arguments(parser)


def add_mixture_arguments(
    parser: argparse.ArgumentParser, *, n_mixtures: int, n_cells: int
) -> None:
    add = parser.add_argument
    add("--n-mixtures", type=int, metavar="N", help=f"mixtures in all (default: {n_mixtures})")
    add("--n-cells", type=int, metavar="N", help=f"cells in a mixture (default: {n_cells})")
    add("--seed", type=int, metavar="N", help="the same seed gives the same mixtures (default: 0)")


def run(options: dict[str, Any]) -> None:
    from celltally.evaluation.simulation import simulate_bulk

    out = options.pop("out")
    simulation = simulate_bulk(**options)
    simulation.save(out)
    note(f"wrote {out}: {simulation}")
