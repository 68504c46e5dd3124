"""The figure that every function returns, and the parts that they share."""

import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError
from celltally.io.output.atomic import replacing_file

from .colors import FAINT, INK, MUTED
from .text import SIZE, fonts, inches, labels, longest_word

FORMATS = ("png", "pdf", "svg", "tiff", "tif", "jpg", "jpeg")
MOST_NAMES = 64  # along one axis
MOST_GROUPS = 20
MOST_KEYED = 20  # types in a legend
KEY_MARGIN = 0.35  # inches beside a legend's label, for its mark and the gaps
LINE = 0.15  # inches for a line of text
MANY_MARKS = 3000  # beyond this they are stored as a picture, which keeps a PDF or SVG small
UNCLIPPED: dict[str, Any] = {"clip_on": False, "in_layout": False}  # for marks on an axis
# Text stays text, which journals ask for. Matplotlib takes these from its settings alone.
_WRITING: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "celltally"}


def format_of(path: PathLike) -> str:
    """The format that a figure's file name asks for."""
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot tell the format of {path}; end it in .png, .pdf or .svg")
    return suffix


class Plot(Figure):
    """A Matplotlib figure that holds what it shows. Pyplot does not know of it."""

    data: pd.DataFrame  # tidy, with shares on the scale of 0 to 1
    colors: dict[str, str]  # of the cell types

    def save(self, path: PathLike, *, dpi: float = 300) -> None:
        """Write the figure, whole or not at all.

        Args:
            path: A file whose suffix names the format: .png, .pdf, .svg, .tiff or .jpg.
            dpi: Dots per inch, from 30 to 1200.
        """
        suffix = format_of(path)
        if not 30 <= dpi <= 1200:
            raise InputError(f"`dpi` must be from 30 to 1200, not {dpi}")
        with replacing_file(path) as draft:
            draft.write_bytes(self.to_bytes(suffix, dpi))

    def to_bytes(self, suffix: str, dpi: float) -> bytes:
        stream = io.BytesIO()
        with rc_context(_WRITING):
            self.savefig(stream, format=suffix, dpi=dpi, facecolor="white")
        return stream.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.to_bytes("png", 220), {"width": round(110 * self.get_figwidth())}


def new_plot(width: float, height: float) -> Plot:
    return Plot(figsize=(width, height), layout="constrained", facecolor="white")


def finish(plot: Plot, data: pd.DataFrame, colors: dict[str, str] | None = None) -> Plot:
    """Give all text one font and size, whatever Matplotlib's settings say."""
    for axes in plot.axes:
        axes.tick_params(labelsize=SIZE - 1, labelcolor=INK, labelfontfamily=fonts())
    titles = [part for axes in plot.axes for part in (axes.xaxis.label, axes.yaxis.label)]
    others = [part for axes in plot.axes for part in (axes.title, *axes.texts)]
    keys = [part for legend in plot.legends for part in legend.findobj(Text)]
    for text in (*titles, *others, *keys, *plot.texts):
        text.set(fontfamily=fonts(), usetex=False)
    for text in (*titles, *plot.texts):
        text.set(fontsize=SIZE, color=INK)
    plot.data, plot.colors = data.reset_index(drop=True), colors or {}
    return plot


def style(axes: Axes, grid: Any = None) -> Axes:
    axes.set_facecolor("white")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(visible=True, color=MUTED, linewidth=0.6)
    axes.tick_params(color=MUTED, width=0.6, length=2.5, pad=2)
    axes.grid(False)
    if grid:
        axes.grid(axis=grid, color=FAINT, linewidth=0.4)
        axes.set_axisbelow(True)
    return axes


