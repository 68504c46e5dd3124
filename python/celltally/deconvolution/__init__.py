"""From a bulk cohort and a reference to a result.

`pipeline` reads, checks, matches and converts the bulk, then hands it to one of the `methods`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
