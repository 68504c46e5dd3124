"""Labelled single cells from files and objects.

What comes out is read in blocks, and never made dense.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
