"""Choose the joint method's constants, leaving out each bulk study in turn, and price its parts.

    python benchmarks/choose_constants.py

The candidates are the present constants, each of them moved down and up, seeded draws that move all
at once, and the model without each of its parts. All are scored on every case. A set of studies
chooses the candidate with the least loss on its own cases, the `weak` suite aside, and each study
is then scored with the choice of the others. The intervals' constants are chosen in the same way,
apart from the rest.

The candidates lie around values that were found with these studies in view, so the cross-validated
score is still somewhat optimistic.
"""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from known_cases import load_cases

from celltally._utils.threads import using_threads
from celltally.deconvolution.methods.joint.constants import CONSTANTS, Constants
from celltally.deconvolution.methods.joint.excess import find_excess
from celltally.deconvolution.methods.joint.panel import _trends
from celltally.deconvolution.methods.joint.selection import omitted_markers

STEP, DRAWS_PER_CONSTANT = 1.5, 3
MOST_MOMENTUM = 0.95  # from one on, the rounds would never settle
LEAST_GAIN = 0.05  # by which a candidate must beat the present constants to replace them
PRESENT = "the present constants"
FIRST, SUITES = ["blood", "lines", "mixed"], ["blood", "lines", "mixed", "tissue", "atlas", "weak"]
UNEXPLAINED_WEIGHT = 0.15  # of the unexplained share's error, beside that of the fractions
# What the method promises: the suites, the score, its least and its most, and the loss for each
# unit by which the mean over those suites misses.
PROMISES = [
    (FIRST, "error", 0, 5, 2),
    (FIRST, "r", 0.89, 1, 100),
    (SUITES, "refused", 0, 0, 100),
    (["tissue"], "error", 0, 5, 2),
    (["atlas"], "error", 0, 8, 1),
    (["atlas"], "coverage", 0.8, 1, 20),
    (["islets"], "share", 30, 100, 0.5),
    (["foreign"], "error", 0, 8, 0.5),
    (["missing"], "error", 0, 15, 0.5),
    (["foreign"], "drift", 0, 5, 1),
    (["missing"], "drift", 0, 5, 1),
    (["cultured"], "ok", 1, 1, 4),
    (["treatment"], "difference", 0, 2.6, 1),
]
INTERVAL_PROMISES = [
    (FIRST, "coverage", 0.85, 0.95, 200),
    (FIRST, "width", 0, 14, 5),
    (["tissue"], "coverage", 0.8, 1, 200),
    (["atlas"], "coverage", 0.8, 1, 200),
    (["atlas"], "width", 0, 25, 5),
    (["foreign"], "coverage", 0.8, 1, 200),
    (["missing"], "coverage", 0.8, 1, 200),
]
# These are set between what right and wrong pairings show, and tests hold them there.
OF_STATUSES = ["outlier_sds", "largely_unexplained", "least_correlation"]
OF_INTERVALS = [name for name in vars(CONSTANTS) if name.endswith("_error")]
OF_ESTIMATES = [name for name in vars(CONSTANTS) if name not in OF_STATUSES + OF_INTERVALS]
WITHOUT = {
    "shrinkage of the profiles": {"shrinkage": 0},
    "the power of the contrast": {"contrast_power": 1},
    "weights by level": {"ample_level": 0},
    "weights by sampling variance": {"sampling_penalty": 0},
    "a limit on a type's markers": {"markers_per_type": 10_000},
    "a cap on a type's weight": {"type_weight": 1e3},
    "heavy tails": {"degrees_of_freedom": 1e3},
    "a prior against unexplained RNA": {"explained_prior": 0},
    "the cohort step": {"prior_samples": 1e6},
    "correlated noise": {"noise_correlation": 0},
    "momentum": {"momentum": 0},
    "a learned foreign profile": {"foreign_sd": 1e-4},
    "a factor per type": {"factor_sd": 1e-6},
    "sizes from the profiles": {"size_slope": 0},
}
# The parts that have no constant, each as a name in the method's package and what stands in for it.
REPLACED = {
    "the trend in length and span": ("panel._trends", lambda one: _trends(one) * [0, 0, 1, 1]),
    "the trend in GC content": ("panel._trends", lambda one: _trends(one) * [1, 1, 0, 0]),
    "omitted markers as zeros": (
        "panel.omitted_markers",
        lambda *given: 0 * omitted_markers(*given),
    ),
    "the unexplained term": ("read_purity", lambda *_: 0.0),
    "conversion of sorted profiles": (
        "estimate.find_excess",
        lambda *given: replace(find_excess(*given), rna_per_amount=np.ones((len(given[-1]), 1))),
    ),
}

Loss = Callable[[pd.DataFrame], float]
cases = cache(load_cases)


def scores(constants: Constants) -> pd.DataFrame:
    with using_threads(1):
        return pd.DataFrame([case.scores(constants) for case in cases()])


