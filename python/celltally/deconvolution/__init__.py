"""From a bulk cohort and a reference to a result.

`preparation` reads, checks, matches and converts the bulk, and one of the `methods` fits it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
