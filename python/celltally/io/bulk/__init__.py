"""Bulk expression from the files of RNA-seq pipelines and from objects.

What comes out is checked, linear and non-negative.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
