"""Expression within each cell type, from bulk samples and their fractions.

One model per gene gives each type's mean, values per sample, and a test against a trait.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
