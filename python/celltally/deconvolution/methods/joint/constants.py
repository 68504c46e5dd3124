"""The constants of the model. `benchmarks/choose_constants.py` chooses and cross-validates them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Standard deviations are on the natural log scale; expression is a share of the RNA."""

    # The profiles and the genes' weights.
    shrinkage: float = 0.5  # the standard errors by which a mean moves toward the types' median
    contrast_power: float = 2.4  # of a marker's contrast, in its weight
    ample_level: float = 6.6e-5  # the expression that halves a marker's weight
    sampling_penalty: float = 27  # on a marker's relative sampling variance
    markers_per_type: int = 95
    type_weight: float = 5.7  # the most that one type's markers weigh together
    even_genes: float = 0.26  # the share of the expressed genes that count as evenly expressed
    even_weight: float = 0.11  # their weight, as a share of the markers'

    # The fit of one sample.
    degrees_of_freedom: float = 1.4
    floor: float = 7.3e-6  # added inside the logarithms
    noise_sd: float = 0.57  # the least scale alone; times the misfit, a gene's noise in a cohort
    explained_prior: float = 0.25  # the weight of log(1 - the unexplained share)

    # The cohort.
    group_distance: float = 0.25  # the least mean absolute difference between two groups
    group_separation: float = 3  # the least ratio of that to the distance between neighbours
    prior_samples: float = 3  # what the fits alone and `noise_sd` are worth against a cohort
    rounds: int = 20
    foreign_sd: float = 0.72  # of a gene in foreign RNA, as a multiple of its range in the types
    trace_share: float = 0.0026  # of unexplained RNA, which any cohort is allowed
    factor_sd: float = 0.27  # of the error that a type's markers share, per residual variance

    # The cell sizes.
    size_shrinkage: float = 0.25  # the part of a difference in log counts per cell that is error
    size_slope: float = 2.5  # of log size, on the log ratio of metabolic to nuclear genes

    # The statuses.
    outlier_sds: float = 11  # a gene so far above its fit is unexplained, whatever the rest say
    largely_unexplained: float = 0.41  # under a half, since a missing relative reads low
    least_correlation: float = 0.66  # with its fit, of a sample that is mostly unexplained

    # The intervals. Each is multiplied by a function of the sample's residual error.
    gene_error: float = 0.38
    scale_error: float = 0.12
    share_error: float = 0.022
    unexplained_error: float = 0.079


CONSTANTS = Constants()
