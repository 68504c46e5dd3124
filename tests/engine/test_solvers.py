"""The engine's general solvers, against SciPy and the conditions for a minimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from celltally import _core


def bounded_problem(seed):
    """A convex function that is not quadratic, in a box that is open on some sides."""
    random = np.random.default_rng(seed)
    n = random.integers(1, 25)
    a, b = random.normal(size=(n + 3, n)) * random.lognormal(0, 0.7, n), random.normal(size=n + 3)

    def function(x):
        r = a @ x - 3 * b
        return r @ r / 2 + np.logaddexp(0, x).sum(), a.T @ r + 1 / (1 + np.exp(-x))

    lower = np.where(random.random(n) < 0.7, -random.random(n), -np.inf)
    upper = np.where(random.random(n) < 0.5, random.random(n), np.inf)
    return function, random.normal(size=n), lower, upper


def test_lbfgsb_is_optimal_and_agrees_with_scipy():
    for seed in range(100):
        function, start, lower, upper = bounded_problem(seed)
        x, value, converged = _core.minimize_lbfgsb(function, start, lower, upper)
        assert converged
        assert (lower <= x).all() and (x <= upper).all()
        assert np.abs(np.clip(x - function(x)[1], lower, upper) - x).max() <= 1e-8
        theirs = optimize.minimize(
            function, start, jac=True, bounds=optimize.Bounds(lower, upper), tol=1e-14
        )
        assert value <= theirs.fun + 1e-9
        if np.abs(np.clip(theirs.x - theirs.jac, lower, upper) - theirs.x).max() < 1e-5:
            assert_allclose(x, theirs.x, atol=1e-3)


@pytest.mark.parametrize(("top", "answer"), [(np.inf, [1, 1]), (0.5, [0.5, 0.25])])
def test_lbfgsb_follows_a_curved_valley(top, answer):
    def valley(x):
        return optimize.rosen(x), optimize.rosen_der(x)

    x, _, converged = _core.minimize_lbfgsb(valley, [-1.2, 1.0], [-2.0, -2.0], [top, np.inf])
    assert converged
    assert_allclose(x, answer, atol=1e-7)


def test_lbfgsb_admits_when_there_is_no_minimum():
    def slope(x):
        return -x[0], [-1.0]

    assert not _core.minimize_lbfgsb(slope, [0.0], [0.0], [np.inf])[2]


def test_nnls_agrees_with_scipy():
    random = np.random.default_rng(0)
    for _ in range(200):
        n = random.integers(1, 15)
        design = random.normal(size=(random.integers(n + 1, 700), n)) * random.lognormal(0, 3, n)
        target = random.normal(size=len(design))
        expected = optimize.nnls(design, target)[0]
        assert_allclose(_core.nnls(design, target), expected, rtol=1e-7, atol=1e-12)


def test_identical_columns_share_equally():
    column = np.arange(1.0, 9.0)
    assert_allclose(_core.nnls(np.c_[column, column], 3 * column), [1.5, 1.5], rtol=1e-3)


def test_constrained_fit_agrees_with_scipy():
    random = np.random.default_rng(1)
    members = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0], [0, 0, 0, 0, 0, 1]])
    for _ in range(20):
        design, target = random.lognormal(size=(40, 6)), random.lognormal(size=40)
        constraints = members - random.dirichlet(np.ones(3))[:, None]
        expected = optimize.minimize(
            lambda x, a, b: np.sum((a @ x - b) ** 2),
            np.zeros(6),
            args=(design, target),
            method="SLSQP",
            bounds=[(0, None)] * 6,
            constraints=optimize.LinearConstraint(constraints[:2], 0, 0),
            tol=1e-13,
        ).x
        assert_allclose(_core.nnls(design, target, constraints), expected, atol=1e-5)


def test_a_solver_that_stops_at_its_limit_says_so():
    design, target, equal = np.eye(2, order="F"), np.array([1.0, 3.0]), np.array([[1.0, -1.0]])
    assert_allclose(_core.nnls(design, target, equal), [2, 2])
    with pytest.raises(ValueError, match="limit of rounds"):
        _core.nnls(design, target, 1e-4 * equal)  # the penalty is too weak to be met in time
