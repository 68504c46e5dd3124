"""Time every feature beside a rival or baseline, and print the tables of docs/performance.md."""

import argparse
import logging
import subprocess
import sys
import warnings
from importlib import import_module

from celltally._utils.decisions import logger
from celltally._utils.errors import CelltallyWarning

SUITES = {
    "start": "bench_commands",
    "shell": "bench_commands",
    "rectangle": "bench_commands",
    "redeconv": "bench_commands",
    "cells": "bench_cells",
    "atlas": "bench_cells",
    "saved": "bench_cells",
    "dask": "bench_cells",
    "seurat": "bench_cells",
    "memory": "bench_memory",
    "methods": "bench_methods",
    "many_types": "bench_methods",
    "options": "bench_interfaces",
    "expression_interfaces": "bench_interfaces",
    "spots_interfaces": "bench_interfaces",
    "expression": "bench_expression",
    "spots": "bench_spots",
    "bins": "bench_spots",
    "analysis": "bench_analysis",
}


def print_table(suite: str) -> None:
    logger.setLevel(logging.WARNING)
    warnings.simplefilter("ignore", CelltallyWarning)
    for number, row in enumerate(getattr(import_module(SUITES[suite]), suite)()):
        if not number:
            print(f"\n{suite}\n\n{row.HEADER}")
        print(f"| {' | '.join(row.cells())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {' '.join(SUITES)}")
    suites = parser.parse_args().suites or list(SUITES)
    if unknown := [suite for suite in suites if suite not in SUITES]:
        parser.error(f"there is no suite {unknown[0]}")
    if len(suites) == 1:
        print_table(suites[0])
        return
    # Each has a process of its own: Dask changes the environment, and freed memory hides peaks.
    for suite in suites:
        subprocess.run([sys.executable, __file__, suite], check=True)


if __name__ == "__main__":
    main()
