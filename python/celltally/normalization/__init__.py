"""CLTS applied to the cells themselves.

The values come back in memory, or are streamed to a file.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
