"""The few calls that R cannot make as they are: methods, and values that are not plain data."""

from types import SimpleNamespace
from typing import Any

import pandas as pd

import celltally
from celltally._utils.errors import InputError
from celltally.datasets.toy import toy_study
from celltally.evaluation.scoring import Score
from celltally.evaluation.simulation import Simulation
from celltally.evaluation.validation import Validation
from celltally.io.cells.reader import open_source
from celltally.io.output.atomic import command_of
from celltally.normalization.normalized import clts_factors
from celltally.results.result import Result
from celltally.stats.association import Association
from celltally.type_expression.outcome import Expression


def save(record: Any, path: str, **options: Any) -> None:
    """Call a reference's, result's or signature's own `save`."""
    record.save(path, **options)


def write_workbook(record: Any, path: str) -> None:
    """Call a result's own `to_excel`."""
    if not hasattr(record, "to_excel") or isinstance(record, pd.DataFrame):
        raise InputError("only results and analyses are written as workbooks")
    record.to_excel(path)


def load(folder: str) -> Any:
    """Whichever kind of result the folder holds."""
    kinds: dict[Any, Any] = {
        kind.command: kind for kind in (Association, Expression, Score, Simulation, Validation)
    }
    return kinds.get(command_of(folder), Result).load(folder)


def factors(
    cells: Any,
    *,
    cell_type: str | None = None,
    sample: str | None = None,
    cell_labels: Any = None,
    layer: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Each cell's CLTS scale and offset, and the name of the matrix that holds the counts."""
    # R scales its own matrix, which must therefore hold the counts themselves.
    source = open_source(cells, cell_type, sample, cell_labels, layer, recover=False)
    scale, offset = clts_factors(source, **settings).fillna(0).to_numpy().T
    return {
        "scale": scale,
        "offset": offset,
        "layer": str(source.layer).partition("layers/")[2] or None,
    }


def toy(**options: Any) -> dict[str, Any]:
    """The toy study, with its cells as the slots of a dgCMatrix."""
    study = toy_study(**options)
    return {"cells": _slots(study.cells.X), "cell_labels": study.cells.obs} | {
        name: table for name, table in vars(study).items() if name != "cells"
    }


def toy_section(expression: pd.DataFrame | None, **options: Any) -> dict[str, Any]:
    """The toy spots of a study with this expression, likewise."""
    study: Any = None if expression is None else SimpleNamespace(expression=expression)
    spots = celltally.toy_spots(study, **options)
    return {
        "counts": _slots(spots.X),
        "genes": list(spots.var_names),
        "places": pd.DataFrame(spots.obsm["spatial"], spots.obs_names, ["x", "y"]),
        "truth": spots.obsm["truth"],
    }


def _slots(counts: Any) -> dict[str, Any]:
    return {"x": counts.data.astype(float), "i": counts.indices, "p": counts.indptr}