def scores_without(part: str) -> pd.DataFrame:
    if part in WITHOUT:
        return scores(replace(CONSTANTS, **WITHOUT[part]))
    name, stand_in = REPLACED[part]
    with patch(f"celltally.deconvolution.methods.joint.{name}", stand_in):
        return scores(CONSTANTS)


def shortfall(
    table: pd.DataFrame, promises: list[tuple[list[str], str, float, float, float]]
) -> float:
    total = 0.0
    for suites, score, least, most, price in promises:
        mean = table.loc[table["suite"].isin(suites), score].mean()
        total += price * np.nan_to_num(abs(mean - np.clip(mean, least, most)))
    return total


def estimate_loss(table: pd.DataFrame) -> float:
    is_share = table["suite"].str.contains("foreign|missing|complete")
    errors = table.groupby([is_share, "suite"])["error"].mean().groupby(level=0).mean()
    return errors[False] + UNEXPLAINED_WEIGHT * errors[True] + shortfall(table, PROMISES)


def interval_loss(table: pd.DataFrame) -> float:
    """The width, and a point for each percent that the coverage of a suite lies under 90."""
    means = table.groupby("suite")[["width", "coverage"]].mean().dropna()
    missed = 100 * (0.9 - means["coverage"]).clip(0)
    return (means["width"] + missed).mean() + shortfall(table, INTERVAL_PROMISES)


def candidates(names: list[str]) -> list[Constants]:
    each = np.eye(len(names))
    draws = np.random.default_rng(0).uniform(-1, 1, (DRAWS_PER_CONSTANT * len(names), len(names)))
    moved = [
        {name: _moved(name, STEP**by) for name, by in zip(names, powers, strict=True) if by}
        for powers in [*each, *-each, *draws]
    ]
    return [CONSTANTS, *(replace(CONSTANTS, **changes) for changes in moved)]


def _moved(name: str, factor: float) -> float:
    value = float(f"{getattr(CONSTANTS, name) * factor:.2g}")
    value = min(value, MOST_MOMENTUM) if name == "momentum" else value
    return round(value) if Constants.__annotations__[name] is int else value


def score_candidates(pool: Executor, names: list[str]) -> dict[str, pd.DataFrame]:
    tried = candidates(names)
    changes = (sorted(vars(one).items() - vars(CONSTANTS).items()) for one in tried)
    labels = (", ".join(f"{name}={value}" for name, value in some) or PRESENT for some in changes)
    return dict(zip(labels, pool.map(scores, tried), strict=True))


def cross_validate(tables: dict[str, pd.DataFrame], loss: Loss) -> pd.DataFrame:
    """Each study's scores under the choice of the others. Prints what each set of them chooses."""
    studies, is_weak = tables[PRESENT]["study"], tables[PRESENT]["suite"] == "weak"

    def choose(left_out: str | None) -> str:
        is_seen = (studies != left_out) & ~is_weak
        losses = pd.Series({label: loss(table[is_seen]) for label, table in tables.items()})
        best = str(losses.idxmin()) if losses.min() < losses[PRESENT] - LEAST_GAIN else PRESENT
        print(f"{f'Without {left_out}' if left_out else 'All studies'}: {best}")
        return best

    print("\nThe choices")
    choose(None)
    held_out = (tables[choose(study)][studies == study] for study in studies.unique())
    return pd.concat(held_out).sort_index()


def summary(table: pd.DataFrame, score: str = "error") -> pd.Series:
    means = table.groupby("suite", sort=False)[score].mean().dropna()
    means["first 18"] = table.loc[table["suite"].isin(FIRST), score].mean()
    means["all 35"] = table.loc[table["suite"].isin(SUITES), score].mean()
    return means


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.round(2).to_string()}")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    with ProcessPoolExecutor(parser.parse_args().workers) as pool:
        now, parts = pool.submit(scores, CONSTANTS).result(), [*WITHOUT, *REPLACED]
        show("As they are", now.groupby("suite", sort=False).mean(numeric_only=True))
        without = list(pool.map(scores_without, parts))
        rises = [summary(table) - summary(now) for table in without]
        show("The rise in error without", pd.DataFrame(rises, parts))
        tables = {f"drop {part}": table for part, table in zip(parts, without, strict=True)}
        held_out = cross_validate(score_candidates(pool, OF_ESTIMATES) | tables, estimate_loss)
        show(
            "Error",
            pd.DataFrame({"as they are": summary(now), "study left out": summary(held_out)}),
        )
        held_out = cross_validate(score_candidates(pool, OF_INTERVALS), interval_loss)
        both = {score: summary(held_out, score) for score in ("coverage", "width")}
        show("Intervals, study left out", pd.DataFrame(both))


if __name__ == "__main__":
    main()
