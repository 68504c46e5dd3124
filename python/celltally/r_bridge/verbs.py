"""The few calls that R cannot make as they are: methods, and values that are not plain data."""

from typing import Any

from celltally.datasets.toy import toy_study
from celltally.evaluation.scoring import Score
from celltally.evaluation.simulation import Simulation
from celltally.evaluation.validation import Validation
from celltally.io.cells.reader import open_source
from celltally.io.output.atomic import command_of
from celltally.normalization.normalized import clts_factors
from celltally.results.result import Result
from celltally.stats.association import Association


def save(record: Any, path: str, **options: Any) -> None:
    """Call a reference's, result's or signature's own `save`."""
    record.save(path, **options)


def load(folder: str) -> Any:
    """Whichever kind of result the folder holds."""
    kinds: dict[Any, Any] = {
        kind.command: kind for kind in (Association, Score, Simulation, Validation)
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
    counts = study.cells.X
    slots = {"x": counts.data.astype(float), "i": counts.indices, "p": counts.indptr}
    return {"cells": slots, "cell_labels": study.cells.obs} | {
        name: table for name, table in vars(study).items() if name != "cells"
    }
