"""The constants of the model. `benchmarks/choose_constants.py` cross-validates them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Standard deviations are on the natural log scale; expression is a share of the RNA."""

    # The profiles and the genes' weights.
    ample_cells: float = 100  # donors with many more cells than this count alike
    shrinkage: float = 0.8  # the standard errors by which a mean moves toward the types' median
    marked_types: float = 0.7  # the largest share of the types that one gene may mark
    rank_step: float = 0.2  # the share of the ranked types over which a gene's fall is measured
    contrast_power: float = 3  # of that fall, in a marker's weight
    ample_level: float = 1e-4  # the expression that halves a marker's weight
    sampling_penalty: float = 7.5  # on a marker's relative sampling variance
    markers_per_type: int = 80
    type_weight: float = 7  # the most that one type's markers weigh together
    even_genes: float = 0.23  # the share of the expressed genes that count as evenly expressed
    even_weight: float = 0.1  # their weight, as a share of the markers'

    # The fit of one sample.
    degrees_of_freedom: float = 3
    floor: float = 9e-6  # added inside the logarithms
    noise_sd: float = 0.36  # of a gene between samples, before the cohort tells
    trend_sd: float = 0.17  # by which the markers' trend departs from that of the even genes
    sharing_sd: float = 0.25  # of the common error of the genes that a type shares with others
    foreign_lowest: float = 0.8  # the lowest type's weight, against the median's, in foreign RNA
    foreign_level: float = 1.2  # of foreign RNA in the even genes, against the known types
    explained_prior: float = 0.4  # the weight of log(1 - the unexplained share)
    attribution_limit: float = 4  # the fold from its fit beyond which a gene adds no more RNA

    # The cohort.
    group_distance: float = 0.25  # the least mean absolute difference between two groups
    group_separation: float = 3  # the least ratio of that to the distance between neighbours
    foreign_sd: float = 0.38  # of a gene in foreign RNA, as a multiple of its range in the types
    rounds: int = 16
    noise_samples: float = 3  # what `noise_sd` is worth
    cohort_weight_power: float = 0.7  # flattens the markers' weights
    cohort_explained_prior: float = 1.3  # divided by the cohort's mean unexplained share
    trace_share: float = 0.02  # of unexplained RNA, which any cohort is allowed
    factor_sd: float = 0.65  # of the error that a type's markers share, per residual variance
    small_cohort: float = 3  # one sample more than this gives 63% of the full strength

    # The statuses.
    outlier_sds: float = 7  # a gene so far above its fit is unexplained, whatever the rest say
    largely_unexplained: float = 0.38  # under a half, since large shares read low
    other_tissue_sd: float = 1.29  # the most that a sample of the right tissue shows

    # The intervals. Each is multiplied by a function of the sample's residual error.
    gene_error: float = 0.38
    scale_error: float = 0.12
    size_error: float = 0.12
    share_error: float = 0.015
    unexplained_error: float = 0.09


CONSTANTS = Constants()
