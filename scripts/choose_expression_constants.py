"""Choose the constants of expression within cell types, leaving each study out in turn.

It needs the folder of public data (CELLTALLY_DATA), whose expression/ holds the cohorts and the
measures. The seeds are not those that the manual reports. With --permute it instead counts the
calls on real islets whose groups are drawn at random.
"""

import argparse
import logging
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import celltally as ct
from celltally._utils.decisions import logger
from celltally.type_expression import constants

SHARED = Path(os.environ.get("CELLTALLY_DATA", Path(__file__).parents[2] / "shared"))
SEEDS = (4, 5, 6)
STUDIES = {
    "blood": ["planted-100", "planted-20"],
    "islets": ["islets-60"],
    "interferon": ["interferon-40"],
}
CANDIDATES = {
    "FRACTION_SD": (0.1, 0.2, 0.4),
    "TYPE_PRECISION": (0.01, 0.02, 0.05),
    "COMPOSITION_ERROR": (0.05, 0.1, 0.2),
    "APPARENT_CHANGE": (0.02, 0.05, 0.08),
    "TYPE_SPREAD": (0.25, 0.33, 0.5),
    "CAUTION": (1.0, 1.4, 2.0),
}
# Three seeds measure a false discovery rate to about 0.01, so the rate aimed at is that much lower.
AIMED_RATE, COST = 0.04, 10


@cache
def reference_of(path: Path) -> ct.Reference:
    return ct.Reference.from_cells(path, cell_type="cell_type", sample="sample")


@cache
def prepared(scenario: str, seed: int) -> tuple[Any, ct.Result]:
    cohort = import_module("generate").simulate(scenario, seed)
    return cohort, ct.deconvolve(cohort.bulk, reference_of(cohort.reference), unit=cohort.unit)


@cache
def scores(**changed: float) -> pd.DataFrame:
    """The power and the false discovery rate in each scenario, over the seeds."""
    rows = {}
    for scenario in (name for names in STUDIES.values() for name in names):
        for seed in SEEDS:
            cohort, result = prepared(scenario, seed)
            options = {"sheet": cohort.group.to_frame(), "trait": "group", "result": result}
            with patch.dict(vars(constants), changed):
                found = ct.expression(cohort.bulk, reference_of(cohort.reference), **options)
            rows[scenario, seed] = import_module("score").test_scores(found.differential, cohort)
    return pd.DataFrame(rows).T.groupby(level=0, sort=False).mean()[["tpr", "fdr"]]


def merit(table: pd.DataFrame) -> pd.Series:
    """For each study: the power, less a cost for false calls beyond the rate aimed at."""
    each = table["tpr"] - COST * (table["fdr"] - AIMED_RATE).clip(lower=0)
    return pd.Series({study: each[names].mean() for study, names in STUDIES.items()})


def choose() -> None:
    print(scores().round(3))
    for name, values in CANDIDATES.items():
        tables = {
            v: scores() if v == getattr(constants, name) else scores(**{name: v}) for v in values
        }
        merits = pd.DataFrame({value: merit(table) for value, table in tables.items()})
        without = {study: merits.drop(study).mean().idxmax() for study in STUDIES}
        print(
            f"\n{name} is {getattr(constants, name)}; all studies choose {merits.mean().idxmax()}"
        )
        print(pd.concat(tables, axis=1).round(3))
        for study, value in without.items():
            loss = merits.loc[study].max() - merits.loc[study, value]
            print(f"without {study}: {value}, which costs it {loss:.3f} against its own best")


def permute(runs: int) -> None:
    bulk = pd.read_csv(SHARED / "data/bulk/fadista/counts.tsv.gz", sep="\t", index_col=0)
    sheet = pd.read_csv(SHARED / "data/bulk/fadista/phenotype.tsv", sep="\t", index_col=0)
    traits = {"hba1c": sheet["hba1c"], "raised": (sheet["hba1c"] >= 6).map(str)}
    reference = reference_of(SHARED / "data/cells/baron.h5ad")
    result = ct.deconvolve(bulk, reference, unit="reads")
    for name, trait in traits.items():
        calls = []
        for seed in range(runs):
            shuffled = trait.set_axis(np.random.default_rng(seed).permutation(trait.index))
            options = {"sheet": shuffled.to_frame(name), "trait": name, "result": result}
            found = ct.expression(bulk, reference, **options)
            called = found.differential["p_adjusted"] < constants.CALL_RATE
            calls.append(int(called.sum()) + len(found.unassigned))
        print(f"{name}: {calls.count(0)} of {runs} runs give no call: {calls}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--permute", type=int, metavar="RUNS")
    arguments = parser.parse_args()
    logger.setLevel(logging.WARNING)
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(SHARED / "expression"))
    permute(arguments.permute) if arguments.permute else choose()
