"""An AnnData's obs as a sample sheet, whether its rows are the samples or their cells."""

import os
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.names import are_among
from celltally.io.tables.side_tables import as_text


def is_anndata(source: Any) -> bool:
    return "anndata" in sys.modules and isinstance(source, sys.modules["anndata"].AnnData)


def as_table(source: Any, samples: pd.Index) -> Any:
    """The obs of an AnnData or an .h5ad file, with a row per sample. Any other source as it is."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".h5ad":
        obs = _read_obs(Path(source).expanduser())
    elif is_anndata(source):
        obs = source.obs
    else:
        return source
    obs = _by_sample(obs, samples)
    numbers = [name for name, column in obs.items() if _holds_measurements(column)]
    return obs.astype(dict.fromkeys(numbers, object))


def _read_obs(path: Path) -> pd.DataFrame:
    import h5py
    from anndata.io import read_elem

    try:
        with h5py.File(path, "r") as file:
            obs = read_elem(file["obs"])
    except (OSError, KeyError) as fault:
        raise InputError(f"cannot read the obs of {path}: {fault}") from None
    return pd.DataFrame(obs)


def _by_sample(obs: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """If the rows are cells, one of each sample, with the columns on which its cells agree."""
    keys = {name: column for name, column in obs.items() if column.dtype.kind not in "fb"}
    found = {
        name: are_among(samples, as_text(key.drop_duplicates())).sum() for name, key in keys.items()
    }
    best = max(found, key=lambda name: (found[name], keys[name].is_unique), default=None)
    if best is None or keys[best].is_unique:
        return obs
    if found[best] < max(int(are_among(samples, obs.index).sum()), 1):
        return obs
    cells = obs[keys[best].notna()]
    varies = cells.groupby(cells[best].to_numpy(), sort=False).nunique(dropna=False).gt(1).any()
    if varies.any():
        note(
            f"took the sheet from the cells of each {best!r}, without the columns that vary among "
            f"them: {listing(varies.index[varies])}"
        )
    return cells.drop_duplicates(best).loc[:, ~varies].set_index(best)


def _holds_measurements(column: pd.Series) -> bool:
    """Whether a categorical is numbers that AnnData took for text, as it does beside an "NA"."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.cat.ordered:
        return False
    levels = column.cat.categories.astype(str)
    is_number = pd.to_numeric(levels, errors="coerce").notna()
    return bool(is_number.mean() > 0.5 and not levels.str.isdigit().all())
