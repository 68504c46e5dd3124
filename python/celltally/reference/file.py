"""The saved reference: a plain AnnData file with one row per occupied sample and cell type."""

import json
from dataclasses import asdict
from typing import Any

import h5py
import numpy as np
import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError
from celltally.data.moments import Moments
from celltally.io.cells.stores import read_annotations
from celltally.io.output.atomic import located, replacing_file

from .clts import CltsSettings

FORMAT_VERSION = 1
_KEY = "celltally"
_TEXT_FIELDS = ("unit", "kind", "clts", "decisions")


def is_reference_file(path: PathLike) -> bool:
    """Whether `path` is a saved reference, as opposed to cells."""
    try:
        with h5py.File(located(path)) as file:
            return f"uns/{_KEY}/format_version" in file
    except OSError:
        return False


def write_reference(
    path: PathLike,
    moments: Moments,
    *,
    unit: str,
    cell_sizes: pd.Series | None,
    settings: CltsSettings,
    decisions: list[str],
) -> None:
    import anndata

    if located(path).is_file() and located(path).stat().st_size and not is_reference_file(path):
        raise InputError(f"{path} holds other data than a saved reference; name another file")
    groups = moments.groups.set_axis(moments.groups.index.astype(str))
    if cell_sizes is not None:
        groups["cell_size"] = cell_sizes[groups["cell_type"]].to_numpy()
    layers: dict[str, Any] = {"squares": moments.squares}
    if moments.measured is not None:
        layers["measured"] = moments.measured
    about = {
        "format_version": FORMAT_VERSION,
        "unit": unit,
        "kind": moments.kind,
        "clts": json.dumps(asdict(settings)),
        "decisions": json.dumps(decisions),
    }
    genes = moments.genes.astype(object).fillna("").astype(str).rename_axis(None)
    saved = anndata.AnnData(moments.sums, groups, genes, {_KEY: about}, layers=layers)
    with replacing_file(path) as draft:
        saved.write_h5ad(draft)


def read_reference(path: PathLike) -> dict[str, Any]:
    """The arguments of Reference."""
    if not located(path).exists():
        raise InputError(f"{path} does not exist")
    if not is_reference_file(path):
        raise InputError(
            f"{path} is damaged, or is not a saved reference; build one from cells with "
            "Reference.from_cells or 'celltally reference'"
        )
    try:
        with h5py.File(located(path)) as file:
            if (version := file[f"uns/{_KEY}/format_version"][()]) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}; upgrade celltally")
            return {**_read_contents(file), "name": str(path)}
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError) as fault:
        raise InputError(f"{path} is damaged ({fault}); build the reference again") from None


def _read_contents(file: h5py.File) -> dict[str, Any]:
    about = {key: file[f"uns/{_KEY}/{key}"].asstr()[()] for key in _TEXT_FIELDS}
    groups = read_annotations(file["obs"])
    groups = groups.astype({"sample": str, "cell_type": str}).reset_index(drop=True)
    genes = read_annotations(file["var"]).astype(str)
    sums, squares = file["X"][()], file["layers/squares"][()]
    measured = file["layers/measured"][()] if "layers/measured" in file else None
    for values in (sums, squares):
        if (
            values.shape != (len(groups), len(genes))
            or not 0 <= values.min() <= values.max() < np.inf
        ):
            raise ValueError("its moments are not counts of its groups and genes")
    labels = groups[["sample", "cell_type", "cells"]]
    sizes: pd.Series | None = None
    if "cell_size" in groups:
        sizes = groups.groupby("cell_type")["cell_size"].first()
    return {
        "moments": Moments(
            labels, genes.where(genes != ""), sums, squares, measured, about["kind"]
        ),
        "unit": about["unit"],
        "cell_sizes": sizes,
        "settings": CltsSettings(**json.loads(about["clts"])),
        "decisions": json.loads(about["decisions"]),
    }
