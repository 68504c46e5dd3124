"""Fractions beside a sample sheet's groups or traits, with the tests that `associate` makes."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from numpy.polynomial import Polynomial

from celltally._utils.arrays import Floats
from celltally._utils.errors import InputError
from celltally._utils.options import Column, Columns, Table, Types, as_names
from celltally.stats.association import Association, associate

from .parts import canvas
from .parts.canvas import Plot
from .parts.colors import INK, MUTED
from .parts.sources import Colors, as_result, load, shares, type_colors
from .parts.text import label, labels

_MOST_EFFECTS = 3  # lines above a panel
_STEPS = 100  # along a fitted line


def by_group(
    result: Any,
    *,
    sheet: Table,
    group: Column,
    covariates: Columns | None = None,
    categorical: Columns | None = None,
    control: str | None = None,
    subject: Column | None = None,
    missing: Annotated[Iterable[str], "VALUE"] = (),
    cell_types: Types | None = None,
    rna: bool = False,
    compositional: bool = False,
    colors: Colors = None,
) -> Plot:
    """A box plot for each type, with each group's difference from the control.

    Args:
        result: A Result or its folder.
        sheet: A sample sheet, as a DataFrame or a file.
        group: The column of `sheet` that holds the groups.
        covariates: Columns to adjust for.
        categorical: Covariates whose numbers are names of groups.
        control: The group that the others are compared with.
        subject: The column that tells which samples come from one person or animal.
        missing: The sheet's own codes for a missing value.
        cell_types: The types to show and test.
        rna: Use shares of RNA, not of cells.
        compositional: Test log ratios. The figure still shows shares.
        colors: Colours by type, in place of the palette's.
    """
    groups = [group, *as_names(categorical)]
    options: dict[str, Any] = {
        "trait": group,
        "covariates": covariates,
        "categorical": groups,
        "control": control,
    }
    options |= {"subject": subject, "missing": missing, "compositional": compositional}
    try:
        return _test_and_draw(result, sheet, rna, colors, cell_types=cell_types, **options)
    except InputError as fault:
        raise InputError(str(fault).replace("`trait`", "`group`")) from None


def by_trait(
    result: Any,
    *,
    sheet: Table,
    trait: Column,
    covariates: Columns | None = None,
    categorical: Columns | None = None,
    subject: Column | None = None,
    missing: Annotated[Iterable[str], "VALUE"] = (),
    cell_types: Types | None = None,
    rna: bool = False,
    compositional: bool = False,
    colors: Colors = None,
) -> Plot:
    """A scatter plot for each type, with the fitted line, its 95% band and its slope.

    Args:
        result: A Result or its folder.
        sheet: A sample sheet, as a DataFrame or a file.
        trait: The column of `sheet` that holds the trait.
        covariates: Columns to adjust for.
        categorical: Covariates whose numbers are names of groups.
        subject: The column that tells which samples come from one person or animal.
        missing: The sheet's own codes for a missing value.
        cell_types: The types to show and test.
        rna: Use shares of RNA, not of cells.
        compositional: Test log ratios. The figure still shows shares.
        colors: Colours by type, in place of the palette's.
    """
    options: dict[str, Any] = {"trait": trait, "covariates": covariates, "categorical": categorical}
    options |= {"subject": subject, "missing": missing, "compositional": compositional}
    return _test_and_draw(result, sheet, rna, colors, cell_types=cell_types, **options)


def _test_and_draw(result: Any, sheet: Any, rna: bool, colors: Colors, **options: Any) -> Plot:
    result = as_result(result)
    tested = associate(result, sheet, rna=rna or result.cell_fractions is None, **options)
    table, title = shares(result, rna)
    return _draw(tested, title, type_colors(table.columns, result.run, colors))


def association(association: Any, *, colors: Colors = None) -> Plot:
    """What `by_group` or `by_trait` draws, for tests that are already made.

    Args:
        association: An Association or its folder.
        colors: Colours by type, in place of the palette's.
    """
    tested = load(association, Association)
    title = f"Share of {'RNA' if tested.run['settings'].get('rna') else 'cells'} (%)"
    names = tested.table["cell_type"]
    sums = names[names.isin(list(tested.run["settings"].get("sums") or ()))]
    own = type_colors(names.drop(sums.index), tested.run, colors)
    return _draw(tested, title, dict.fromkeys(sums, MUTED) | own)


def _draw(tested: Association, title: str, colors: dict[str, str]) -> Plot:
    types, x = list(tested.table["cell_type"].unique()), label(tested.trait)
    if tested.covariates:
        title = title.replace("Share", "Adjusted share")
        x += f"\nshares adjusted for {label(', '.join(tested.covariates), 50, 2)}"
    if not tested.data["adjusted"].between(0, 1).all():
        x += "\ntriangles: adjusted to below 0% or above 100%"
    if tested.continuous:
        plot, panels = canvas.panels(types, x, title, height=2.0)
    else:
        levels = [tested.tests["control"].iloc[0], *tested.tests["level"].unique()]
        if len(levels) > canvas.MOST_GROUPS:
            raise InputError(f"{tested.trait!r} has {len(levels):,} groups, too many to draw")
        width = max(1.75, 0.5 + 0.25 * len(levels))
        room = (width - 0.45) / len(levels)
        names = canvas.column_names(levels, room)
        height = 1.7 + 0.1 * min(len(levels), 4) + canvas.column_names_height(names, room)
        plot, panels = canvas.panels(types, x, title, width=width, height=height)
    for axes, name in zip(panels, types, strict=True):
        data, tests = (part[part["cell_type"] == name] for part in (tested.data, tested.tests))
        if tested.continuous:
            _line(axes, data, colors[name])
        else:
            _boxes(axes, data, levels, colors[name])
            canvas.name_columns(axes, names, room)
        axes.set_ylim(*np.clip(axes.get_ylim(), 0, 100))
        canvas.remark(axes, _effects(tests, tested))
    curve = tested.data.filter(["fitted", "lower", "upper"]).clip(0, 1)
    return canvas.finish(plot, tested.data.assign(**curve), colors)


def _line(axes: Axes, data: pd.DataFrame, color: str) -> None:
    """The model's line and its 95% band, cut where they leave the range of a share."""
    x, y = data["value"].to_numpy(float), 100 * data["adjusted"].to_numpy()
    _samples(axes, x, y, color)
    steps = np.linspace(x.min(), x.max(), _STEPS)
    # The line is fitted to shares, also when the test was of log ratios.
    line = Polynomial.fit(x, 100 * data.get("fitted", data["adjusted"]), 1)(steps)
    axes.plot(steps, np.where(np.abs(line - 50) <= 50, line, np.nan), color=INK, lw=1, zorder=4)
    if "upper" in data:  # version 0.1.0 saved no band
        # The square of a linear model's half-width is a parabola in the trait.
        squares = (100 * (data["upper"] - data["fitted"])) ** 2
        parabola = Polynomial.fit(x, squares, min(len(np.unique(x)) - 1, 2))
        reach = np.sqrt(parabola(steps).clip(0))
        band = np.clip([line - reach, line + reach], 0, 100)
        axes.fill_between(steps, *band, color=INK, alpha=0.18, lw=0, zorder=3.5, label="_band")


