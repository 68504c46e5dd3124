"""What R needs to draw a figure with ggplot2: its data, and what the Matplotlib figure says.

Titles, statistics and fitted lines are read from that figure, so that both languages show the same.
"""

import math
import shutil
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from celltally.io.output.atomic import replacing_file
from celltally.plotting import plot
from celltally.plotting.expression import KINDS
from celltally.plotting.fits import MEASURES
from celltally.plotting.parts.canvas import Plot
from celltally.plotting.spots import dot_width
from celltally.type_expression.constants import CALL_RATE

# R's usual PDF device has only Latin-1.
_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-", "\N{SUBSCRIPT TWO}": "2", "…": "...", "\\": None})


def prepare(name: str, source: Any, **options: Any) -> dict[str, Any]:
    """A figure's data, colours, size and text, with the further tables that it needs."""
    figure = plot(name, source, **options)
    first, (width, height) = figure.axes[0], figure.get_size_inches()
    panels = {str(axes.get_label()): axes for axes in figure.axes if axes.get_label()}
    grid = first.get_gridspec()
    return {
        "data": figure.data,
        "colors": figure.colors,
        "width": width,
        "height": height,
        "columns": grid.ncols if grid else 1,
        "x": (figure.get_supxlabel() or first.get_xlabel()).translate(_PLAIN) or None,
        "y": (figure.get_supylabel() or first.get_ylabel()).translate(_PLAIN) or None,
        "remarks": {panel: text for panel, axes in panels.items() if (text := _remark(axes))},
    } | _further(name, figure, panels)


def _remark(axes: Axes) -> str:
    texts = (text.get_text() for text in axes.texts if isinstance(text, Annotation))
    return "\n".join(texts).translate(_PLAIN)


def _further(name: str, figure: Plot, panels: dict[str, Axes]) -> dict[str, Any]:
    match name:
        case "association" | "by_trait" if figure.data["value"].dtype.kind == "f":
            bands = [band for panel in panels.items() for band in _bands(panel)]
            return {
                "fit": pd.concat(map(_fitted_line, panels.items()), ignore_index=True),
                "band": pd.concat(bands, ignore_index=True) if bands else None,
            }
        case "composition":
            title = next(filter(None, (axes.get_ylabel() for axes in _with_children(figure))))
            return {"share": title.partition(":")[0]}
        case "spot_fractions" | "spot_types":
            return _section(figure)
        case "volcano":
            return {"line": -math.log10(CALL_RATE)}
        case "gene_by_type":
            change = figure.axes[-1].get_xlabel().translate(_PLAIN)
            return {"title": figure.get_suptitle().translate(_PLAIN), "change": change}
        case "diagnostics":
            return {"measures": _measures(figure.data)}
        case "clts_correlation":
            return {"limits": figure.axes[0].images[0].get_clim()}
        case "fold_changes":
            return {"kinds": KINDS}
    return {}


def _section(figure: Plot) -> dict[str, Any]:
    """The limits of a map, the width of its dots, and the grey tissue under them."""
    axes: Any = figure.axes[0]
    parts = {
        "box": [*axes.get_xlim(), *axes.get_ylim()],
        "dot": dot_width(figure.data[["x", "y"]].drop_duplicates().to_numpy()),
        "share": figure.axes[-1].get_xlabel().translate(_PLAIN),
    }
    for image in (image for image in axes.images if image.get_label() == "tissue"):
        parts |= {"tissue": image.get_array().data / 255, "tissue_box": image.get_extent()}
    return parts


def _with_children(figure: Plot) -> list[Any]:
    return [figure.axes[0], *figure.axes[0].child_axes]


def _fitted_line(panel: tuple[str, Axes]) -> pd.DataFrame:
    cell_type, axes = panel
    line = pd.DataFrame(axes.lines[0].get_xydata(), columns=["value", "adjusted"]).dropna()
    return line.assign(adjusted=line["adjusted"] / 100, cell_type=cell_type)


def _bands(panel: tuple[str, Axes]) -> Iterator[pd.DataFrame]:
    """The panel's confidence band, if it has one, at even steps of the trait."""
    cell_type, axes = panel
    for band in (shape for shape in axes.collections if shape.get_label() == "_band"):
        for path in band.get_paths():
            outline = pd.DataFrame(path.vertices, columns=["value", "share"])
            bounds = outline.groupby("value")["share"].agg(lower="min", upper="max") / 100
            yield bounds.reset_index().assign(cell_type=cell_type)


def _measures(data: pd.DataFrame) -> pd.DataFrame | None:
    """One row for each sample and measure of fit, in the unit of its title."""
    parts = [
        data[["sample", "status"]].assign(measure=title, value=factor * data[column], reach=reach)
        for column, (title, factor, reach) in MEASURES.items()
        if column in data
    ]
    return pd.concat(parts, ignore_index=True) if parts else None


def put_in_place(finished: str, path: str) -> None:
    """Copy a file that R has drawn to `path`, whole or not at all."""
    with replacing_file(path) as draft:
        shutil.copyfile(finished, draft)
