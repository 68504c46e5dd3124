"""Tests that build on fractions or on cells.

Fractions against the traits of a sample sheet, and genes between cell types.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
