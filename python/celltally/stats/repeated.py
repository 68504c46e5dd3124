"""Repeated measures: a random intercept for each subject, fitted by REML.

Given the ratio of the two variances, the model is least squares on whitened data. So only that
ratio is searched for here. statsmodels' MixedLM finds the same one, but its Wald tests take the
variances as known and reject too often with few subjects; these use Satterthwaite's degrees of
freedom, as lmerTest does.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize_scalar

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError

_LOG_RATIO_BOUNDS = (-18.0, 18.0)  # beyond these, one variance is lost in the other's rounding


class RandomIntercepts:
    """`ratio` is the variance between subjects over the variance within them."""

    def __init__(self, subjects: pd.Series, design: Floats) -> None:
        self.design, self._codes = design, pd.factorize(subjects)[0]
        self._members = sparse.csr_array(
            (np.ones(len(design)), (self._codes, np.arange(len(design))))
        )
        self.sizes = np.bincount(self._codes)
        self._rows = np.split(self._members.indices, self._members.indptr[1:-1])
        within = np.linalg.matrix_rank(self.whiten(design, np.inf), tol=1e-7)
        about = f"{len(design):,} samples of {len(self.sizes):,} subjects ({subjects.name!r})"
        if len(self.sizes) + within <= design.shape[1] or len(design) <= len(self.sizes) + within:
            raise InputError(
                f"{about} are too few to tell this model's effects from the subjects' own; "
                "a test needs more subjects, or fewer groups or `covariates`"
            )

    def whiten(self, columns: Floats, ratio: float) -> Floats:
        """Samples by columns, less the part of each subject's mean that makes errors correlate."""
        part = (1 - 1 / np.sqrt(1 + ratio * self.sizes)) / self.sizes
        return columns - (part[:, None] * (self._members @ columns))[self._codes]

    def variance_ratio(self, response: Floats) -> float:
        """The ratio at which the restricted likelihood is greatest."""
        both = np.column_stack([self.design, response - response.mean()])
        freedom = len(both) - self.design.shape[1]

        def deviance(log_ratio: float) -> float:
            ratio = np.exp(log_ratio)
            lengths = np.abs(np.diag(np.linalg.qr(self.whiten(both, ratio), mode="r")))
            *design, residual = 2 * np.log(np.maximum(lengths, np.finfo(float).tiny))
            return np.log1p(ratio * self.sizes).sum() + sum(design) + freedom * residual

        # The deviance is flat toward zero, where a search of the whole range could settle.
        grid, step = np.linspace(*_LOG_RATIO_BOUNDS, 13, retstep=True)
        start = min(grid, key=deviance)
        best = minimize_scalar(deviance, bounds=(start - step, start + step), method="bounded")
        return float(np.exp(best.x))

    def degrees_of_freedom(self, ratio: float) -> Floats:
        """Satterthwaite's, for each coefficient, from the expected information of the variances."""
        basis, triangle = np.linalg.qr(self.whiten(self.design, ratio))
        weights = (1 + ratio) / (1 + ratio * self.sizes)  # near one, whatever the ratio
        own, sums = weights * self.sizes, np.sqrt(weights)[:, None] * (self._members @ basis)
        explained = (sums**2).sum(axis=1)
        cross = own.sum() - explained.sum()
        second = own @ own - 2 * own @ explained + ((sums.T @ sums) ** 2).sum()
        information = np.array([[len(basis) - basis.shape[1], cross], [cross, second]])
        inverse = np.linalg.inv(triangle)
        slope = ((inverse @ sums.T) ** 2).sum(axis=1) / (inverse**2).sum(axis=1)
        gradient = np.vstack([np.ones_like(slope), slope])
        return 1 / (gradient * np.linalg.solve(information, gradient)).sum(axis=0)

    def has_own_effects(self, columns: list[int]) -> bool:
        """Whether a subject has more samples than it takes to measure these effects within it."""
        within = self.whiten(self.design[:, columns], np.inf)
        return any(
            0 < np.linalg.matrix_rank(within[rows], tol=1e-7) < len(rows) - 1
            for rows in self._rows
            if len(rows) > 2
        )

    def can_leave_each_out(self) -> bool:
        """Whether no coefficient rests on a single subject."""
        basis = np.linalg.qr(self.design).Q
        return all(np.linalg.norm(basis[rows], 2) < 1 - 1e-9 for rows in self._rows)

    def jackknife(self, design: Floats, residuals: Floats) -> Floats:
        """The coefficients' covariance from leaving out each subject (CR3), given whitened data."""
        basis, triangle = np.linalg.qr(design)
        whole = np.eye(design.shape[1])
        shifts = [
            np.linalg.solve(whole - basis[rows].T @ basis[rows], basis[rows].T @ residuals[rows])
            for rows in self._rows
        ]
        changes = np.linalg.solve(triangle, np.transpose(shifts))
        return changes @ changes.T
