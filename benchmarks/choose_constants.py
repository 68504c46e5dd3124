"""Choose the joint method's constants, leaving out each bulk study in turn, and price its parts.

    python benchmarks/choose_constants.py

Each constant is tried lower and higher, one at a time, on all cases but the `weak` suite. For a set
of studies, the choice is every change that lowers their loss by more than LEAST_GAIN. Each study is
then scored with the choice made without it. The last line gives the choice of all studies together.
The constants start from values that were found with these studies in view, so the
cross-validated score is still somewhat optimistic.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields, replace
from functools import cache

import pandas as pd
from known_cases import load_cases

from celltally._utils.threads import using_threads
from celltally.deconvolution.methods.joint.constants import CONSTANTS, Constants

STEP, LEAST_GAIN = 1.5, 0.05
FRACTIONS = ["blood", "lines", "mixed", "tissue", "atlas"]
# The loss is the mean error of the fractions, with that of the unexplained share at this weight.
UNEXPLAINED_WEIGHT = 0.15
# These leave the estimates alone. Their scores are printed with the intervals and the statuses.
NOT_IN_LOSS = ("largely_unexplained", "other_tissue_sd", "_error")
WITHOUT = {
    "shrinkage of the profiles": {"shrinkage": 0},
    "the power of the contrast": {"contrast_power": 1},
    "weights by level": {"ample_level": 0},
    "weights by sampling variance": {"sampling_penalty": 0},
    "a limit on a type's markers": {"markers_per_type": 10_000},
    "heavy tails": {"degrees_of_freedom": 1e3},
    "errors of shared genes": {"sharing_sd": 1e-4},
    "the markers' own trend": {"trend_sd": 1e-4},
    "the unexplained term": {"explained_prior": 1e3, "cohort_explained_prior": 1e4},
    "conversion of sorted profiles": {"attribution_limit": 0},
    "the cohort step": {"small_cohort": 1e6},
    "a learned foreign profile": {"foreign_sd": 1e-4},
    "a factor per type": {"factor_sd": 1e-6},
}

cases = cache(load_cases)


def scores(constants: Constants, with_intervals: bool = False) -> pd.DataFrame:
    with using_threads(1):
        rows = [case.scores(constants, with_intervals=with_intervals) for case in cases()]
    return pd.DataFrame(rows)


def loss(table: pd.DataFrame) -> float:
    """Each study counts once within fractions, and once within the unexplained share."""
    table = table[table["suite"] != "weak"]
    is_share = table["suite"].str.contains("foreign|missing|complete")
    of_shares, of_fractions = (
        part.groupby("study")["error"].mean().mean() for part in (table[is_share], table[~is_share])
    )
    return of_fractions + UNEXPLAINED_WEIGHT * of_shares


def candidates() -> list[tuple[str, float]]:
    changes = []
    for field in fields(Constants):
        if not field.name.endswith(NOT_IN_LOSS):
            value = getattr(CONSTANTS, field.name)
            tried = [field.type(float(f"{value * step:.2g}")) for step in (1 / STEP, STEP)]
            changes += [(field.name, other) for other in tried]
    return changes


def choose(
    now: pd.DataFrame, tried: dict[tuple[str, float], pd.DataFrame], left_out: str | None
) -> Constants:
    kept = now["study"] != left_out
    gains = {change: loss(now[kept]) - loss(table[kept]) for change, table in tried.items()}
    worthwhile = sorted((change for change in gains if gains[change] > LEAST_GAIN), key=gains.get)
    return replace(CONSTANTS, **dict(worthwhile))


def summary(table: pd.DataFrame) -> pd.Series:
    means = table.groupby("suite", sort=False)["error"].mean()
    means["first 18"] = table.loc[table["suite"].isin(FRACTIONS[:3]), "error"].mean()
    means["all 35"] = table.loc[table["suite"].isin([*FRACTIONS, "weak"]), "error"].mean()
    return means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    with ProcessPoolExecutor(parser.parse_args().workers) as pool:
        now = pool.submit(scores, CONSTANTS, True).result()
        print(now.groupby("suite", sort=False).mean(numeric_only=True).round(2).to_string())
        off = pool.map(scores, [replace(CONSTANTS, **change) for change in WITHOUT.values()])
        rises = {
            part: summary(table) - summary(now) for part, table in zip(WITHOUT, off, strict=True)
        }
        print("\nThe rise in error without", pd.DataFrame(rises).T.round(2).to_string(), sep="\n")
        sys.stdout.flush()

        changes = candidates()
        tables = pool.map(scores, [replace(CONSTANTS, **dict([change])) for change in changes])
        tried = dict(zip(changes, tables, strict=True))
        chosen = {study: choose(now, tried, study) for study in now["study"].unique()}
        distinct = list(set(chosen.values()))
        scored = dict(zip(distinct, pool.map(scores, distinct), strict=True))
    held_out = pd.concat(scored[c][now["study"] == study] for study, c in chosen.items())
    both = {"as they are": summary(now), "study left out": summary(held_out.sort_index())}
    print("", pd.DataFrame(both).round(2).to_string(), sep="\n")
    best = vars(choose(now, tried, None))
    print("\nAll studies choose:", dict(best.items() - vars(CONSTANTS).items()) or "no change")


if __name__ == "__main__":
    main()
