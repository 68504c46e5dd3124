"""How well the samples fit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .parts import canvas
from .parts.canvas import LINE, Plot
from .parts.colors import ALERT, BLUE, INK
from .parts.sources import as_result
from .parts.text import SIZE, inches, labels

# Column of the sample table: the title of its axis, its factor, and the axis's least reach, so
# that small values look small.
MEASURES = {
    "misfit": ("Residual error (lower is better)", 1, 1.5),
    "unexplained": ("Unexplained RNA (%)", 100, 25),
    "r_squared": ("R² (higher is better)", 1, 1),
}
_MOST_NAMED = 40


def diagnostics(result: Any) -> Plot:
    """The method's measures of fit, for each sample or as histograms. Flagged samples stand out.

    Args:
        result: A Result or its folder.
    """
    table = as_result(result).samples
    measures = fit_measures(table)
    data = table[["status", *measures]].rename_axis("sample").reset_index()
    if not measures:
        return canvas.finish(_status_counts(table["status"]), data)

    names = labels(table.index, 28) if len(table) <= _MOST_NAMED else []
    flagged = (table["status"] != "ok").to_numpy()
    height = 0.14 * len(names) + 0.75 if names else 2.0
    plot = canvas.new_plot(2.7 * len(measures) + inches(names) + 0.3, height + LINE)
    panels = plot.subplots(1, len(measures), squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        title, factor, reach = MEASURES[measure]
        values = factor * table[measure].to_numpy(float)
        if names:
            _per_sample(axes, values, flagged)
        else:
            _histogram(axes, values, flagged, reach)
        axes.set(xlabel=title, xlim=(min(axes.dataLim.x0, 0), max(1.03 * axes.dataLim.x1, reach)))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if names:
            canvas.name_rows(axes, names)
            axes.tick_params(axis="y", length=0, labelleft=axes is panels[0])
    if flagged.any():
        key = {f"ok ({(~flagged).sum():,})": BLUE, f"flagged ({flagged.sum():,})": ALERT}
        canvas.add_key(plot, key, "outside upper center")
    return canvas.finish(plot, data)


def fit_measures(samples: pd.DataFrame) -> list[str]:
    """The measures of fit that the method reported."""
    return [name for name in MEASURES if name in samples and samples[name].notna().any()]


def _per_sample(axes: Axes, values: Any, flagged: Any) -> Any:
    return canvas.style(axes, "x").barh(
        range(len(values)), values, 0.6, color=np.where(flagged, ALERT, BLUE)
    )


def _histogram(axes: Axes, values: Any, flagged: Any, reach: float) -> None:
    known = np.isfinite(values)
    span = min(values[known].min(), 0), max(values[known].max(), reach)
    parts = [values[known & ~flagged], values[known & flagged]]
    canvas.style(axes, "y").hist(parts, 60, range=span, stacked=True, color=[BLUE, ALERT])
    # Among thousands, a few flagged samples make no bar that can be seen.
    marks = parts[1] if len(parts[1]) < len(values) / 20 else []
    on_axis: dict[str, Any] = {
        "transform": axes.get_xaxis_transform(),
        "zorder": 3,
    } | canvas.UNCLIPPED
    axes.plot(marks, np.zeros(len(marks)), "^", color=ALERT, markersize=4, **on_axis)
    axes.set_ylabel("Samples")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))


def _status_counts(status: pd.Series) -> Plot:
    counts = status.value_counts()
    names = labels(counts.index)
    plot = canvas.new_plot(3.2 + inches(names), 0.25 * len(names) + 0.6)
    axes = plot.add_subplot()
    bars = _per_sample(axes, counts, counts.index != "ok")
    axes.bar_label(bars, fmt="{:,.0f}", padding=2, size=SIZE - 1, color=INK)
    canvas.name_rows(axes, names)
    axes.set(xlabel="Samples", xlim=(0, 1.15 * counts.max()))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    return plot
