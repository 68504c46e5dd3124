"""Puts a result's fractions into the user's own object."""

import os
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.io.spots.reader import read_names
from celltally.results.result import Result


def add_fractions(
    adata: Any, result: Any, *, key: str = "celltally", section: str | None = None
) -> None:
    """Add the fractions of `deconvolve_spots` to an AnnData, where Scanpy and Squidpy look.

    `obsm[key]` holds the table, `obs[key]` each spot's most abundant type, and `obs[key_TYPE]` one
    type's fraction. A slash in TYPE becomes an underscore. Spots without an estimate get NaN.

    Args:
        adata: The spots, or some of them, in any order.
        result: A Result or its folder.
        key: The name under which they are kept. What an earlier call put there is replaced.
        section: Which of the result's sections `adata` is, if it was one of several sources.
    """
    if not hasattr(adata, "obsm"):
        raise InputError(f"the fractions are added to an AnnData, not a {type(adata).__name__}")
    columns = spot_columns(adata, result, key=key, section=section)
    leading = columns[key].values
    types = pd.Index(leading.categories).str.replace("/", "_")  # HDF5 allows no slash in a name
    if types.has_duplicates:
        raise InputError(f"two types would both be named {listing(types[types.duplicated()])}")
    shares = pd.DataFrame(columns.iloc[:, 1:].to_numpy(), adata.obs_names, types)
    earlier = [f"{key}_{name}" for name in getattr(adata.obsm.get(key), "columns", ())]
    added = {key: leading} | {f"{key}_{name}": shares[name].to_numpy() for name in types}
    adata.obs = adata.obs.drop(columns=earlier, errors="ignore").assign(**added)
    adata.obsm[key] = shares


def spot_columns(
    spots: Any, result: Any, *, key: str = "celltally", section: str | None = None
) -> pd.DataFrame:
    """For each spot of an object, in its order: the most abundant type, and each type's share."""
    result = Result.load(result) if isinstance(result, str | os.PathLike) else result
    if not isinstance(result, Result) or result.run.get("command") != "spots":
        raise InputError("the result must come from deconvolve_spots, or be its folder")
    table = result.rna_fractions if result.cell_fractions is None else result.cell_fractions
    settings = result.run["settings"]
    barcodes, sections = read_names(spots, settings["section"], settings["spot_layer"])
    rows = _rows(barcodes, sections, result, section)
    if not (rows >= 0).any():
        raise InputError(
            f"the result names none of these spots; its own begin {listing(table.index, 3)}. "
            "If it has several sections, say which this is with `section`"
        )
    shares = np.where((rows >= 0)[:, None], table.to_numpy()[rows], np.nan)
    if lacking := np.count_nonzero(rows < 0):
        note(f"the result lacks {lacking:,} of these {len(rows):,} spots")
    leading = np.where(np.isnan(shares[:, 0]), -1, shares.argmax(axis=1))
    columns = {f"{key}_{name}": share for name, share in zip(table, shares.T, strict=True)}
    return pd.DataFrame({key: pd.Categorical.from_codes(leading, list(table))} | columns, barcodes)


def _rows(barcodes: pd.Index, sections: Any, result: Result, section: str | None) -> Any:
    """Each spot's row of the result, or -1. Every Visium slide has the same barcodes."""
    names, known = result.samples.index, result.samples["section"].to_numpy()
    if section is not None:
        if (section := str(section)) not in known:
            raise InputError(f"`section` must be one of {listing(pd.unique(known), 20)}")
        sections = np.full(len(barcodes), section, object)
    rows = names.get_indexer(np.asarray(sections, object) + ":" + barcodes.to_numpy(object))
    if not (rows >= 0).any():
        rows = names.get_indexer(barcodes)
    if len(np.unique(rows[rows >= 0])) < np.count_nonzero(rows >= 0):
        raise InputError(
            "several of these spots have one barcode, and the result does not tell them apart; "
            "give one section at a time"
        )
    return rows
