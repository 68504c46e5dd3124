"""Test whether each cell type's fraction differs between groups, or moves with a number."""

import argparse
from typing import Any

from celltally._utils.errors import InputError

from .arguments import LABEL_OPTIONS, add_label_arguments, load_reference, take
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
    add = parser.add_argument_group("to start from bulk, given in place of RESULT").add_argument
    add("--reference", nargs="+", metavar="FILE", help="labelled cells, or a saved reference")
    add("--unit", choices=("tpm", "reads", "umi"), help="the bulk's; by default read off the data")
    add_label_arguments(parser)


def run(options: dict[str, Any]) -> None:
    deliver(_associate, options, "association")


def _associate(estimate: str, **options: Any) -> Any:
    from celltally.deconvolution.pipeline import deconvolve
    from celltally.stats.association import associate

    if "reference" not in options:
        if misplaced := take(options, "unit", *LABEL_OPTIONS):
            raise InputError(f"`{next(iter(misplaced))}` applies only with `reference`")
        return associate(estimate, **options)
    reference = load_reference(options.pop("reference"), options)
    result = deconvolve(estimate, reference, **take(options, "unit"))
    association = associate(result, **options)
    association.run["deconvolution"] = result.run
    return association
