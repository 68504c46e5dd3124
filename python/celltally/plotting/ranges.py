"""Fractions with their intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from celltally._utils.errors import InputError
from celltally._utils.options import Samples, Types

from .parts import canvas
from .parts.canvas import Plot
from .parts.colors import INK
from .parts.sources import Colors, as_result, chosen, share_intervals, shares, type_colors
from .parts.text import SIZE, inches, label, labels

_MOST_NAMED, _MOST_PANELS = 30, 20  # samples, and types
_MOST_IN_PANEL, _MOST_IN_ROW = 50, 3  # intervals that can still be told apart

Percent = dict[str, pd.DataFrame]  # by type: samples by fraction, lower, upper, rank and drawn


def intervals(
    result: Any,
    *,
    samples: Samples | None = None,
    cell_types: Types | None = None,
    rna: bool = False,
    colors: Colors = None,
) -> Plot:
    """Fractions with their 90% intervals. A large cohort is ranked, and only some are drawn.

    Args:
        result: A Result or its folder.
        samples: The samples to show.
        cell_types: The types to show.
        rna: Show shares of RNA, not of cells.
        colors: Colours by type, in place of the palette's.
    """
    result = as_result(result)
    if (data := share_intervals(result, rna)) is None:
        raise InputError("this result has no such intervals; run deconvolve with `method` joint")
    types = chosen(cell_types, result.rna_fractions.columns, "cell_types")
    names = chosen(samples, result.samples.index, "samples")
    colors = type_colors(result.rna_fractions.columns, result.run, colors)
    data = data[data["sample"].isin(names) & data["cell_type"].isin(types)]
    if data["fraction"].isna().all():
        raise InputError("none of these samples has fractions; the column status says why")
    draw, most = _named_panels, _MOST_NAMED
    if len(names) == 1 or len(types) > _MOST_PANELS:
        draw, most = _rows, _MOST_IN_ROW
    elif len(names) > _MOST_NAMED:
        draw, most = _ranked_panels, _MOST_IN_PANEL
    ranks = data.groupby("cell_type")["fraction"].rank(method="first") - 1
    data = data.assign(rank=ranks, drawn=ranks.isin(_evenly(int(ranks.max()) + 1, most)))
    in_percent = data.assign(**100 * data[["fraction", "lower", "upper"]]).set_index("sample")
    percent = {name: part.reindex(names) for name, part in in_percent.groupby("cell_type")}
    title = f"{shares(result, rna)[1]}, with its 90% interval"
    return canvas.finish(draw({name: percent[name] for name in types}, colors, title), data, colors)


def _named_panels(percent: Percent, colors: dict[str, str], title: str) -> Plot:
    names = labels(next(iter(percent.values())).index, 28)
    height = 0.13 * len(names) + 0.65
    plot, panels = canvas.panels(list(percent), title, "", width=1.3, height=height)
    plot.set_figwidth(plot.get_figwidth() + inches(names))
    left = panels[0].get_position().x0
    for axes, (cell_type, part) in zip(panels, percent.items(), strict=True):
        _ranges(canvas.style(axes, "x"), np.arange(len(part)), part, colors[cell_type])
        canvas.name_rows(axes, names)
        axes.tick_params(axis="y", length=0, labelleft=axes.get_position().x0 == left)
        axes.set_xlim(0, min(axes.get_xlim()[1], 100))
    return plot


def _ranked_panels(percent: Percent, colors: dict[str, str], title: str) -> Plot:
    first = next(iter(percent.values()))
    count, drawn = first["fraction"].count(), first["drawn"].sum()
    caption = f"{count:,} samples, ranked"
    caption += f";\n{drawn} have their interval drawn" if drawn < count else ""
    plot, panels = canvas.panels(list(percent), title, caption, height=2.2)
    for axes, (cell_type, part) in zip(panels, percent.items(), strict=True):
        part, some = part.sort_values("rank"), _drawn(part)
        ends = some["rank"], some["lower"], some["upper"]
        canvas.style(axes, "x").hlines(*ends, color=colors[cell_type], lw=1.2)
        if drawn < count:
            axes.plot(part["fraction"], part["rank"], color=INK, lw=0.6)
        axes.plot(some["fraction"], some["rank"], "o", color=INK, ms=1.8, mew=0, **canvas.UNCLIPPED)
        axes.set(yticks=[], xlim=(0, min(axes.get_xlim()[1], 100)))
    return plot


def _rows(percent: Percent, colors: dict[str, str], title: str) -> Plot:
    types, first = labels(percent), next(iter(percent.values()))
    samples, drawn = first["fraction"].dropna().index, _drawn(first)
    plot = canvas.new_plot(4.6 + inches(types), (0.12 + 0.05 * len(drawn)) * len(types) + 0.9)
    axes = canvas.style(plot.add_subplot(), "x")
    offsets = 0.25 * (np.arange(len(drawn))[::-1] - (len(drawn) - 1) / 2)
    for place, (cell_type, part) in enumerate(percent.items()):
        _ranges(axes, place + offsets, _drawn(part), colors[cell_type])
    canvas.name_rows(axes, types)
    axes.set(xlabel=title, xlim=(0, min(axes.get_xlim()[1], 100)))
    heading = label(samples[0]) if len(samples) == 1 else f"{len(samples)} samples, ranked by row"
    if len(drawn) < len(samples):
        heading = f"The highest, middle and lowest of {len(samples):,} samples"
    axes.set_title(heading, size=SIZE, color=INK)
    return plot


def _drawn(part: pd.DataFrame) -> pd.DataFrame:
    return part[part["drawn"]].sort_values("rank")


def _evenly(count: int, most: int) -> Any:
    """Up to `most` of `count` ranks, at even steps from the first to the last."""
    steps = math.ceil((count - 1) / math.ceil(count / most))
    return np.linspace(0, count - 1, min(steps + 1, most)).round().astype(int)


def _ranges(axes: Axes, y: Any, part: pd.DataFrame, color: str) -> None:
    axes.hlines(y, part["lower"], part["upper"], color=color, lw=1.6, alpha=0.6)
    axes.plot(part["fraction"], y, "o", color=color, ms=4, mec=INK, mew=0.3, **canvas.UNCLIPPED)
