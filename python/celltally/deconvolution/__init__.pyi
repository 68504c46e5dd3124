from .pipeline import deconvolve as deconvolve
from .signatures import Signature as Signature
from .signatures import signature as signature
