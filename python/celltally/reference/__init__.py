"""The reference: labelled single cells, read once and summarized as moments.

Also the passes over the cells that simulation and rank tests need.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
