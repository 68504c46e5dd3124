"""Estimates beside known compositions."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from celltally._utils.errors import InputError
from celltally._utils.options import Table, Types
from celltally.evaluation.scoring import Score, score
from celltally.evaluation.validation import Validation
from celltally.results.result import Result

from .parts import canvas
from .parts.canvas import Plot
from .parts.colors import MUTED
from .parts.heatmaps import heatmap
from .parts.sources import Colors, as_result, chosen, load, type_colors
from .parts.text import inches, key_labels


def against_truth(
    source: Any,
    *,
    truth: Table = None,
    method: str | None = None,
    cell_types: Types | None = None,
    rna: bool = False,
    colors: Colors = None,
) -> Plot:
    """Estimate against truth, with a panel for each type. One sample's types share one panel.

    Args:
        source: A Score or a Validation, or a Result with `truth`; or the folder of one.
        truth: The known shares, as a table of samples by types.
        method: Which of a validation's methods to show. By default the first.
        cell_types: The types to show.
        rna: `truth` holds shares of RNA, not of cells.
        colors: Colours by type, in place of the palette's.
    """
    if truth is None:
        scored = _scored(source)
        run = scored.run
    else:
        result = as_result(source)
        scored = score(result, truth, rna=rna)
        run = result.run | {"cell_types": result.rna_fractions.columns}
    pairs, errors = (_of_method(table, method) for table in (scored.pairs, scored.types))
    colors = type_colors(errors["cell_type"], run, colors)
    types = chosen(cell_types, errors["cell_type"], "cell_types")
    pairs = pairs[pairs["cell_type"].isin(types)]
    x, y = "True share (%)", "Estimated share (%)"
    if "method" in pairs:
        y = f"Share estimated by {pairs['method'].iloc[0]} (%)"
    alone = pairs["sample"].nunique() == 1 and len(types) <= canvas.MOST_KEYED
    titles = [pairs["sample"].iloc[0]] if alone else types
    plot, panels = canvas.panels(titles, x, y, height=1.9)
    key = {}
    for number, name in enumerate(types):
        axes, part = panels[0 if alone else number], pairs[pairs["cell_type"] == name]
        dots = 100 * part["truth"], 100 * part["estimate"]
        key[name] = canvas.points(axes, *dots, colors[name], **canvas.UNCLIPPED)
        if not alone:
            canvas.remark(axes, _errors(errors.set_index("cell_type").loc[name]))
    for axes in panels:
        top = 1.06 * max(axes.dataLim.x1, axes.dataLim.y1, 1)
        axes.plot([0, top], [0, top], color=MUTED, lw=0.7, linestyle="--")
        axes.set(xlim=(0, top), ylim=(0, top))
    if alone:
        plot.set_size_inches(3.9 + inches(key_labels(key)), 3.2)
        canvas.add_key(plot, dict(zip(key_labels(key), key.values(), strict=True)))
    return canvas.finish(plot, pairs, colors)


def _scored(source: Any) -> Score | Validation:
    is_folder = isinstance(source, str | os.PathLike)
    if isinstance(source, Result) or (is_folder and Path(source, "rna_fractions.tsv").exists()):
        raise InputError("a result does not know the true shares; give them as `truth`")
    if isinstance(source, Validation) or (is_folder and Path(source, "confusion.tsv").exists()):
        return load(source, Validation)
    return load(source, Score)


def _of_method(table: pd.DataFrame, method: str | None) -> pd.DataFrame:
    if "method" not in table:
        if method is not None:
            raise InputError("`method` picks one of a validation's methods; leave it out here")
        return table
    return table[table["method"] == chosen(method, table["method"].unique(), "method")[0]]


def _errors(errors: pd.Series) -> str:
    if pd.isna(errors["rmse"]):
        return "not tested"
    agreement = f", r = {errors['r']:.2f}" if pd.notna(errors["r"]) else ""
    return f"error {100 * errors['rmse']:.1f} points{agreement}"


def confusion(validation: Any, *, method: str | None = None) -> Plot:
    """How a pure sample of each type is read. Colour off the diagonal marks confused types.

    Args:
        validation: A Validation or its folder.
        method: Which of its methods to show. By default the first.
    """
    data = _of_method(load(validation, Validation).confusion, method)
    if data.empty:
        raise InputError("this validation could test no pure sample, so it has no confusion")
    types = data["read_as"].unique()
    table = data.pivot(index="cell_type", columns="read_as", values="share")
    plot, axes = heatmap(
        100 * table.reindex(types, columns=types), "% of cells", (0, 100), "{:.0f}"
    )
    axes.set(xlabel=f"is read by {data['method'].iloc[0]} as", ylabel="A pure sample of")
    return canvas.finish(plot, data)
