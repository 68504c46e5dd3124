"""The trait's effect on each type or sum of types, and the values behind it."""

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import listing
from celltally.results.estimates import long_table

from .log_ratios import log_ratio, unchanged_types
from .model import Model
from .regression import Regression


def estimate_effects(
    fractions: pd.DataFrame,
    members: dict[str, list[str]],
    model: Model,
    *,
    baseline: list[str] | None,
    robust: bool,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An Association's `table`, before correction, and its `data`.

    Args:
        fractions: The model's samples by all the types.
        members: The types to add up for each test, under its name.
        model: The design, whose first variable is the trait.
        baseline: None to test shares. Else the types to take log ratios to; empty to find them.
        robust: Use standard errors that allow for unequal variances.
    """
    design, tested, trait = model.design, model.tested, model.variables.iloc[:, 0]
    regression = Regression(model, robust=robust)
    labels = pd.DataFrame([design.columns[at].labels for at in tested])
    if len(tested) > len(design.levels):
        note(f"the effect of {trait.name!r} itself is its average over what it interacts with")
    if baseline is not None:
        baseline = baseline or unchanged_types(fractions, regression.fit, tested)
        note(f"log ratios are to the sum of {listing(baseline, 40)}", "baseline", types=baseline)
    at_means = design.matrix.copy()
    at_means[:, design.tested.stop : -1] = 0

    tests, shares, curves, ratios = [], [], [], []
    for name, types in members.items():
        share = fractions[types].to_numpy().sum(axis=1)
        fit = regression.fit(share)
        shares.append((share, share - (design.matrix - at_means) @ fit.effects))
        curves.append(fit.prediction(at_means))
        if baseline is not None:
            ratios.append(log_ratio(fractions, types, baseline))
            fit = regression.fit(ratios[-1])
        effects = {key: values[tested] for key, values in fit.tests().items()}
        tests.append(pd.DataFrame({"cell_type": name, **labels, **effects}))

    fraction, adjusted = np.transpose(shares, (1, 2, 0))
    data = long_table(fractions.index, pd.Index(members), fraction=fraction, adjusted=adjusted)
    data["value"] = trait.array.repeat(len(members))
    for key in curves[0]:
        data[key] = np.ravel([curve[key] for curve in curves], order="F")
    if ratios:
        data["log_ratio"] = np.ravel(ratios, order="F")
    return pd.concat(tests, ignore_index=True), data
