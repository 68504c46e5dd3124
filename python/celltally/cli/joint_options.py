"""The flags of the joint method."""

import argparse

from .arguments import NamedLists


def add_joint_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("with --method joint").add_argument
    add(
        "--no-cohort",
        dest="cohort",
        action="store_false",
        help="fit each sample alone, so that its result does not depend on the others",
    )
    add("--batch", metavar="COLUMN", help="of the sample sheet; each batch gets its own bias")
    add("--sample-sheet", metavar="TABLE", help="one row per bulk sample, for --batch")
    add(
        "--known-fractions",
        metavar="TABLE",
        help="measured shares of cells in some samples, from which each type's factor is learned",
    )
    add(
        "--sums",
        nargs="+",
        action=NamedLists,
        metavar=("NAME", "TYPE"),
        help="also report a sum of types, with its interval; repeat the flag for each sum",
    )
    add("--force", action="store_true", help="give fractions even for samples that are refused")
