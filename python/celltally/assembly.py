"""From one source of cells, or several, to their moments."""

from typing import Any

from .accumulation import accumulate
from .io.cells import open_cells
from .moments import Moments


def summarize(
    sources: Any,
    *,
    cell_type: str | None = None,
    sample: str | None = None,
    cell_labels: Any = None,
    layer: str | None = None,
    client: Any = None,
) -> Moments:
    """The moments of the cells."""
    return accumulate(
        open_cells(
            sources, cell_type=cell_type, sample=sample, cell_labels=cell_labels, layer=layer
        )
    )
