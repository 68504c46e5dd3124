"""One self-contained page about a result.

`write_report` saves it, with its figures, warnings and a methods paragraph.
"""

import base64
import re
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError
from celltally.io.output.atomic import refuse_to_overwrite, replacing_file
from celltally.plotting.parts.sources import as_result, share_intervals, shares
from celltally.results.result import Result
from celltally.type_expression.outcome import Expression

from .cautions import confused_pairs, flagged_samples, standing_cautions
from .expression import describe_expression, expression_figures, expression_section
from .figures import report_figures
from .methods import describe_methods
from .spots import describe_spot_methods, drawn_sections, spot_figures
from .tables import sample_rows, sum_rows, type_rows
from .unexplained import all_rna, foreign_genes, unexplained_samples

_MOST_ROWS, _MOST_CELLS = 100, 2000  # of a table; the files beside the report hold the rest


def write_report(result: Any, path: PathLike) -> None:
    """Write the result, the decisions, the warnings and a methods paragraph as one HTML file.

    Args:
        result: A Result or an Expression, or its folder.
        path: The file to write, ending in .html.
    """
    if PurePath(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page; end {path} in .html")
    refuse_to_overwrite(path, [result])
    page = render(result.as_result() if isinstance(result, Expression) else as_result(result))
    with replacing_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def render(result: Result) -> str:
    """The report's HTML. It has no script, and fetches nothing."""
    table, axis = shares(result)
    run = _without_folders(result.run)
    is_spatial = run.get("command") == "spots"
    methods, citations = (describe_spot_methods if is_spatial else describe_methods)(run, result)
    drawings, suffix = (spot_figures, "jpeg") if is_spatial else (report_figures, "svg")
    drawn = drawings(result) | expression_figures(result)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the letters
        figures = {name: _embedded(draw(), suffix) for name, draw in drawn.items()}
    listed = table.index[: max(min(_MOST_ROWS, _MOST_CELLS // table.shape[1]), 1)]
    return (
        templates()
        .get_template("spots.html" if is_spatial else "report.html")
        .render(
            run=run,
            noun="spot" if is_spatial else "sample",
            mapped=drawn_sections(result) if is_spatial else [],
            what="cells" if "cells" in axis else "RNA",
            types=type_rows(result),
            samples=sample_rows(result, listed),
            all_rna=all_rna(result, listed),
            sums=sum_rows(result, listed),
            count=len(table),
            fitted=len(table.dropna()),
            has_intervals=share_intervals(result) is not None,
            figures=figures,
            flagged=flagged_samples(result),
            confused=confused_pairs(result),
            unexplained=unexplained_samples(result),
            foreign_genes=foreign_genes(result),
            cautions=standing_cautions(result),
            methods=methods + describe_expression(result),
            expression=expression_section(result),
            citations=citations,
        )
    )


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "number": _number, "message": _message}
    environment.globals["style"] = Markup(stylesheet())
    return environment


def stylesheet() -> str:
    return files(__name__).joinpath("style.css").read_text(encoding="utf-8")


def _without_folders(run: dict[str, Any]) -> dict[str, Any]:
    """A report gets passed on, so it names the input files but not where their owner keeps them."""
    parts = ("spots" if "spots" in run["inputs"] else "bulk", "reference")
    sources = ", ".join(run["inputs"][part]["source"] for part in parts)
    paths = [PurePath(text) for text in [*sources.split(", "), *map(str, run["settings"].values())]]
    absolute = [path for path in paths if path.is_absolute() and path.parent.name]
    folders = {str(folder) for path in absolute[:50] for folder in path.parents if folder.name}
    if not folders:
        return run
    longest_first = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return rewritten(run, partial(re.compile(rf"(?:{longest_first})[/\\]").sub, ""))


def rewritten(record: Any, rewrite: Callable[[str], str]) -> Any:
    """A run's record with every text in it rewritten."""
    if isinstance(record, dict):
        return {key: rewritten(item, rewrite) for key, item in record.items()}
    if isinstance(record, list):
        return [rewritten(item, rewrite) for item in record]
    return rewrite(record) if isinstance(record, str) else record


def _embedded(figure: Any, suffix: str) -> Any:
    image = base64.b64encode(figure.to_bytes(suffix, 200)).decode()
    width, height = np.round(120 * figure.get_size_inches()).astype(int)
    kind = "svg+xml" if suffix == "svg" else suffix
    return {"source": f"data:image/{kind};base64,{image}", "width": width, "height": height}


def _percent(share: float) -> str:
    return "\N{EN DASH}" if pd.isna(share) else f"{100 * share:.1f}"


def _number(value: float | None) -> str:
    if value is None or pd.isna(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _message(text: str) -> Markup:
    """A line of the log as a sentence, with the options that it names set as code."""
    first = text.split(" ", 1)[0]
    sentence = text[:1].upper() + text[1:] if first.isalpha() and first.islower() else text
    return Markup(re.sub(r"`([a-z_]+)`", r"<code>\1</code>", str(escape(sentence))))
