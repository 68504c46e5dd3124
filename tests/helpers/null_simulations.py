"""How often each test of `associate` calls a type that did not change.

Run as a script, it prints the table in docs/statistics.md.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from celltally._utils.decisions import recording
from celltally.stats.log_ratios import log_ratio, unchanged_types
from celltally.stats.model import build_model, stated_formula
from celltally.stats.regression import Regression

MEANS = pd.Series([0.45, 0.25, 0.15, 0.08, 0.05, 0.02], list("abcdef"))
SPREAD = 0.35  # of log abundance, between subjects and between the samples of one
ERROR = 0.015  # of the estimate, which is cut at zero: the rarest type is 0 in a seventh of samples


@dataclass
class Study:
    formula: str
    visits: list[int]  # the number of samples of each subject
    options: dict = field(default_factory=dict)
    treated: float = 0.5  # the share of subjects in the treated group
    noisier: float = 1  # how much larger the estimate's error is in that group
    grows: str | None = None  # a type that triples in that group, and so is not counted
    own_slopes: bool = False  # each subject responds to `late` in its own way


COMPOSITIONAL, ROBUST = {"compositional": True}, {"robust": True}
STUDIES = {
    "shares, two groups of 6": Study("~ group", [1] * 12),
    "shares, a number and a covariate, 40 samples": Study("~ dose + group", [1] * 40),
    "shares, an interaction, 40 samples": Study("~ group * dose", [1] * 40),
    "robust, 10 noisier samples against 30": Study("~ group", [1] * 40, ROBUST, 0.25, noisier=3),
    "compositional, two groups of 6": Study("~ group", [1] * 12, COMPOSITIONAL),
    "compositional, a number, 40 samples": Study("~ dose", [1] * 40, COMPOSITIONAL),
    "compositional, the largest type triples, 60 samples": Study(
        "~ group", [1] * 60, COMPOSITIONAL, grows="a"
    ),
    "subject, groups of 4 subjects with 1 to 5 samples": Study(
        "~ group + (1 | donor)", [1, 5, 2, 4, 3, 3, 5, 1]
    ),
    "subject, group by time in 12 subjects": Study("~ late * group + (1 | donor)", [2, 2, 1] * 4),
    "subject, 12 subjects with replicates and their own effects": Study(
        "~ late + (1 | donor)", [6] * 12, own_slopes=True
    ),
    "subject and compositional, 12 subjects": Study(
        "~ group + (1 | donor)", [2, 3] * 6, COMPOSITIONAL
    ),
}
# The same studies under a test that does not suit them, which shows that the simulation can fail.
UNSUITED = {
    "shares, 10 noisier samples against 30": Study("~ group", [1] * 40, {}, 0.25, noisier=3),
    "shares, the largest type triples": Study("~ group", [1] * 60, grows="a"),
    "shares, subjects ignored": Study("~ group", [1, 5, 2, 4, 3, 3, 5, 1]),
}


def sheet_of(study, random):
    donor = np.repeat(range(len(study.visits)), study.visits)
    columns = {
        "donor": donor,
        "group": np.where(donor < study.treated * len(study.visits), "treated", "control"),
        "late": np.concatenate([np.arange(n) % 2 for n in study.visits]),
        "dose": random.uniform(0, 5, len(donor)),
    }
    return pd.DataFrame(columns, [f"s{n}" for n in range(len(donor))])


def shares_of(study, sheet, random):
    def by_subject():
        return random.normal(0, SPREAD, (len(study.visits), len(MEANS)))[sheet["donor"]]

    treated = (sheet[["group"]] == "treated").to_numpy()
    logs = by_subject() + random.normal(0, SPREAD, (len(sheet), len(MEANS)))
    logs += study.own_slopes * by_subject() * (2 * sheet[["late"]].to_numpy() - 1)
    logs += np.log(3) * treated * (MEANS.index == study.grows)
    amounts = MEANS.to_numpy() * np.exp(logs)
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    shares += random.normal(0, ERROR, shares.shape) * np.where(treated, study.noisier, 1)
    shares = np.maximum(shares, 0)
    return pd.DataFrame(shares / shares.sum(axis=1, keepdims=True), sheet.index, MEANS.index)


def null_p_values(study, repeats):
    """Repeats by the tests whose null hypothesis holds."""
    random = np.random.default_rng(0)
    sheet, p_values = sheet_of(study, random), []
    with recording(silent=True):
        formula = stated_formula(study.formula, None, [], [], None)
        model = build_model(formula, sheet, shares_of(study, sheet, random))
        robust = study.options.get("robust", False)
        regression = Regression(model, robust=robust)
        for _ in range(repeats):
            shares = shares_of(study, sheet, random)
            p_values.append(_p_values(study, shares, model, regression))
    return np.array(p_values)


def _p_values(study, shares, model, regression):
    names = [name for name in shares if name != study.grows]
    if study.options.get("compositional"):
        baseline = unchanged_types(shares, regression.fit, model.tested)
        responses = [log_ratio(shares, [name], baseline) for name in names]
    else:
        responses = shares[names].to_numpy().T
    return np.ravel([regression.fit(response).p_values[model.tested] for response in responses])


if __name__ == "__main__":
    for name, study in (STUDIES | UNSUITED).items():
        p = null_p_values(study, 1000)
        print(f"| {name} | {(p < 0.05).mean():.1%} | {(p < 0.01).mean():.1%} |", flush=True)
