"""Cell type fractions in bulk RNA-seq, from a labelled single-cell reference.

The public names are in __init__.pyi. Each loads at its first use, so that start-up is quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
