"""The constants of the spot model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Those that bear on accuracy. scripts/choose_spot_constants.py chooses them."""

    genes: int = 2000  # the most informative ones are used
    dispersion: float = 0.2  # a count's variance is mean + dispersion * mean^2
    prior_counts: float = 4.0  # the weight of the Dirichlet prior on a spot's shares
    half_trust: float = 0.45  # the deviation between platforms at which it is half trusted
    background: float = 0.4  # of the average type, added to each profile on another platform
    type_deviation: float = 0.3  # of one type's gene, relative to the platforms' deviation
    rounds: int = 12  # of learning the profiles
    size_power: float = 0.5  # the reference's cell sizes carry over to spots only in part
