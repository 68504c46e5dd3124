from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from .arrays import Flags, Floats, Integers

class Workers:
    def __init__(self, threads: int, advance: Callable[[float], None] | None = None) -> None: ...

class SpotTiles:
    totals: Floats
    gene_totals: Floats
    def __init__(
        self,
        offsets: NDArray[Any],
        columns: NDArray[Any],
        values: NDArray[Any],
        gene_of_column: Integers,
        genes: int,
        workers: Workers,
    ) -> None: ...

def fit_spots(
    spots: SpotTiles,
    profiles: Floats,
    dispersion: float,
    prior: Floats,
    start: Floats,
    max_steps: int,
    tolerance: float,
    workers: Workers,
) -> tuple[Floats, Flags]: ...
def sum_spots_by_gene(
    spots: SpotTiles, profiles: Floats, dispersion: float, amounts: Floats, workers: Workers
) -> tuple[Floats, Floats]: ...
def accumulate_sparse(
    values: NDArray[Any],
    positions: NDArray[Any],
    starts: NDArray[Any],
    length: int,
    by_cell: bool,
    groups: Integers,
    sums: Floats,
    squares: Floats,
    totals: Floats,
    workers: Workers,
) -> None: ...
def parse_number_rows(
    lines: list[str], delimiter: str, is_number: list[bool], values: Floats, workers: Workers
) -> list[str] | None: ...
def accumulate_dense(
    values: NDArray[Any],
    by_cell: bool,
    groups: Integers,
    sums: Floats,
    squares: Floats,
    totals: Floats,
    workers: Workers,
) -> None: ...

class Moments:
    def __init__(
        self,
        sums: Floats,
        squares: Floats,
        measured: Flags | None,
        cells: Floats,
        totals: Floats,
        samples: Integers,
        types: Integers,
        n_samples: int,
        n_types: int,
    ) -> None: ...

class PooledTypes:
    cells: Floats
    mean: Floats
    variance: Floats

def pool_types(
    moments: Moments, scale: Floats, offset: Floats, workers: Workers
) -> PooledTypes: ...

class CltsFit:
    baseline: int
    slope: Floats
    intercept: Floats
    correlation: Floats
    shared_types: Integers
    direct: Flags

def fit_clts(
    sizes: Floats, cells: Floats, affine: bool, baseline: int, min_cells: float
) -> CltsFit: ...
def nnls(design: Floats, target: Floats, constraints: Floats = ...) -> Floats: ...
def minimize_lbfgsb(
    function: Callable[[Floats], tuple[float, Floats]], start: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, float, bool]: ...
def rank_sum_test(
    values: NDArray[Any],
    in_first: Flags,
    starts: Integers,
    n_first: int,
    n_second: int,
    workers: Workers,
) -> Floats: ...
def gather(
    values: NDArray[Any],
    rows: Integers,
    columns: Integers,
    factors: Floats,
    out: Floats,
    workers: Workers,
) -> None: ...

class SignatureGene:
    gene: int
    level: int

def select_signature(
    pooled: PooledTypes,
    eligible: Flags,
    genes_per_type: int,
    max_level: int,
    max_p: float,
    min_fold: float,
    against_rest: bool,
    workers: Workers,
) -> list[list[SignatureGene]]: ...

class RedeconvFit:
    amounts: Floats
    converged: Flags

def fit_redeconv(
    mean: Floats, variance: Floats, bulk: Floats, maximize_likelihood: bool, workers: Workers
) -> RedeconvFit: ...

class MusicBasis:
    design: Floats
    variance: Floats
    sizes: Floats

def build_music_basis(
    moments: Moments, genes: Integers, sizes: Floats, covariance: bool, workers: Workers
) -> MusicBasis: ...

class MusicFit:
    fractions: Floats
    variances: Floats
    weights: Floats
    r_squared: Floats
    rounds: Integers
    converged: Flags

def fit_music(
    basis: MusicBasis,
    bulk: Floats,
    workers: Workers,
    max_rounds: int,
    tolerance: float,
    nu: float,
    parents: Integers = ...,
    parent_shares: Floats = ...,
) -> MusicFit: ...

class JointProfiles:
    mean: Floats
    sampling_variance: Floats
    molecules: Floats

def build_profiles(
    moments: Moments,
    genes: Integers,
    ample_cells: float,
    molecules_per_unit: float,
    workers: Workers,
) -> JointProfiles: ...
def detection_limits(bulk: Floats, workers: Workers) -> Floats: ...

class SampleFits:
    amounts: Floats
    effects: Floats
    converged: Flags
    sd: Floats
    misfit: Floats
    correlation: Floats
    information: Floats

def fit_samples(
    profiles: Floats,
    covariates: Floats,
    weight: Floats,
    variance: Floats,
    degrees_of_freedom: float,
    floor: float,
    least_sd: float,
    explained_prior: float,
    bulk: Floats,
    limits: Floats,
    unexplained: Floats,
    start: Floats,
    max_steps: int,
    tolerance: float,
    with_information: bool,
    workers: Workers,
) -> SampleFits: ...

class Excess:
    outlying: Floats
    genes: Integers
    gene_folds: Floats
    gene_shares: Floats
    ratios: Floats

def find_excess(
    profiles: Floats,
    covariates: Floats,
    amounts: Floats,
    effects: Floats,
    floors: Floats,
    folds: Floats,
    with_ratios: bool,
    bulk: Floats,
    n_listed: int,
    workers: Workers,
) -> Excess: ...

class GeneModel:
    def __init__(
        self,
        log_counts: Floats,
        amounts: Floats,
        design: Floats,
        sample_weights: Floats,
        levels: Floats,
        effects: Floats,
        variance: Floats,
        prior_levels: Floats,
        prior_covariance: Floats,
        sampling_variance: Floats,
        prior_variance: Floats,
        prior_df: float,
        dispersion: float,
        known_types: int,
        correlation: float,
    ) -> None: ...

class GeneEstimates:
    levels: Floats
    effects: Floats
    variance: Floats
    own_variance: Floats
    df: Floats
    shares: Floats
    level_variance: Floats
    data_share: Floats
    precision: Floats
    residuals: Floats
    weights: Floats
    gradient: Floats
    information: Floats

def fit_type_levels(
    model: GeneModel, steps: int, for_cohort: bool, workers: Workers
) -> GeneEstimates: ...

class Hypotheses:
    def __init__(
        self,
        sizes: Floats,
        size_spread: float,
        type_spreads: Floats,
        baseline: float | None,
        composition_error: Floats,
        factors: Floats,
        unknown_spread: float,
    ) -> None: ...

class Direction:
    mass: Floats
    sum: Floats
    squares: Floats
    beyond: Floats
    anywhere: Floats

class Changes:
    up: Direction
    down: Direction

def change_likelihoods(
    model: GeneModel, hypotheses: Hypotheses, workers: Workers
) -> NDArray[Any]: ...
def change_posteriors(
    model: GeneModel, hypotheses: Hypotheses, prior: Floats, threshold: float, workers: Workers
) -> Changes: ...
def sample_values(
    model: GeneModel, axes: Floats, variances: Floats, noise: float, workers: Workers
) -> NDArray[Any]: ...
