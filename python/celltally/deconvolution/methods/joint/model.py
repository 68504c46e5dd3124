"""The model of a sample's genes, and its fit by the engine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.threads import workers

from .constants import Constants
from .panel import Panel

_MAX_STEPS, _TOLERANCE = 200, 1e-3


@dataclass(frozen=True)
class Samples:
    """Rows are samples, with NaN for what is missing or unknown."""

    values: Floats  # of the model's genes
    limits: Floats  # half of one read's worth in a shallow sample, else zero
    unexplained: Floats  # the share of unexplained RNA, where the user gives it

    def take(self, rows: Integers | slice) -> Samples:
        return Samples(self.values[rows], self.limits[rows], self.unexplained[rows])

    def without(self, shifts: Floats) -> Samples:
        """With `shifts` taken from the logarithms of the values."""
        return Samples(self.values * np.exp(-shifts), self.limits, self.unexplained)

    def floors(self, amounts: Floats, constants: Constants) -> Floats:
        """What is added to each sample's values and fit before their logarithms are compared."""
        return np.maximum(constants.floor * amounts.sum(axis=1), self.limits)[:, None]


@dataclass(frozen=True)
class Model:
    """log(bulk) is Student's t around log(profiles @ amounts) + covariates @ effects.

    The effects have standard normal priors: read counts and TPM differ by a slope of one.
    """

    constants: Constants
    profiles: Floats  # genes by the types and, last, the unexplained RNA
    covariates: Floats
    weight: Floats
    explained_prior: float = 0  # the weight of log(1 - the unexplained share)
    variance: Floats | None = None  # per gene; by default each sample estimates one for all

    def fit(
        self,
        samples: Samples,
        start: Floats | None = None,
        *,
        max_steps: int = _MAX_STEPS,
        tolerance: float = _TOLERANCE,
        with_information: bool = False,
        advance: Callable[[float], None] | None = None,
    ) -> _core.SampleFits:
        """`start` holds each sample's amounts of RNA and then its effects."""
        return _core.fit_samples(
            np.asfortranarray(self.profiles),
            np.asfortranarray(self.covariates),
            self.weight,
            np.empty(0) if self.variance is None else self.variance,
            self.constants.degrees_of_freedom,
            self.constants.floor,
            self.constants.noise_sd,
            self.explained_prior,
            samples.values,
            samples.limits,
            samples.unexplained,
            np.empty((0, 0)) if start is None else start,
            max_steps,
            tolerance,
            with_information,
            workers(advance),
        )


def sample_model(panel: Panel, foreign: Floats) -> Model:
    """The model of a sample on its own. `foreign` is the unexplained RNA's expected profile."""
    profiles = np.column_stack([panel.mean, foreign[panel.rows]])
    constants, trends = panel.constants, panel.trends[panel.rows]
    return Model(constants, profiles, trends, panel.weight, constants.explained_prior)


def shares_of(amounts: Floats) -> Floats:
    return amounts / amounts.sum(axis=-1, keepdims=True)


def runs_of(rows: Integers, width: int) -> list[Integers]:
    """`rows` in runs so short that a table with `width` values for each stays small."""
    step = max((1 << 20) // width, 16)
    return [rows[first : first + step] for first in range(0, len(rows), step)]
