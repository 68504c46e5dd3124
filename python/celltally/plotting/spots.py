"""Maps of a tissue section."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import ListedColormap, to_rgba_array
from PIL import Image
from scipy.spatial import KDTree

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, check_choice
from celltally.results.estimates import tidy
from celltally.results.result import Result

from .parts.canvas import MOST_KEYED, Plot, add_key, finish, new_plot, panels, remark
from .parts.sources import Colors, Names, as_result, chosen, shares, type_colors
from .parts.text import inches, label, labels

_MOST_DOTS = 12_000  # more spots than a panel has pixels for are pooled in squares
_MOST_SQUARES = 300  # along the longer side


@dataclass(frozen=True)
class Section:
    """One section's fitted spots, with y growing downward as in its image."""

    name: str
    table: pd.DataFrame  # spots by types
    places: Floats
    dot_width: float
    png: bytes | None
    image_scale: float


def spot_fractions(
    result: Any, *, cell_types: Names = None, section: str | None = None, rna: bool = False
) -> Plot:
    """A map of each type's share, on the tissue image if there is one.

    Args:
        result: A Result of `deconvolve_spots`, or its folder.
        cell_types: The types to show. By default, all.
        section: The section to show. By default, the first.
        rna: Show shares of RNA, not of cells.
    """
    result = as_result(result)
    shown, axis = read_section(result, section, rna)
    table = shown.table[chosen(cell_types, shown.table.columns, "cell_types")]
    plot, all_axes = panels(list(table), "", "", height=1.75 * _aspect(shown) + 0.3)
    steps = np.linspace(0, 1, 256)
    # The tissue shows through where a type is scarce.
    scale = ListedColormap(colormaps["YlOrRd"](steps, alpha=np.minimum(0.25 + 3 * steps, 1)))
    for axes, (_, values) in zip(all_axes, table.items(), strict=True):
        highest = max(values.max(), 0.01)
        _draw(axes, shown, values.to_numpy()[:, None] / highest, lambda part: scale(part[:, 0]))
        remark(axes, f"up to {highest:.0%}")
    bar = plot.colorbar(
        ScalarMappable(cmap=scale),
        ax=all_axes,
        location="bottom",
        aspect=14,
        pad=0.02,
        shrink=1.5 / plot.get_figwidth(),
    )
    bar.set_ticks([0, 1], labels=["0", "highest"])
    bar.set_label(axis.removesuffix(" (%)") + _in_section(result, shown))
    bar.ax.spines[:].set_visible(False)
    x, y = np.repeat(shown.places, table.shape[1], axis=0).T
    return finish(plot, tidy(fraction=table).assign(x=x, y=y))


def spot_types(result: Any, *, section: str | None = None, colors: Colors = None) -> Plot:
    """A map of each spot's most abundant type, on the tissue image if there is one.

    Args:
        result: A Result of `deconvolve_spots`, or its folder.
        section: The section to show. By default, the first.
        colors: Colours for some or all of the types.
    """
    result = as_result(result)
    shown, _ = read_section(result, section)
    palette, leading = type_colors(shown.table, result.run, colors), shown.table.idxmax(axis=1)
    counts = leading.value_counts()
    keyed = [name for name in palette if name in counts.index[:MOST_KEYED]]
    plot = new_plot(4.2 + inches(labels(keyed)), max(3.6 * _aspect(shown), 0.2 * len(keyed)) + 0.4)
    axes, rgba = plot.add_subplot(), to_rgba_array(list(palette.values()))
    _draw(axes, shown, shown.table.to_numpy(), lambda part: rgba[part.argmax(axis=1)])
    axes.set_xlabel("Most abundant type" + _in_section(result, shown))
    add_key(plot, dict(zip(labels(keyed), map(palette.get, keyed), strict=True)))
    data = {"sample": leading.index, "cell_type": leading, "fraction": shown.table.max(axis=1)}
    x, y = shown.places.T
    return finish(plot, pd.DataFrame(data).assign(x=x, y=y), palette)


