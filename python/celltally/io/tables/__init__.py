"""Text tables, workbooks and GTF files, as people really save them.

Small tables are read whole, and matrices a block of rows at a time.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
