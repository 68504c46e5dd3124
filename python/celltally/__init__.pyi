from . import plotting as plotting
from ._utils import CelltallyWarning as CelltallyWarning
from ._utils import InputError as InputError
from .datasets import toy_spots as toy_spots
from .datasets import toy_study as toy_study
from .deconvolution import Signature as Signature
from .deconvolution import deconvolve as deconvolve
from .deconvolution import signature as signature
from .evaluation import Score as Score
from .evaluation import Simulation as Simulation
from .evaluation import Validation as Validation
from .evaluation import score as score
from .evaluation import simulate_bulk as simulate_bulk
from .evaluation import validate as validate
from .normalization import clts_factors as clts_factors
from .normalization import normalize as normalize
from .reference import Reference as Reference
from .report import write_report as write_report
from .results import Result as Result
from .spatial import add_fractions as add_fractions
from .spatial import deconvolve_spots as deconvolve_spots
from .stats import Association as Association
from .stats import associate as associate
from .stats import compare_normalizations as compare_normalizations
from .stats import differential_expression as differential_expression

__version__: str
