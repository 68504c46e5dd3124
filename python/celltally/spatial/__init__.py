"""Cell types in spatial spots.

A count model of its own, on the same reference, gene matching and result as bulk.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
