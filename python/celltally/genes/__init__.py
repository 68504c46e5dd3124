"""Gene names, lengths and orthologs.

It finds one table's genes in another, with the help of the bundled tables.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