def panels(
    names: Sequence[str], x: str, y: str, *, width: float = 1.75, height: float = 1.6
) -> tuple[Plot, list[Axes]]:
    """A titled panel for each name, in even rows, with one label for each axis."""
    most = max(int(7.2 // width), math.ceil(math.sqrt(len(names) * 0.7 * height / width)))
    rows = math.ceil(len(names) / most)
    columns = math.ceil(len(names) / rows)
    if len(names) == 1:
        width, height = max(width, 3.0), height + 0.9
    titles = labels(names, int(13 * width), lines=3)
    height += LINE * max(title.count("\n") for title in titles)
    plot = new_plot(columns * width + 0.3, rows * height + 0.3 + LINE * x.count("\n"))
    grid = plot.add_gridspec(rows, columns)
    made = [style(plot.add_subplot(grid[number])) for number in range(len(names))]
    for axes, name, title in zip(made, names, titles, strict=True):
        axes.set_label(name)
        axes.set_title(title, fontsize=SIZE, color=INK, y=1, pad=4)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    if len(names) == 1:
        made[0].set(xlabel=x, ylabel=y)
    else:
        plot.supxlabel(x)
        plot.supylabel(y)
    return plot, made


def column_names(names: list[str], room: float) -> list[str]:
    """Labels for the x axis, wrapped between words if that lets each stand upright and whole."""
    for width in range(18, max(map(longest_word, names)) - 1, -1):
        shown = labels(names, max(width, 1), lines=2)
        if inches(shown) <= room and not any("…" in text for text in shown):
            return shown
    return labels(names, 18, lines=2)


def name_columns(axes: Axes, shown: list[str], room: float, at: Any = None) -> None:
    """Label the x axis: upright where each name has `room` inches, else turned."""
    turn = 90 if inches(shown) > room else 0
    axes.set_xticks(range(len(shown)) if at is None else at, shown, rotation=turn)


def column_names_height(shown: list[str], room: float) -> float:
    return width if (width := inches(shown)) > room else LINE


def name_rows(axes: Axes, shown: list[str]) -> None:
    axes.set_yticks(range(len(shown)), shown)
    axes.set_ylim(len(shown) - 0.5, -0.5)


def add_key(plot: Plot, entries: dict[str, Any], place: Any = "outside right upper") -> None:
    """A legend of labels, each with a colour or an artist. The figure grows as tall as it needs.

    Above or below the panels, it wraps into even rows that fit the figure's width.
    """
    marks = [Patch(color=mark) if isinstance(mark, str) else mark for mark in entries.values()]
    width, height = plot.get_size_inches()
    if place.startswith(("outside right", "outside left")):
        columns = 1
        plot.set_figheight(max(height, _key_height(entries) + 2 * LINE))
    else:
        fitting = max(int(width / (inches(entries) + KEY_MARGIN)), 1)
        rows = math.ceil(len(marks) / fitting)
        columns = math.ceil(len(marks) / rows)
        plot.set_figheight(height + _key_height(entries) * (rows - 1) / len(marks))
    legend = plot.legend(
        marks,
        ["key"] * len(marks),  # Matplotlib would drop a label that starts with an underscore
        loc=place,
        ncols=columns,
        frameon=False,
        fontsize=SIZE,
        labelcolor=INK,
        handlelength=1,
        handletextpad=0.5,
        columnspacing=1.5,
    )
    for text, shown in zip(legend.get_texts(), entries, strict=True):
        text.set_text(shown)


def _key_height(shown: Iterable[str]) -> float:
    return sum(0.18 + 0.13 * text.count("\n") for text in shown)


def points(axes: Axes, x: Any, y: Any, color: Any, **more: Any) -> Any:
    """A scatter whose marks shrink and fade as they multiply."""
    count = max(len(x), 1)
    size, alpha = np.clip(110 / count**0.5, 2, 18), np.clip(14 / count**0.5, 0.25, 0.9)
    marks: dict[str, Any] = {"s": size, "alpha": alpha, "linewidths": 0.25 * (count < 100)}
    # Matplotlib holds a picture of the whole figure for each panel that it rasterizes.
    dense = count > MANY_MARKS / 4 and len(axes.figure.axes) <= 9
    return axes.scatter(x, y, **marks | more, fc=color, ec=INK, rasterized=dense, zorder=3)


def remark(axes: Axes, text: str) -> None:
    """Put a panel's statistics between its title and its marks."""
    axes.annotate(
        text,
        (0.5, 1),
        (0, 3),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="center",
        va="bottom",
        fontsize=SIZE - 1.5,
        color=MUTED,
    )
    lines = text.count("\n") + 1
    axes.set_title(axes.get_title(), fontsize=SIZE, color=INK, y=1, pad=7 + 8 * lines)
