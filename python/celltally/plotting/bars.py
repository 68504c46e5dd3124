"""A cohort's composition, as bars."""

from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError, check_choice
from celltally._utils.options import Column, Table, Types
from celltally.results.estimates import read_by_sample, tidy
from celltally.results.result import Result
from celltally.results.sheet import declared_levels, without_blanks
from celltally.results.sheet_values import ordered_levels

from .parts import canvas
from .parts.canvas import LINE, MOST_NAMES, Plot
from .parts.colors import FAINT, INK, MUTED, UNEXPLAINED
from .parts.sources import Colors, as_result, chosen, has_notable_unexplained, shares, type_colors
from .parts.text import SIZE, inches, key_labels, label, labels, longest_word

View = Literal["auto", "show", "hide"]

_MOST_STACKED = 16  # with more types, colour alone no longer tells them apart
_MOST_BARS = 600  # across a page


def composition(
    result: Any,
    *,
    sheet: Table = None,
    group: Column | None = None,
    cell_types: Types | None = None,
    rna: bool = False,
    unexplained: View = "auto",
    colors: Colors = None,
) -> Plot:
    """Stacked bars, one for each sample. With many types, each type gets a named row of its own.

    Args:
        result: A Result or its folder.
        sheet: A sample sheet, as a DataFrame or a file.
        group: The column of `sheet` by which to set the samples apart.
        cell_types: The types to show. The others are pooled in pale grey.
        rna: Show shares of RNA, not of cells.
        unexplained: Show shares of all RNA, with the part that no type explains in grey, or hide
            that part. By default it is shown if it reaches a tenth in some sample.
        colors: Colours by type, in place of the palette's.
    """
    result = as_result(result)
    table, rest_of_rna, title = _view(result, rna, unexplained)
    if table.isna().all(axis=None):
        raise InputError("no sample of this result has fractions; the column status says why")
    colors = type_colors(table.columns, result.run, colors)
    shown = table[chosen(cell_types, table.columns, "cell_types")]
    sorted_by = shown.mean().idxmax()
    if len(rest := table.columns.difference(shown.columns)):
        pooled = f"{len(rest)} other types" if len(rest) > 1 else rest[0]
        shown = shown.assign(**{pooled: table[rest].sum(axis=1, min_count=1)})
        colors[pooled] = FAINT
    stacked = shown.shape[1] <= _MOST_STACKED
    if rest_of_rna is not None:
        sorted_by = "unexplained RNA" if "unexplained" in table else "unexplained"
        shown = pd.concat([rest_of_rna.rename(sorted_by), shown], axis=1)
        colors[sorted_by] = UNEXPLAINED
    if len(shown) > MOST_NAMES:  # unnamed samples may as well be in an order that shows a trend
        shown = shown.sort_values(sorted_by, ascending=False, kind="stable")
    groups = _groups(shown.index, sheet, group)
    shown = shown.loc[groups.index]
    data = tidy(fraction=shown)
    if group is not None:
        data["group"] = np.repeat(groups.to_numpy(), shown.shape[1])
    plot = _draw_composition(100 * shown, groups, colors, title, sorted_by, stacked)
    return canvas.finish(plot, data, colors)


def _view(result: Result, rna: bool, view: View) -> tuple[pd.DataFrame, pd.Series | None, str]:
    """The types' shares, the unexplained share if that is to be shown, and their axis's title."""
    check_choice("unexplained", view, get_args(View))
    notable = has_notable_unexplained(result)
    if view == "hide" or (view == "auto" and not notable):
        table, title = shares(result, rna)
        return table, None, f"{title}\namong the reference's types" if notable else title
    if (total := result.total_rna_fractions) is None:
        raise InputError("this result has no shares of all RNA to show; run deconvolve again")
    return total.iloc[:, :-1], total.iloc[:, -1], "Share of all RNA (%)"


def _groups(samples: pd.Index, sheet: Any, group: str | None) -> pd.Series:
    """Each sample's group, with the samples in the order of their groups."""
    if (sheet is None) != (group is None):
        raise InputError("`sheet` and `group` go together; give both or neither")
    if group is None:
        return pd.Series("", samples)
    table = read_by_sample(sheet, samples, what="the sample sheet")
    [column] = chosen(str(group), table.columns, "group")
    groups = without_blanks(table[[column]])[column]
    if not 0 < groups.nunique() <= canvas.MOST_GROUPS:
        raise InputError(
            f"{group!r} has {groups.nunique():,} values; pick a `group` with 1 to "
            f"{canvas.MOST_GROUPS}"
        )
    declared = declared_levels(sheet, table.columns).get(column, [])
    levels = ordered_levels(groups.dropna(), declared, None)
    in_order = groups.astype(pd.CategoricalDtype(levels)).sort_values(kind="stable")
    return in_order.astype(object).fillna("no group")


