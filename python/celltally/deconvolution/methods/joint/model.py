"""The model of the markers, and its fit to samples by the engine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats, Integers
from celltally._utils.threads import workers

MIN_COHORT = 3  # samples
FLOOR = 5e-6  # the share of the RNA that is added inside the logarithms
_MAX_STEPS, _TOLERANCE = 200, 1e-4


@dataclass(frozen=True)
class Samples:
    """Rows are samples, in the bulk's unit, with NaN where a value is missing."""

    values: Floats  # of the markers
    even_values: Floats
    limits: Floats  # half of one read's worth in a shallow sample, else zero

    def take(self, rows: Integers | slice) -> "Samples":
        return Samples(self.values[rows], self.even_values[rows], self.limits[rows])


@dataclass(frozen=True)
class Model:
    """log(bulk + floor) is Student's t around log(profiles @ amounts + floor)."""

    profiles: Floats  # markers by types
    weight: Floats  # per marker, or samples by markers
    floor: Floats | float = FLOOR
    variance: Floats | float = 1.0  # of a marker's log ratio between the two protocols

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
        """Each sample's amounts of RNA, samples by types."""
        ones = np.ones(len(self.profiles))
        return _core.fit_samples(
            np.asfortranarray(self.profiles),
            self.floor * ones,
            self.variance * ones,
            np.atleast_2d(self.weight),
            samples.values,
            samples.limits,
            np.empty((0, 0)) if start is None else start,
            max_steps,
            tolerance,
            with_information,
            workers(advance),
        )


def shares_of(amounts: Floats) -> Floats:
    return amounts / amounts.sum(axis=-1, keepdims=True)


def runs_of(rows: Integers, width: int) -> list[Integers]:
    """`rows` in runs so short that a table with `width` values for each stays small."""
    step = max((1 << 20) // width, 16)
    return [rows[first : first + step] for first in range(0, len(rows), step)]
