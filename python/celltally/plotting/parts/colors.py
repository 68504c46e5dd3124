"""One colour for each cell type, distinct also to readers with red-green colour blindness."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib.colors import is_color_like, to_hex, to_rgb
from natsort import natsorted

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, listing

INK, MUTED, FAINT = "#1f2933", "#616e7c", "#d9dee3"
UNEXPLAINED = "#9aa3ac"  # darker than FAINT, which stands for pooled types
BLUE, ALERT = "#0072b2", "#d55e00"
# Okabe and Ito's colours, with the yellow last and a little darker, for white paper.
_FIRST = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ALERT, "#ecd92e")
# Linear RGB as seen with three kinds of cone, without the long-wave one, and without the middle.
_EYES = np.array(
    [
        np.eye(3),
        [[0.1124, 0.8876, 0], [0.1124, 0.8876, 0], [0.0040, -0.0040, 1]],
        [[0.2928, 0.7072, 0], [0.2928, 0.7072, 0], [-0.0223, 0.0223, 1]],
    ]
)
_RGB_TO_XYZ = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
_XYZ_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]])


def palette(cell_types: Iterable[Any], colors: Mapping[str, Any] | None = None) -> dict[str, str]:
    """The colour of each type, as every figure draws it.

    Args:
        cell_types: All the types of a reference, in any order.
        colors: Colours to use instead, for some types or all.
    """
    names = natsorted(sorted(set(map(str, cell_types))))
    return with_colors(dict(zip(names, _sequence(len(names)), strict=False)), colors)


def with_colors(usual: dict[str, str], colors: Mapping[str, Any] | None) -> dict[str, str]:
    """The usual colours, with the user's in their place."""
    given = dict({} if colors is None else colors)
    if wrong := [color for color in given.values() if not is_color_like(color)]:
        raise InputError(f"`colors` holds {listing(wrong)}; write a colour as in '#0072b2'")
    return {name: to_hex(given.get(name, color)) for name, color in usual.items()}


@cache
def _sequence(count: int) -> list[str]:
    """Each further colour is the one farthest from all before it, in the eyes that see least."""
    levels = np.linspace(0.08, 0.92, 12)
    grid = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    seen = _as_seen(grid)
    lightness, chroma = seen[0, :, 0], np.hypot(seen[0, :, 1], seen[0, :, 2])
    printable = (lightness > 25) & (lightness < 82) & (chroma > 18) & (chroma < 65)
    grid, seen = grid[printable], seen[:, printable]
    chosen, nearest = list(_FIRST), np.full(len(grid), np.inf)
    for number in range(count):
        if number == len(chosen):
            chosen.append(to_hex(grid[nearest.argmax()]))
        apart = np.linalg.norm(seen - _as_seen(np.array([to_rgb(chosen[number])])), axis=2)
        nearest = np.minimum(nearest, apart.min(axis=0))
    return chosen


def _as_seen(rgb: Floats) -> Floats:
    """Eyes by colours by CIELAB coordinates."""
    linear = np.clip(rgb**2.2 @ _EYES.swapaxes(1, 2), 0, 1)
    return np.cbrt(linear @ _RGB_TO_XYZ.T) @ _XYZ_TO_LAB.T - [16, 0, 0]
