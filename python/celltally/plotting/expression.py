"""Differential expression under the two normalizations."""

import os
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from celltally._utils.errors import InputError, listing
from celltally.io.tables.side_tables import numeric, read_table

from .parts import canvas
from .parts.canvas import Plot
from .parts.colors import ALERT, BLUE, INK, MUTED

_FOLDS = ["log2_fold_cp10k", "log2_fold_clts"]
_NEEDED = [*_FOLDS, "call_cp10k", "call_clts", "flipped"]
KINDS = {"same call": "#aab4be", "called by one": BLUE, "sign changes": ALERT}


def fold_changes(table: Any) -> Plot:
    """Each gene's fold change under CLTS against that under CP10K, marking sign changes.

    Args:
        table: What `differential_expression` returns, as a DataFrame or a file.
    """
    if isinstance(table, str | os.PathLike):
        table = read_table(table, what="the fold changes").rename_axis("gene").reset_index()
    if not isinstance(table, pd.DataFrame) or not set(_NEEDED) <= set(table):
        raise InputError(f"the table of fold changes needs the columns {listing(_NEEDED)}")
    folds = numeric(table[_FOLDS], what="the fold changes").set_axis(table.index)
    flipped = table["flipped"].astype(str).str.lower() == "true"
    one, changed = list(KINDS)[1:]
    kind = np.select(
        [flipped, table["call_cp10k"] != table["call_clts"]], [changed, one], "same call"
    )
    data = table.assign(**folds, kind=kind)[folds.notna().all(axis=1)]
    places, is_infinite = _on_the_page(data[_FOLDS]), np.isinf(data[_FOLDS]).any(axis=1)

    plot = canvas.new_plot(4.4, 4.2)
    axes, key = canvas.style(plot.add_subplot()), {}
    for name, color in KINDS.items():
        own = data["kind"] == name
        size = np.clip(200 / (len(data) + 1) ** 0.5, 3, 14) * (2 if name == changed else 1)
        x, y = places[own & ~is_infinite].to_numpy().T
        canvas.points(axes, x, y, color, s=size, alpha=0.7)
        x, y = places[own & is_infinite].to_numpy().T
        axes.plot(x, y, "^", color=color, ms=4, zorder=3)
        key[f"{name} ({own.sum():,})"] = Line2D([], [], color=color, marker="o", ms=4, ls="")
    axes.axhline(0, color=MUTED, lw=0.5)
    axes.axvline(0, color=MUTED, lw=0.5)
    axes.axline((0, 0), slope=1, color=INK, lw=0.6, linestyle="--", zorder=4)
    axes.set(xlabel="log₂ fold change under CP10K", ylabel="log₂ fold change under CLTS")
    if count := is_infinite.sum():
        canvas.remark(axes, f"triangles at the ends: {count:,} genes with an infinite fold change")
    canvas.add_key(plot, key, "outside upper center")
    return canvas.finish(plot, data)


def _on_the_page(folds: pd.DataFrame) -> pd.DataFrame:
    """A gene that one side lacks has an infinite fold change, and lies just beyond all others."""
    reach = 1.1 * np.abs(folds.to_numpy()).max(initial=1, where=np.isfinite(folds.to_numpy()))
    return folds.clip(-reach, reach)