def _boxes(axes: Axes, data: pd.DataFrame, levels: list[str], color: str) -> None:
    x, y = pd.Index(levels).get_indexer(data["value"]), 100 * data["adjusted"].to_numpy()
    # Not Axes.boxplot, which makes Matplotlib choose a backend for the whole process.
    stats = pd.DataFrame(boxplot_stats([y[x == at].clip(0, 100) for at in range(len(levels))]))
    at, line = stats.index, partial(axes.vlines, color=INK, lw=0.6, zorder=4)
    line(at, stats["whislo"], stats["q1"])
    line(at, stats["q3"], stats["whishi"])
    axes.bar(at, stats["iqr"], 0.6, stats["q1"], fill=False, ec=INK, lw=0.6, zorder=4)
    axes.hlines(stats["med"], at - 0.3, at + 0.3, color=INK, lw=1.3, zorder=4)
    axes.use_sticky_edges = False
    axes.set_xlim(-0.5, len(levels) - 0.5)
    _samples(axes, x + np.random.default_rng(0).uniform(-0.22, 0.22, len(x)), y, color)


def _samples(axes: Axes, x: Floats, y: Floats, color: str) -> None:
    """Adjusting for covariates can take a share out of range. It is then drawn at the edge."""
    inside = (y >= 0) & (y <= 100)
    canvas.points(axes, x[inside], y[inside], color, **canvas.UNCLIPPED)
    for beyond, marker in ((y < 0, "v"), (y > 100, "^")):
        if beyond.any():
            at_edge = x[beyond], y[beyond].clip(0, 100)
            canvas.points(axes, *at_edge, color, marker=marker, s=12, **canvas.UNCLIPPED)


def _effects(tests: pd.DataFrame, tested: Association) -> str:
    """In percentage points or log2 fold, with the 95% interval."""
    p_name = "adj. p" if len(tested.table) > 1 else "p"
    unit, scale = ("log2 fold", 1) if tested.compositional else ("points", 100)
    tests = tests.assign(**scale * tests[["effect", "lower", "upper"]])
    if tests["p_adjusted"].isna().all():
        return "not tested"
    if len(tests) > _MOST_EFFECTS:
        return f"least {p_name} {_p_text(tests['p_adjusted'].min())}"
    if len(tests) > 1:
        rows = zip(labels(tests["level"], 10), tests["effect"], tests["p_adjusted"], strict=True)
        mark = " log2" if tested.compositional else ""
        return "\n".join(f"{name} {_signed(by)}{mark}, adj. p {_p_text(p)}" for name, by, p in rows)
    test = tests.iloc[0]
    effect = f"{_signed(test['effect'])} ({_signed(test['lower'])} to {_signed(test['upper'])})"
    what = f"{unit} per unit" if tested.continuous else unit
    return f"{effect}\n{what}, {p_name} {_p_text(test['p_adjusted'])}"


def _signed(size: float) -> str:
    return f"{float(f'{size:.2g}'):+g}".replace("-", "\N{MINUS SIGN}")


def _p_text(p: float) -> str:
    return "< 1e-16" if p < 1e-16 else f"= {p:.2g}"
