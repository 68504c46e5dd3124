import numpy as np
import pytest
from null_simulations import STUDIES, UNSUITED, null_p_values

LEVEL, REPEATS = 0.05, 60


def excess(study):
    """The share of p-values under the level, in standard errors above it."""
    calls = null_p_values(study, REPEATS) < LEVEL
    return (calls.mean() - LEVEL) / np.sqrt(LEVEL * (1 - LEVEL) / calls.size)


@pytest.mark.parametrize("name", STUDIES)
def test_a_test_holds_its_level(name):
    assert -4 < excess(STUDIES[name]) < 3


@pytest.mark.parametrize("name", UNSUITED)
def test_the_simulation_shows_when_a_test_does_not(name):
    assert excess(UNSUITED[name]) > 3
