"""One linear model, fitted to one response after another."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit
from statsmodels.regression.linear_model import OLS

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note
from celltally._utils.errors import InputError

from .model import Model
from .repeated import RandomIntercepts


@dataclass(frozen=True)
class Estimates:
    """The coefficients of one fit, in the units of the design."""

    effects: Floats
    covariance: Floats  # NaN if the response is constant, which leaves nothing to test
    freedom: Floats  # each coefficient's degrees of freedom

    @property
    def errors(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())

    @property
    def p_values(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * stdtr(self.freedom, -np.abs(self.effects / self.errors))

    def tests(self) -> dict[str, Floats]:
        reach = stdtrit(self.freedom, 0.975) * self.errors
        bounds = {"lower": self.effects - reach, "upper": self.effects + reach}
        return {
            "effect": self.effects,
            "std_error": self.errors,
            **bounds,
            "p_value": self.p_values,
        }

    def prediction(self, rows: Floats) -> dict[str, Floats]:
        """The mean at these rows of the design, and its 95% interval."""
        fitted, variances = rows @ self.effects, ((rows @ self.covariance) * rows).sum(axis=1)
        freedom = self.freedom[rows.any(axis=0)].min()
        reach = stdtrit(freedom, 0.975) * np.sqrt(np.maximum(variances, 0))
        return {"fitted": fitted, "lower": fitted - reach, "upper": fitted + reach}


class Regression:
    """Least squares, with a random intercept if the model has subjects. The constant comes last."""

    def __init__(self, model: Model, *, robust: bool) -> None:
        # Columns of one size keep the fit exact when a covariate is, say, a number of reads.
        self._sizes = np.sqrt(np.mean(model.design.matrix**2, axis=0))
        self._design, self._robust = model.design.matrix / self._sizes, robust
        self._random = None
        if model.subjects is not None:
            self._random = RandomIntercepts(model.subjects, self._design)
            self._robust = _needs_jackknife(self._random, model.tested, robust)
        elif robust and (np.linalg.qr(self._design).Q ** 2).sum(axis=1).max() > 1 - 1e-9:
            raise InputError("`robust` needs two or more samples in every group of every column")

    def fit(self, response: Floats) -> Estimates:
        n_samples, n_terms = self._design.shape
        freedom = np.full(n_terms, float(n_samples - n_terms))
        if np.ptp(response) <= 1e-12:
            effects = np.append(np.zeros(n_terms - 1), response[0])
            return Estimates(effects, np.full((n_terms, n_terms), np.nan), freedom)
        if self._random is None:
            fit = OLS(response, self._design, hasconst=True).fit()
            covariance = fit.cov_HC3 if self._robust else fit.cov_params()
        else:
            ratio = self._random.variance_ratio(response)
            whitened = self._random.whiten(np.column_stack([response, self._design]), ratio)
            fit = OLS(whitened[:, 0], whitened[:, 1:], hasconst=True).fit()
            covariance, freedom = fit.cov_params(), self._random.degrees_of_freedom(ratio)
            if self._robust:
                covariance = self._random.jackknife(whitened[:, 1:], fit.resid)
                freedom = np.minimum(freedom, len(self._random.sizes) - 1)
        scales = np.outer(self._sizes, self._sizes)
        return Estimates(fit.params / self._sizes, covariance / scales, freedom)


def _needs_jackknife(random: RandomIntercepts, tested: list[int], asked: bool) -> bool:
    """A random intercept alone would count a subject's replicates as independent evidence."""
    if not asked and not random.has_own_effects(tested):
        return False
    if not random.can_leave_each_out():
        raise InputError(
            "this test of repeated measures needs two or more subjects in every group of every "
            "column; merge or leave out the groups that have one"
        )
    if not asked:
        note("the effect may differ between subjects, so its error is from leaving each one out")
    return True
