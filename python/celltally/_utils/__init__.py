"""What every layer may use: errors, options, decisions, limits, threads and progress.

Nothing here knows of cells or genes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
