"""The constants of the model. `benchmarks/choose_constants.py` chooses and cross-validates them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Standard deviations are on the natural log scale; expression is a share of the RNA."""

    # The profiles and the genes' weights.
    shrinkage: float = 0.64  # the standard errors by which a mean moves toward the types' median
    contrast_power: float = 4.3  # of a marker's contrast, in its weight
    ample_level: float = 8.7e-5  # the expression that halves a marker's weight
    sampling_penalty: float = 28  # on a marker's relative sampling variance
    markers_per_type: int = 135
    type_weight: float = 7.4  # the most that one type's markers weigh together
    even_genes: float = 0.13  # the share of the expressed genes that count as evenly expressed
    even_weight: float = 0.07  # their weight, as a share of the markers'

    # The fit of one sample.
    degrees_of_freedom: float = 1.5
    floor: float = 3e-6  # added inside the logarithms
    noise_sd: float = 0.64  # the least scale alone; times the misfit, the scale in a cohort
    explained_prior: float = 0.41  # the weight of log(1 - the unexplained share)

    # The cohort.
    group_distance: float = 0.25  # the least mean absolute difference between two groups
    group_separation: float = 3  # the least ratio of that to the distance between neighbours
    prior_samples: float = 3  # what the fits alone and `noise_sd` are worth against a cohort
    noise_correlation: float = 0.025  # of a gene's noise between the samples
    rounds: int = 20
    momentum: float = 0.85  # the part of a round's change in the types that is added again
    foreign_sd: float = 0.74  # of a gene in foreign RNA, as a multiple of its range in the types
    trace_share: float = 0.007  # of unexplained RNA, which any cohort is allowed
    factor_sd: float = 0.23  # of the error that a type's markers share, per residual variance

    # The cell sizes.
    size_slope: float = 5.5  # of log size, on the log ratio of metabolic to nuclear genes

    # The statuses.
    outlier_sds: float = 10  # a gene so far above its fit is unexplained, whatever the rest say
    largely_unexplained: float = 0.4  # under a half, since a missing relative reads low
    least_correlation: float = 0.63  # with its fit, of a sample that is mostly unexplained

    # The intervals. Each is multiplied by a function of the sample's residual error.
    gene_error: float = 0.47
    size_error: float = 0.1
    share_error: float = 0.023
    unexplained_error: float = 0.079


CONSTANTS = Constants()
