"""Test whether each cell type's fraction differs between groups, or moves with a number."""

import argparse
from typing import Any

from .outcomes import add_estimate_arguments, add_output_arguments, deliver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add_estimate_arguments(parser)
    add("--sheet", required=True, metavar="TABLE", help="a row per sample")
    add("--trait", required=True, metavar="COLUMN", help="what to test: groups or numbers")
    add("--covariates", **names, metavar="COLUMN", help="what to adjust for: groups or numbers")
    add("--categorical", **names, metavar="COLUMN", help="columns whose numbers name groups")
    add("--control", metavar="GROUP", help="the group that the others are compared with")
    add("--cell-types", **names, metavar="TYPE", help="test only these")
    add("--robust", action="store_true", help="allow for unequal variances (HC3)")
    add("--correction", metavar="NAME", help="fdr_bh (default), fdr_by, holm or bonferroni")
    add_output_arguments(parser)


def run(options: dict[str, Any]) -> None:
    from ..analysis.association import associate

    deliver(associate, options)
