"""The report's section on expression within cell types."""

from collections.abc import Callable
from functools import partial
from typing import Any

from celltally.plotting.changes import volcano
from celltally.results.result import Result
from celltally.type_expression.constants import CALL_RATE, SMALLEST_FOLD
from celltally.type_expression.outcome import count_calls

from .methods import counted

_MOST_GENES, _MOST_FIGURES = 8, 6


def expression_figures(result: Result) -> dict[str, Callable[[], Any]]:
    if (table := result.tables.get("differential")) is None:
        return {}
    levels = table["level"].unique()[:_MOST_FIGURES] if "level" in table else [None]
    return {
        f"changes {number}": partial(volcano, result, level=level)
        for number, level in enumerate(levels, 1)
    }


def expression_section(result: Result) -> dict[str, Any] | None:
    """What expression.html shows, or None for a result of fractions alone."""
    if (facts := result.run.get("expression")) is None:
        return None
    section = facts | {"rate": CALL_RATE, "fold": SMALLEST_FOLD, "rows": []}
    if (table := result.tables.get("differential")) is None:
        return section
    called = table[table["p_adjusted"] < CALL_RATE]
    called = called.assign(size=called[["lower", "upper"]].abs().min(axis=1))
    called = called.sort_values("size", ascending=False, kind="stable")
    for row in count_calls(table).to_dict("records"):
        own = called[called["cell_type"] == row["cell_type"]]
        own = (own[own["level"] == row["level"]] if "level" in row else own).head(_MOST_GENES)
        arrows = own["log2_fold_change"].gt(0).map({True: " ↑", False: " ↓"})
        section["rows"].append({"level": None} | row | {"genes": list(own["gene"] + arrows)})
    unassigned = result.tables["unassigned"]["gene"].unique()
    return section | {"unassigned": len(unassigned), "examples": list(unassigned[:_MOST_GENES])}


def describe_expression(result: Result) -> str:
    """The sentences that follow those on the fractions in the methods paragraph."""
    if (facts := result.run.get("expression")) is None:
        return ""
    settings = facts["settings"]
    text = (
        f" The expression of {counted(facts['genes'], 'gene')} within each cell type was estimated "
        f"from {counted(facts['samples'], 'sample')}, by a log-normal regression of each gene on "
        "the shares of RNA with a prior from the reference."
    )
    if settings["trait"] is None:
        return text
    adjusted = [*settings["covariates"], *filter(None, [settings["batch"]])]
    return text + (
        f" Changes with {settings['trait']}{', adjusted for ' if adjusted else ''}"
        f"{', '.join(adjusted)}{',' if adjusted else ''} were tested by weighing no change, a "
        "change in one type and a change in all types, with empirical Bayes priors. Changes of at "
        f"least {SMALLEST_FOLD}-fold were called at a Bayesian false discovery rate of {CALL_RATE}."
    )
