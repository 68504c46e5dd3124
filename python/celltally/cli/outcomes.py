"""What the commands share that print an analysis, and save it with its figures."""

import argparse
from collections.abc import Callable
from typing import Any

from celltally._utils.decisions import is_silent, note
from celltally._utils.errors import InputError, listing


class NoFractionsError(Exception):
    """The run ended and its folder is written, but every sample was refused."""


def require_fractions(result: Any, out: str) -> None:
    """Fail a command whose saved result has no fractions, so that a pipeline does not go on."""
    if result.rna_fractions.isna().all(axis=None):
        statuses = listing(result.samples["status"].unique())
        raise NoFractionsError(f"no sample has fractions ({statuses}); see samples.tsv in {out}")


def add_estimate_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a folder from deconvolve, or a table of fractions"
    parser.add_argument("estimate", metavar="RESULT", help=about)


def add_workbook(parser: argparse.ArgumentParser) -> None:
    about = "also write results.xlsx: the tables in one workbook, where names stay text"
    parser.add_argument("--workbook", action="store_true", help=about)


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="also write the tables and figures here")
    add_workbook(parser)


def deliver(analyse: Callable[..., Any], options: dict[str, Any], *figures: str) -> None:
    """Run an analysis and print it. With `out`, save it with these figures of `plotting`."""
    out, workbook = options.pop("out", None), options.pop("workbook", False)
    if workbook and out is None:
        raise InputError("`workbook` needs `out`, the folder to write it in")
    outcome = analyse(**options)
    if out is None or not is_silent():
        print(outcome)
    if out is not None:
        from celltally.plotting import plot

        drawn = {name: plot(name, outcome) for name in figures}
        files = {f"{name}.{kind}": drawn[name] for name in drawn for kind in ("png", "pdf")}
        outcome.save(out, figures=files, workbook=workbook)
        note(f"wrote {out}")
