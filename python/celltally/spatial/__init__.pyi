from .annotation import add_fractions as add_fractions
from .pipeline import deconvolve_spots as deconvolve_spots
