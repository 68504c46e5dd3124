"""Choose the constants of the spot model, and score the choice with each study left out.

The cases and their scorer are in spatial/ of the public data, which CELLTALLY_DATA names. The
search changes one constant at a time, from the present values, while that gains enough. Those
values and the model's form have seen every case, so the held-out score is still optimistic.
"""

import json
import logging
import os
import runpy
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import anndata
import pandas as pd

import celltally as ct
from celltally.spatial.constants import Constants
from celltally.spatial.model import fit_spots, learn_model
from celltally.spatial.pipeline import cell_shares
from celltally.spatial.problem import prepare

SHARED = Path(os.environ.get("CELLTALLY_DATA", Path(__file__).parents[2] / "shared"))
# More genes or rounds than these would cost more time than the fastest rival takes.
CHOICES = {
    "genes": (1000, 1500, 2000),
    "dispersion": (0.05, 0.1, 0.2, 0.4),
    "prior_counts": (1.0, 2.0, 4.0, 8.0),
    "half_trust": (0.15, 0.3, 0.45, 0.6),
    "background": (0.0, 0.2, 0.4, 0.8),
    "type_deviation": (0.1, 0.2, 0.3, 0.45),
    "rounds": (6, 9, 12),
    "size_power": (0.0, 0.25, 0.5, 0.75, 1.0),
}
LEAST_GAIN = 0.01  # of the geometric mean error; less than this is a tie
SCORER = runpy.run_path(str(SHARED / "spatial/score.py"))
CASES = {case["name"]: case for case in json.loads((SHARED / "spatial/cases.json").read_text())}


def find(name: str) -> Path:
    return next(p for root in ("spatial/data", "data") if (p := SHARED / root / name).exists())


def studies(case: dict) -> set[str]:
    """A file's name begins with its study's."""
    files = (Path(case[key]).stem for key in ("spots", "cells", "reference") if key in case)
    return {name.partition("_")[0].rstrip("0123456789") for name in files}


def scorer_of(case: dict) -> Callable[[Constants], float]:
    if "cells" in case:
        spots, truth = SCORER["simulate"](anndata.read_h5ad(find(case["cells"])), case, 0)
    else:
        spots = anndata.read_h5ad(find(case["spots"]))
        truth = pd.read_csv(find(case["truth"]), sep="\t", index_col=0)
    cells = find(case["reference"])
    reference = ct.Reference.from_cells(cells, cell_type="cell_type", sample="sample")
    problem = prepare(spots, reference)

    @cache
    def error(constants: Constants) -> float:
        rna = fit_spots(problem, learn_model(problem, constants)).shares
        shares = cell_shares(rna, reference, constants)
        estimate = pd.DataFrame(shares, problem.barcodes, reference.cell_types)
        return SCORER["accuracy"](estimate, truth, case)["error"]

    return error


def choose(scorers: list[Callable[[Constants], float]]) -> Constants:
    def mean_error(constants: Constants) -> float:
        return geometric_mean(error(constants) for error in scorers)

    best = Constants()
    while True:
        steps = [replace(best, **{name: v}) for name, values in CHOICES.items() for v in values]
        step = min(steps, key=mean_error)
        if 1 - mean_error(step) / mean_error(best) < LEAST_GAIN:
            return best
        best = step


def main() -> None:
    logging.getLogger("celltally").setLevel(logging.WARNING)
    warnings.simplefilter("ignore", ct.CelltallyWarning)
    scorers = {name: scorer_of(case) for name, case in CASES.items()}
    chosen, rows = choose(list(scorers.values())), {}
    for name, case in CASES.items():
        others = [scorers[n] for n, other in CASES.items() if not studies(other) & studies(case)]
        rows[case["suite"], name] = {
            "all studies": scorers[name](chosen),
            "its studies left out": scorers[name](choose(others)),
        }
    table = pd.DataFrame(rows).T
    print(chosen, table.round(2), table.groupby(level=0).mean().round(2), sep="\n\n")


if __name__ == "__main__":
    main()
