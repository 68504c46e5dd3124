"""A labelled matrix in colour."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from .canvas import (
    LINE,
    MOST_NAMES,
    Plot,
    column_names_height,
    name_columns,
    name_rows,
    new_plot,
    style,
)
from .colors import FAINT, INK
from .text import SIZE, inches, labels

_MOST_NUMBERED = 14  # rows or columns whose cells still have room for their values


def heatmap(
    table: pd.DataFrame, key: str, limits: tuple[float, float], number_format: str | None = None
) -> tuple[Plot, Axes]:
    """Missing values are grey. Too many rows or columns go unnamed."""
    numbered = number_format is not None and max(table.shape) <= _MOST_NUMBERED
    cell = 0.36 if numbered else float(np.clip(4 / max(table.shape), 0.125, 0.3))
    rows, columns = (labels(names) if len(names) <= MOST_NAMES else [] for names in table.axes)
    height, width = (np.clip(cell * count, 1.1, cell * MOST_NAMES) for count in table.shape)
    room = width / table.shape[1]
    plot = new_plot(
        width + inches(rows) + 1.2, height + column_names_height(columns, room) + 3 * LINE
    )
    axes = style(plot.add_subplot())
    colors = colormaps["Blues"].with_extremes(bad="#b8b2aa")  # unlike any pale blue
    image = axes.imshow(table, cmap=colors, clim=limits, aspect="auto", interpolation="nearest")
    name_rows(axes, rows) if rows else axes.set_yticks([])
    name_columns(axes, columns, room)
    axes.spines[:].set(visible=True, color=FAINT)
    axes.tick_params(length=0, pad=3)

    bar = plot.colorbar(
        image, label=key, shrink=min(1, 1.6 / height), aspect=14, pad=0.12 / width, anchor=(0, 1)
    )
    bar.ax.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(table.to_numpy() if numbered else []):
        if number_format and np.isfinite(value):
            ink = "white" if np.interp(value, limits, (0, 1)) > 0.6 else INK
            text = number_format.format(value)
            axes.text(column, row, text, ha="center", va="center", size=SIZE - 1.5, color=ink)
    return plot, axes
