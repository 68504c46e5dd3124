"""Fractions with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from celltally._utils.errors import InputError
from celltally._utils.options import Samples, Types

from . import canvas
from .canvas import MANY_MARKS, Plot
from .colors import INK
from .sources import Colors, as_result, chosen, type_colors
from .text import SIZE, inches, label, labels


def intervals(
    result: Any,
    *,
    samples: Samples | None = None,
    cell_types: Types | None = None,
    colors: Colors = None,
) -> Plot:
    """Fractions with their 90% intervals. In a large cohort, a band runs along the ranked samples.

    Args:
        result: A Result or its folder.
        samples: The samples to show.
        cell_types: The types to show.
        colors: Colours by type, in place of the palette's.
    """
    result = as_result(result)
    if result.intervals is None:
        raise InputError("this result has no intervals; they come with `method` joint")
    types = chosen(cell_types, result.rna_fractions.columns, "cell_types")
    names = chosen(samples, result.samples.index, "samples")
    colors = type_colors(result.rna_fractions.columns, result.run, colors)
    data = result.intervals
    data = data[data["sample"].isin(names) & data["cell_type"].isin(types)]
    percent = {
        name: 100 * part.set_index("sample")[["fraction", "lower", "upper"]].reindex(names)
        for name, part in data.groupby("cell_type")
    }
    draw = _interval_panels if 1 < len(names) <= 30 and len(types) <= 20 else _interval_rows
    plot = draw({name: percent[name] for name in types}, colors)
    return canvas.finish(plot, data, colors)


_INTERVAL_AXIS = "Share of cells (%), with its 90% interval"


def _interval_panels(percent: dict[str, pd.DataFrame], colors: dict[str, str]) -> Plot:
    names = labels(next(iter(percent.values())).index, 28)
    height = 0.13 * len(names) + 0.65
    plot, panels = canvas.panels(list(percent), _INTERVAL_AXIS, "", width=1.3, height=height)
    plot.set_figwidth(plot.get_figwidth() + inches(names))
    left = panels[0].get_position().x0
    for axes, (cell_type, part) in zip(panels, percent.items(), strict=True):
        _ranges(canvas.style(axes, "x"), np.arange(len(part)), part, colors[cell_type])
        canvas.name_rows(axes, names)
        axes.tick_params(axis="y", length=0, labelleft=axes.get_position().x0 == left)
        axes.set_xlim(left=0)
    return plot


def _interval_rows(percent: dict[str, pd.DataFrame], colors: dict[str, str]) -> Plot:
    types, samples = labels(percent), next(iter(percent.values())).index
    row = 0.17 if len(samples) == 1 else float(np.clip(5 / len(types), 0.17, 0.6))
    plot = canvas.new_plot(4.6 + inches(types), row * len(types) + 0.9)
    axes = canvas.style(plot.add_subplot(), "x")
    for place, (cell_type, part) in enumerate(percent.items()):
        part, color = part.dropna().sort_values("fraction"), colors[cell_type]
        if len(part) == 1:
            _ranges(axes, [place], part, color)
            continue
        y = place + np.linspace(0.4, -0.4, len(part))
        step = -(-len(part) // 200) or 1  # a row is not as many dots high
        part = part.assign(y=y).groupby(np.arange(len(y)) // step).mean()
        band = part["y"], part["lower"], part["upper"]
        dense = len(part) * len(types) > MANY_MARKS
        axes.fill_betweenx(*band, color=color, alpha=0.35, lw=0, rasterized=dense)
        axes.plot(part["fraction"], part["y"], color=color, lw=1.2)
    canvas.name_rows(axes, types)
    axes.set(xlabel=_INTERVAL_AXIS, xlim=(0, None))
    title = (
        label(samples[0]) if len(samples) == 1 else f"{len(samples):,} samples, ranked in each row"
    )
    axes.set_title(title, size=SIZE, color=INK)
    return plot


def _ranges(axes: Axes, y: Any, part: pd.DataFrame, color: str) -> None:
    axes.hlines(y, part["lower"], part["upper"], color=color, lw=1.6, alpha=0.6)
    axes.plot(part["fraction"], y, "o", color=color, ms=4, mec=INK, mew=0.3, **canvas.UNCLIPPED)
