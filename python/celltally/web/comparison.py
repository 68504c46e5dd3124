"""The fractions of the latest run, tested against a column of a sample sheet."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from natsort import natsorted

from celltally import plotting
from celltally._utils.errors import InputError
from celltally.results.estimates import read_by_sample
from celltally.results.result import Result
from celltally.results.sheet import without_blanks
from celltally.stats.association import Association, associate

from .job import in_page_words
from .outputs import Outputs
from .uploads import Uploads

_MOST_OFFERED = 20  # values of a column, as control groups
_PICTURE = "figure.png"
_PIXELS_PER_INCH = 120  # as in the report


def sheet_lists(outputs: Outputs, uploads: Uploads, options: dict[str, Any]) -> dict[str, Any]:
    """The sheet's columns, and the groups in the chosen one."""
    if (sheet := _sheet(uploads)) is None:
        return {}
    samples = Result.load(outputs.result).samples.index
    table = read_by_sample(sheet, samples, what="the sample sheet")
    lists = {"columns": list(dict.fromkeys(map(str, table.columns)))}
    if (trait := options.get("trait")) in table:
        groups = without_blanks(table[[trait]]).iloc[:, 0].dropna().unique()
        lists["control"] = natsorted(groups) if len(groups) <= _MOST_OFFERED else []
    return lists


def compare(outputs: Outputs, uploads: Uploads, options: dict[str, Any]) -> dict[str, Any]:
    """Save the tests with their figure, and return what the page shows of them."""
    outputs.clear_comparison()
    if (sheet := _sheet(uploads)) is None or "trait" not in options:
        raise InputError("choose the `sheet` and the `trait` first")
    result = Result.load(outputs.result)
    tested = associate(result, sheet, rna=result.cell_fractions is None, **options)
    tested = replace(tested, run=in_page_words(tested.run, uploads))
    figure = plotting.association(tested)
    tested.save(outputs.comparison, figures={_PICTURE: figure})
    return {
        "picture": {"name": _PICTURE, "width": round(_PIXELS_PER_INCH * figure.get_figwidth())},
        "figures": list(comparison_figures(outputs, result)),
        "notes": [*tested.run["warnings"], *tested.run["decisions"]],
    } | _shown(tested)


def comparison_figures(outputs: Outputs, result: Result) -> dict[str, Callable[[], Any]]:
    """What draws each figure of the saved comparison, if there is one."""
    if not outputs.comparison.exists():
        return {}
    tested = Association.load(outputs.comparison)
    figures = {"comparison": partial(plotting.association, tested)}
    if not tested.continuous:
        sheet = tested.data.groupby("sample")["value"].first().to_frame(tested.trait)
        by_group = partial(plotting.composition, result, sheet=sheet, group=tested.trait)
        figures["composition_by_group"] = by_group
    return dict(figures)


def _sheet(uploads: Uploads) -> Path | None:
    """The sheet that the fit was given serves, unless there is another."""
    return next(iter(uploads.of("sheet") or uploads.of("sample_sheet")), None)


def _shown(tested: Association) -> dict[str, Any]:
    """The table of effects as text, under a sentence that says what they are."""
    table = tested.table
    change, scale = ("log2 fold", 1) if tested.compositional else ("Change", 100)
    effect, lower, upper = (_text(scale * table[name]) for name in ("effect", "lower", "upper"))
    columns = {
        "Cell type": table["cell_type"],
        **({} if tested.continuous else {"Group": table["level"]}),
        change: effect,
        "95% interval": (lower + " to " + upper).where(table["lower"].notna(), "not tested"),
        "p": _p_text(table["p_value"]),
        "Adjusted p": _p_text(table["p_adjusted"]),
    }
    caption = repr(tested).splitlines()[0]
    rows = pd.DataFrame(columns).to_numpy().tolist()
    return {"caption": caption, "headings": list(columns), "rows": rows}


def _p_text(values: pd.Series) -> pd.Series:
    return _text(values).mask(values < 1e-16, "< 1e-16")


def _text(values: pd.Series) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else f"{value:.3g}")
