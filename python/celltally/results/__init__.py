"""What a run leaves behind: its tables, and the record of what it did.

Also the tables that users bring about the same samples, such as the sample sheet.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