def _draw_composition(
    percent: pd.DataFrame,
    groups: pd.Series,
    colors: dict[str, str],
    title: str,
    sorted_by: str,
    stacked: bool,
) -> Plot:
    names, caption = [], ""
    if len(percent) <= MOST_NAMES:
        names = labels(percent.index, 28)
    else:
        percent, groups, caption = _condensed(percent, groups, sorted_by)
    count, types = len(percent), (key_labels if stacked else labels)(percent.columns)
    width = float(np.clip(0.3 * count, 0.9, max(5.2, 0.115 * len(names)))) if names else 5.2
    height = 2.4 if stacked else 0.19 * len(types)
    below = canvas.column_names_height(names, width / count)
    headings, turn = _headings(width * groups.value_counts(sort=False) / count)
    above = inches(headings.values()) if turn else LINE
    plot = canvas.new_plot(width + inches(types) + 1.05, height + below + above + 2 * LINE)
    axes = canvas.style(plot.add_subplot())

    values = percent.fillna(0).to_numpy()
    floors = _stack(axes, values, title) if stacked else _spread(axes, values, types, title)
    if stacked and not names:  # layers that lie over each other leave no seams
        floors, values = np.zeros(values.shape), floors + values
    places = np.arange(count) + pd.factorize(groups)[0] * max(0.5, count / 80)
    centred: dict[str, Any] = {
        "transform": axes.get_xaxis_transform(),
        "ha": "center",
        "color": INK,
    }
    for name, members in groups.groupby(groups, sort=False).indices.items():
        for column, cell_type in enumerate(percent.columns):
            bars = places[members], floors[members, column], values[members, column]
            _bars(axes, *bars, colors[cell_type], apart=bool(names))
        if name:
            heading = places[members].mean(), 1.01, headings[name]
            axes.text(*heading, rotation=turn, size=SIZE, va="bottom", **centred)
    for x in places[percent.isna().all(axis=1)]:
        axes.text(x, 0.5, "no estimate", rotation=90, size=SIZE - 1, va="center", **centred)

    axes.set(xlim=(-0.6, places[-1] + 0.6), xlabel=caption)
    axes.tick_params(axis="x", length=0)
    canvas.name_columns(axes, names, width / count, places[: len(names)])
    if stacked:
        canvas.add_key(plot, dict(zip(types, map(colors.get, percent.columns), strict=True)))
    return plot


def _headings(rooms: pd.Series) -> tuple[dict[str, str], int]:
    """The groups' names and their angle: upright only if each fits its inches in whole words."""
    upright = {
        name: label(name, max(int(15 * room), longest_word(name), 1), 3)
        for name, room in rooms.items()
    }
    if all(
        inches([text]) <= rooms[name] + 0.1 and "…" not in text for name, text in upright.items()
    ):
        return upright, 0
    return dict(zip(rooms.index, labels(rooms.index, 20, lines=2), strict=True)), 90


def _condensed(
    percent: pd.DataFrame, groups: pd.Series, sorted_by: str
) -> tuple[pd.DataFrame, pd.Series, str]:
    """No more bars than a page can show, and a caption that says how they were made."""
    fitted = percent.dropna()
    groups, step = groups[fitted.index], -(-len(fitted) // _MOST_BARS)
    caption = f"{len(fitted):,} samples, sorted by {label(sorted_by, 28)}"
    caption += f"; a bar is the mean of {step}" if step > 1 else ""
    if blank := len(percent) - len(fitted):
        caption += f"\n{blank:,} more had no estimate"
    bars = [groups.to_numpy(), groups.groupby(groups).cumcount().to_numpy() // step]
    means = fitted.groupby(bars, sort=False).mean()
    return means, pd.Series(means.index.get_level_values(0)), caption


def _stack(axes: Axes, values: Floats, title: str) -> Floats:
    """The first type lies on top, as in the legend."""
    axes.set(ylim=(0, 100), ylabel=title)
    return values.sum(axis=1, keepdims=True) - values.cumsum(axis=1)


def _spread(axes: Axes, values: Floats, types: list[str], title: str) -> Floats:
    """Rows on one scale, each as tall as its tallest bar, but with room for its name."""
    tallest = values.max(axis=0)
    heights = np.maximum(tallest, 1.1 * tallest.mean() + 1e-3) + 0.15 * tallest.mean()
    floors = heights.sum() - heights.cumsum()
    axes.set_yticks(floors, types, va="bottom")
    axes.set_ylim(0, heights.sum())
    axes.grid(axis="y", color=FAINT, linewidth=0.4)
    axes.set_axisbelow(True)
    scale = axes.secondary_yaxis("right")
    scale.set_yticks(floors + heights.min() / 3, [f"{top:.1f}" for top in tallest])
    scale.tick_params(length=0, labelsize=SIZE - 1, labelcolor=MUTED)
    scale.set_ylabel(f"{title}: the row's highest", size=SIZE, color=INK)
    scale.spines["right"].set_visible(False)
    return np.broadcast_to(floors, values.shape)


def _bars(axes: Axes, x: Floats, floor: Floats, height: Floats, color: str, apart: bool) -> None:
    """A type's bars as one shape, since hundreds of rectangles draw slowly and leave seams."""
    half, between = (0.42, np.nan) if apart else (0.5, 1)
    outline = np.add.outer(x, [-half, half, half]).ravel()
    lower, upper = (np.outer(edge, [1, 1, between]).ravel() for edge in (floor, floor + height))
    axes.fill_between(outline, lower, upper, color=color, lw=0, rasterized=not apart)
