import numpy as np
import pytest
from null_simulations import STUDIES, UNSUITED, null_p_values

LEVEL = 0.05


def excess(study):
    """The share of p-values under the level, in standard errors above it."""
    repeats = 60 if "donor" in study.formula else 150  # mixed models take ten times as long
    # The types of one repeat sum to one and so are not independent; the repeats are.
    calls = (null_p_values(study, repeats) < LEVEL).mean(axis=1)
    return (calls.mean() - LEVEL) / (calls.std(ddof=1) / np.sqrt(repeats))


@pytest.mark.parametrize("name", STUDIES)
def test_a_test_holds_its_level(name):
    assert excess(STUDIES[name]) < 3


@pytest.mark.parametrize("name", UNSUITED)
def test_the_simulation_shows_when_a_test_does_not(name):
    assert excess(UNSUITED[name]) > 3
