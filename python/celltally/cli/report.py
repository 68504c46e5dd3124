"""Write the report of a saved result: one page that needs no other file."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally.report import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", metavar="DIR", help="the folder that deconvolve wrote")
    parser.add_argument("--out", required=True, metavar="FILE", help="the .html file to write")


def run(options: dict[str, Any]) -> None:
    write_report(options["result"], options["out"])
    note(f"wrote {options['out']}")
