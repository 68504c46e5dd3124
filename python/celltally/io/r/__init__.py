"""Seurat, SingleCellExperiment and other R objects, live or in .rds files.

The R package's own code describes them, through reticulate or rpy2.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
