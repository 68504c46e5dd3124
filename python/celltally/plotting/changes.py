"""Changes of expression within cell types."""

from typing import Annotated, Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError, listing
from celltally._utils.options import Types
from celltally.results.result import Result
from celltally.type_expression.constants import CALL_RATE
from celltally.type_expression.outcome import Expression

from .parts import canvas
from .parts.canvas import Plot
from .parts.colors import INK, MUTED, UNEXPLAINED
from .parts.sources import Colors, as_result, chosen, load, type_colors
from .parts.text import inches, label, labels

Level = Annotated[str, "GROUP"]
_LEAST_RATE = 1e-6  # smaller rates say no more, and would flatten the rest


def volcano(
    expression: Any,
    *,
    level: Level | None = None,
    cell_types: Types | None = None,
    colors: Colors = None,
) -> Plot:
    """For each type, every gene's change against the evidence for it.

    Args:
        expression: What `expression` returned with a sample sheet, or its folder.
        level: The group to compare with the control. By default the first.
        cell_types: The types to show.
        colors: Colours by type, in place of the palette's.
    """
    result = expression.as_result() if isinstance(expression, Expression) else as_result(expression)
    table, axis = _one_comparison(result, level)
    palette = type_colors(result.rna_fractions.columns, result.run, colors)
    types = chosen(cell_types, palette, "cell_types")
    data = table[table["cell_type"].isin(types) & table["p_adjusted"].notna()]
    data = data.assign(
        evidence=-np.log10(data["p_adjusted"].clip(lower=_LEAST_RATE)),
        called=data["p_adjusted"] < CALL_RATE,
    )
    plot, panels = canvas.panels(types, axis, "\N{MINUS SIGN}log10 adjusted p", height=1.8)
    reach = 1.08 * max(data["log2_fold_change"].abs().max(), 1e-3) if len(data) else 1
    for name, axes in zip(types, panels, strict=True):
        own = data[data["cell_type"] == name]
        called = own[own["called"]]
        # Thousands of genes lie on one another near the origin, and one mark shows as much.
        places = (own["log2_fold_change"] / reach).round(2), own["evidence"].round(2)
        rest = own[~own["called"] & ~pd.concat(places, axis=1).duplicated()]
        for rows, color in ((rest, UNEXPLAINED), (called, palette[name])):
            x, y = rows["log2_fold_change"], rows["evidence"]
            canvas.points(axes, x, y, color, s=5, alpha=0.75, linewidths=0)
        axes.axhline(-np.log10(CALL_RATE), color=MUTED, lw=0.5, linestyle="--")
        axes.set(xlim=(-reach, reach), ylim=(-0.2, 0.3 - np.log10(_LEAST_RATE)))
        up = (called["log2_fold_change"] > 0).sum()
        canvas.remark(axes, f"{len(called) - up:,} down, {up:,} up")
    return canvas.finish(plot, data, {name: palette[name] for name in types})


def gene_by_type(
    expression: Any,
    *,
    gene: Annotated[str, "GENE"],
    level: Level | None = None,
    colors: Colors = None,
) -> Plot:
    """One gene's mean in each type and, if it was tested, its change, with 95% intervals.

    Args:
        expression: What `expression` returned, or its folder.
        gene: The gene, as the bulk names it.
        level: The group to compare with the control. By default the first.
        colors: Colours by type, in place of the palette's.
    """
    found, gene = load(expression, Expression), str(gene)
    means = found.means[found.means["gene"] == gene]
    if means.empty:
        raise InputError(
            f"`gene` {gene!r} is not in the bulk or has too few counts; the genes have names such "
            f"as {listing(found.means['gene'].unique(), 3)}"
        )
    palette = type_colors(found.result.rna_fractions.columns, found.run, colors)
    palette = {name: palette.get(name, UNEXPLAINED) for name in means["cell_type"]}
    parts = [means.assign(measure="Mean per million", estimate=means["mean"])]
    if found.differential is not None or level is not None:
        table, axis = _one_comparison(found.as_result(), level)
        table = table[(table["gene"] == gene) & table["p_adjusted"].notna()]
        parts.append(
            table.assign(measure=axis, estimate=table["log2_fold_change"], unknowable=False)
        )
    titles = [parts[0]["measure"].iloc[0], *([axis] if len(parts) > 1 else [])]

    shown, rows = labels(palette), {name: row for row, name in enumerate(palette)}
    plot = canvas.new_plot(inches(shown) + 0.4 + 2.5 * len(parts), 1 + 0.22 * len(rows))
    panels = plot.subplots(1, len(parts), sharey=True, squeeze=False)[0]
    for axes, part, title in zip(panels, parts, titles, strict=True):
        canvas.style(axes, "x").set_xlabel(title)
        for row in part.itertuples():
            y, color = rows[row.cell_type], palette[row.cell_type]
            axes.plot([row.lower, row.upper], [y, y], color=color, lw=1.5)
            axes.plot(
                row.estimate, y, "o", ms=5, mec=color, mfc="white" if row.unknowable else color
            )
    panels[0].set_xscale("log")
    panels[0].xaxis.set(major_formatter="{x:g}", minor_formatter="")
    for axes in panels[1:]:
        axes.axvline(0, color=INK, lw=0.6)
    canvas.name_rows(panels[0], shown)
    hollow = "; hollow marks cannot be known from the bulk" if means["unknowable"].any() else ""
    plot.suptitle(label(gene) + hollow)
    columns = ["gene", "cell_type", "measure", "estimate", "lower", "upper", "unknowable"]
    data = pd.concat([part[columns] for part in parts if len(part)])
    return canvas.finish(plot, data, palette)


def _one_comparison(result: Result, level: str | None) -> tuple[pd.DataFrame, str]:
    """Its rows of the table of changes, and the title of their axis."""
    if (table := result.tables.get("differential")) is None:
        raise InputError("nothing was tested; run `expression` with `sheet` and `trait`")
    facts = result.run["expression"]
    if "level" not in table:
        if level is not None:
            raise InputError("the trait is a number, so it has no `level`")
        return table, f"log₂ fold change per unit of {label(facts['settings']['trait'], 20)}"
    level = chosen(level, table["level"].unique(), "level")[0]
    title = f"log₂ fold change, {label(level, 14)} / {label(facts['control'], 14)}"
    return table[table["level"] == level], title
