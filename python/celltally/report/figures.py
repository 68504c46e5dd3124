"""The figures of a report, which the web page also offers as files."""

from collections.abc import Callable
from functools import partial
from typing import Any

from celltally import plotting
from celltally.plotting.fits import fit_measures
from celltally.plotting.parts.sources import has_notable_unexplained, share_intervals, shares
from celltally.results.result import Result

_MOST_TYPES_DRAWN = 60


def report_figures(result: Result) -> dict[str, Callable[[], Any]]:
    """What draws each figure that this result has."""
    table, _ = shares(result)
    figures: dict[str, Callable[[], Any]] = {}
    if table.notna().any(axis=None):
        types = table.columns[table.columns.isin(table.mean().nlargest(_MOST_TYPES_DRAWN).index)]
        figures["composition"] = bars = partial(plotting.composition, result, cell_types=types)
        if has_notable_unexplained(result):
            figures["known_types"] = partial(bars, unexplained="hide")
        if share_intervals(result) is not None:
            figures["intervals"] = partial(plotting.intervals, result, cell_types=types)
    if fit_measures(result.samples):
        figures["diagnostics"] = partial(plotting.diagnostics, result)
    return figures
