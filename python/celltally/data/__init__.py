"""Plain containers for bulk samples, cells and their moments.

Readers fill them and methods use them; they open no file themselves.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
