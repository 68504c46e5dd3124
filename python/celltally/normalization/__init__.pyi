from .normalized import clts_factors as clts_factors
from .normalized import normalize as normalize
