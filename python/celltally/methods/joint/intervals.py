"""90% intervals, and the types that the fit confuses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...analysis.estimates import tidy
from ...arrays import Floats
from ...problem import Problem
from ...reference import Reference
from .panel import Panel
from .screening import Screened


@dataclass(frozen=True)
class Uncertainty:
    panel: Panel
    alone: Screened
    rna: Floats
    sizes: Floats

    def intervals(
        self, problem: Problem, sums: pd.DataFrame
    ) -> tuple[Floats, Floats, pd.DataFrame | None]:
        n_types = len(self.sizes)
        cells = self.rna / self.sizes
        shares = cells / cells.sum(axis=1, keepdims=True) @ np.vstack([np.eye(n_types), sums]).T
        half = 1.645 * np.hypot(0.4 * shares * (1 - shares), 0.02)
        lower, upper = np.clip(shares - half, 0, 1), np.clip(shares + half, 0, 1)
        columns = {"fraction": shares, "lower": lower, "upper": upper}
        frames = {
            name: pd.DataFrame(values[:, n_types:], problem.samples, sums.index)
            for name, values in columns.items()
        }
        return lower[:, :n_types], upper[:, :n_types], tidy(**frames) if len(sums) else None

    def confusions(self, reference: Reference) -> pd.DataFrame:
        profiles = self.panel.profiles / self.panel.profiles.mean(axis=1, keepdims=True)
        covariance = np.linalg.pinv((profiles.T * self.panel.weight) @ profiles, hermitian=True)
        spread = np.sqrt(np.diag(covariance))
        correlation = covariance / np.outer(spread, spread)
        types = reference.cell_types
        table = {
            "cell_type": types,
            "confused_with": types[correlation.argmin(axis=1)],
            "correlation": correlation.min(axis=1),
        }
        return pd.DataFrame(table)
