"""Files and folders that appear whole or not at all.

Output is drafted beside its place, and moved there when it is complete.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