def mapped_sections(result: Result) -> list[str]:
    """The sections that have fitted spots with coordinates."""
    return list(result.samples["section"][_is_mapped(result)].unique())


def read_section(result: Result, name: str | None, rna: bool = False) -> tuple[Section, str]:
    """A section, by default the first, and what its shares are of."""
    if result.run.get("command") != "spots":
        raise InputError("this figure needs a result of celltally spots")
    if not (names := mapped_sections(result)):
        raise InputError("the spots came without coordinates, so there is no map to draw")
    check_choice("section", name := names[0] if name is None else str(name), names)
    kept = _is_mapped(result) & (result.samples["section"] == name).to_numpy()
    (table, axis), places = shares(result, rna), result.samples[["x", "y"]].to_numpy(float)[kept]
    about = result.tables["sections"].set_index("section").loc[name]
    image = result.images.get(about["image"]), about["image_scale"]
    return Section(name, table[kept], places, dot_width(places), *image), axis


def dot_width(places: Floats) -> float:
    """A little under the distance between spots, so that the tissue shows between them."""
    distances = KDTree(places, balanced_tree=False).query(places[:: 1 + len(places) // 1000], 2)[0]
    apart = distances[np.isfinite(distances) & (distances > 0)]
    return 0.8 * float(np.median(apart)) if len(apart) else 1.0


def _is_mapped(result: Result) -> Any:
    has_place = np.isfinite(result.samples[["x", "y"]].to_numpy(float)).all(axis=1)
    return has_place & (result.samples["status"] != "empty").to_numpy()


def _in_section(result: Result, section: Section) -> str:
    return f" in {label(section.name)}" if len(result.tables["sections"]) > 1 else ""


def _bounds(section: Section) -> tuple[Floats, Floats]:
    margin = section.dot_width + 0.03 * np.ptp(section.places, axis=0).max()
    return section.places.min(axis=0) - margin, section.places.max(axis=0) + margin


def _aspect(section: Section) -> float:
    width, height = np.diff(_bounds(section), axis=0)[0]
    return float(np.clip(height / width, 0.4, 1.6))


def _draw(axes: Axes, section: Section, values: Floats, color_of: Any) -> None:
    """Colour the spots by their rows of `values`. The tissue is grey, to leave colour to them."""
    low, high = _bounds(section)
    if section.png is not None:
        image = Image.open(io.BytesIO(section.png)).convert("L")
        right, bottom = np.array(image.size) / section.image_scale
        axes.imshow(
            np.asarray(image),
            "gray",
            vmin=0,
            vmax=255,
            extent=(0, right, bottom, 0),
            label="tissue",
        )
    if len(values) > _MOST_DOTS:
        # Squares as narrow as the spots would leave holes in a grid that is turned.
        side = max(2 * section.dot_width, (high - low).max() / _MOST_SQUARES)
        columns, rows = ((section.places - low) // side).astype(int).T
        pixels = np.zeros((rows.max() + 1, columns.max() + 1, 4))
        means = pd.DataFrame(values).groupby(rows * pixels.shape[1] + columns).mean()
        pixels.reshape(-1, 4)[means.index] = color_of(means.to_numpy())
        right, bottom = low + side * np.array(pixels.shape[1::-1])
        axes.imshow(pixels, extent=(low[0], right, bottom, low[1]), interpolation="nearest")
    else:
        size: Any = section.dot_width
        dots = EllipseCollection(size, size, [0], units="xy", offsets=section.places, linewidths=0)
        dots.set(offset_transform=axes.transData, facecolor=color_of(values), rasterized=True)
        axes.add_collection(dots)
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", xticks=[], yticks=[])
    axes.set_facecolor("white" if section.png is not None else "#e9ecef")
    axes.spines[:].set_visible(False)
