"""The web page: a thin front on the Python API, for people who do not program.

It is served on this machine alone, and reads only what was uploaded.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
