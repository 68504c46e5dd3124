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
from celltally.io.cells.chunks import ChunkError, read_as, write_compressed
from celltally.io.cells.stores import read_annotations
from celltally.io.output.atomic import located, replacing_file

from .clts import Clts, CltsSettings

FORMAT_VERSION = 2
_KEY = "celltally"
_TEXT_FIELDS = ("unit", "kind", "clts", "decisions")
_STATED_FIELDS = ("species", "assay", "suspension")  # since version 2, and empty if unknown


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
    clts: Clts,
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
    groups = groups.assign(clts_scale=clts.scale, clts_offset=clts.offset)
    matrices = {
        "X": moments.sums,
        "layers/squares": moments.squares,
        "layers/measured": moments.measured,
    }
    about = {
        "format_version": FORMAT_VERSION,
        "unit": unit,
        "kind": moments.kind,
        "clts": json.dumps(asdict(settings)),
        "clts_baseline": clts.baseline,
        "clts_fit": clts.fits,
        "decisions": json.dumps(decisions),
        "variable_genes_only": moments.variable_genes_only,
        **{key: getattr(moments, key) or "" for key in _STATED_FIELDS},
    }
    genes = moments.genes.astype(object).fillna("").astype(str).rename_axis(None)
    with replacing_file(path) as draft:
        anndata.AnnData(None, groups, genes, {_KEY: about}).write_h5ad(draft)
        with h5py.File(draft, "r+") as file:
            file.pop("X", None)
            for key, values in matrices.items():
                if values is not None:
                    stored = write_compressed(file, key, values, _exact_type(values))
                    stored.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})


def _exact_type(values: Any) -> Any:
    """Integers where they lose nothing, since they compress better and inflate sooner."""
    if values.dtype == bool or values.max() >= 2**63:
        return values.dtype
    if not all((row == np.rint(row)).all() for row in values):
        return values.dtype
    return np.dtype(np.int32 if values.max() < 2**31 else np.int64)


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
    except (OSError, KeyError, TypeError, ValueError, ChunkError) as fault:
        raise InputError(f"{path} is damaged ({fault}); build the reference again") from None


def _read_contents(file: h5py.File) -> dict[str, Any]:
    about = {key: file[f"uns/{_KEY}/{key}"].asstr()[()] for key in _TEXT_FIELDS}
    groups = read_annotations(file["obs"])
    groups = groups.astype({"sample": str, "cell_type": str}).reset_index(drop=True)
    genes = read_annotations(file["var"]).astype(str)
    sums, squares = read_as(file["X"], float), read_as(file["layers/squares"], float)
    measured = read_as(file["layers/measured"], bool) if "layers/measured" in file else None
    for values in (sums, squares):
        if (
            values.shape != (len(groups), len(genes))
            or not 0 <= values.min() <= values.max() < np.inf
        ):
            raise ValueError("its moments are not counts of its groups and genes")
    labels = groups[["sample", "cell_type", "cells", *groups.columns.intersection(["total"])]]
    stated: dict[str, Any] = {}
    if (stored := file[f"uns/{_KEY}"])["format_version"][()] > 1:
        stated = {key: stored[key].asstr()[()] or None for key in _STATED_FIELDS}
        stated["variable_genes_only"] = bool(stored["variable_genes_only"][()])
    sizes: pd.Series | None = None
    if "cell_size" in groups:
        sizes = groups.groupby("cell_type")["cell_size"].first()
    return {
        "moments": Moments(
            labels, genes.where(genes != ""), sums, squares, measured, about["kind"], **stated
        ),
        "unit": about["unit"],
        "cell_sizes": sizes,
        "settings": CltsSettings(**json.loads(about["clts"])),
        "decisions": json.loads(about["decisions"]),
    }
