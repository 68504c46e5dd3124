"""Time every feature beside a rival or baseline, and print the table of docs/performance.md."""

import argparse
import logging
from importlib import import_module

from measure import Row

SUITES = {
    "shell": "bench_commands",
    "rivals": "bench_commands",
    "cells": "bench_cells",
    "atlas": "bench_cells",
    "saved": "bench_cells",
    "dask": "bench_cells",
    "methods": "bench_methods",
    "analysis": "bench_analysis",
    "spots": "bench_spots",
    "bins": "bench_spots",
    "expression": "bench_expression",
    "r": "bench_r",
}


def line(row: Row) -> str:
    ours, theirs = (
        f"{cost.seconds:.3g} | {cost.megabytes:,.0f}" for cost in (row.ours, row.theirs)
    )
    ratio = row.theirs.seconds / row.ours.seconds
    return f"| {row.job} | {row.interface} | {ours} | {row.baseline} | {theirs} | {ratio:.3g} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {' '.join(SUITES)}")
    suites = parser.parse_args().suites or SUITES
    import_module("celltally._utils.decisions").logger.setLevel(logging.WARNING)
    print("| Job | Through | Seconds | MB | Beside | Seconds | MB | Times as fast |")
    print("| --- | --- | ---: | ---: | --- | ---: | ---: | ---: |")
    for suite in suites:
        for row in getattr(import_module(SUITES[suite]), suite)():
            print(line(row), flush=True)


if __name__ == "__main__":
    main()
