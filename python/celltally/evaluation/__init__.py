"""How right an estimate is, or can be.

Mixtures of known composition, validation of a reference, and scores against the truth.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
