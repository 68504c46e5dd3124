"""Any single-cell source in, labelled cells out."""

import os
from pathlib import Path
from typing import Any

from ..cells import Cells
from .annotated import open_anndata
from .labels import label_cells
from .raw_counts import find_counts


def open_cells(
    source: Any,
    *,
    cell_type: str | None = None,
    sample: str | None = None,
    cell_labels: Any = None,
    layer: str | None = None,
) -> Cells:
    """Open labelled cells for reading in blocks."""
    if isinstance(source, Cells):
        return source
    if isinstance(source, str | os.PathLike):
        from .stores import open_store

        dataset = open_store(Path(source))
    else:
        dataset = open_anndata(source)
    types, samples = label_cells(dataset, cell_type, sample, cell_labels)
    counts = find_counts(dataset, layer)
    return Cells(dataset.name, counts.genes, types, samples, counts.matrix.blocks, counts.kind)
