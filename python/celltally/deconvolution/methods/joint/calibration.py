"""One factor per type, learned from samples whose composition is known."""

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing

from .model import shares_of

_FACTOR_SD = 0.7  # the prior of a factor's logarithm
_SHARE_SD = 0.03  # of the difference between an estimate and the known share
_MAX_STEPS, _LONGEST_STEP, _TOLERANCE = 200, 0.3, 1e-9


def learn_type_factors(cells: Floats, known: pd.DataFrame, sums: pd.DataFrame) -> pd.DataFrame:
    """The factors that bring `cells`, samples by types, closest to the known shares.

    Shares are compared among the types that a sample's row gives, so they need not add up to one.
    The types of a sum share its factor, and a type that is not given keeps the factor one.
    """
    types = sums.columns
    members = pd.concat([pd.DataFrame(np.eye(len(types)), types, types), sums]).loc[known.columns]
    if len(twice := types[members.sum() > 1]):
        raise InputError(f"`known_fractions` counts {listing(twice)} in two columns; keep one")
    estimate = (cells @ members.to_numpy().T) * known.notna().to_numpy()
    truth = known.fillna(0).to_numpy()
    usable = (known.count(axis=1) > 1).to_numpy() & (estimate.sum(1) > 0) & (truth.sum(1) > 0)
    if not usable.any():
        raise InputError("`known_fractions` must give two types or more for some fitted sample")
    note(f"learned a factor for each type from {usable.sum():,} samples of known composition")
    log_factors = _match_shares(estimate[usable], shares_of(truth[usable]))
    return pd.DataFrame({"cell_type": types, "factor": np.exp(log_factors @ members.to_numpy())})


def _match_shares(estimate: Floats, truth: Floats) -> Floats:
    """Gauss-Newton steps on the log factors, which a prior holds near zero."""
    identity, log_factors = np.eye(truth.shape[1]), np.zeros(truth.shape[1])
    ridge = (_SHARE_SD / _FACTOR_SD) ** 2
    for _ in range(_MAX_STEPS):
        shares = shares_of(estimate * np.exp(log_factors))
        slopes = (shares[:, :, None] * (identity - shares[:, None, :])).reshape(truth.size, -1)
        pull = slopes.T @ (truth - shares).ravel() - ridge * log_factors
        step = np.linalg.solve(slopes.T @ slopes + ridge * identity, pull)
        length = np.abs(step).max()
        log_factors += step * _LONGEST_STEP / max(length, _LONGEST_STEP)
        if length < _TOLERANCE:
            break
    return log_factors
