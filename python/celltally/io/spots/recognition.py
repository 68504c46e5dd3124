"""Recognizes spots that were given as bulk, before they are made dense."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from celltally._utils.decisions import recording
from celltally._utils.errors import InputError


def refuse_spots(source: Any) -> None:
    """Stop if a bulk is Space Ranger's output, or has coordinates and the depth of spots."""
    for one in source if isinstance(source, list | tuple) else [source]:
        if isinstance(one, str | os.PathLike):
            path = Path(one).expanduser()
            might_be = path.is_dir() or bool({".h5ad", ".h5", ".mtx"} & set(path.suffixes))
            name = str(one)
        else:
            might_be, name = hasattr(one, "obsm"), "the AnnData"
        if might_be and _holds_spots(one):
            raise InputError(
                f"{name} holds spatial spots, not bulk samples; use celltally spots "
                "(deconvolve_spots in Python and R)"
            )


def _holds_spots(source: Any) -> bool:
    """Whatever cannot be read as spots is left to the bulk's reader and its messages."""
    from celltally.data.matrices import checked

    from .counts import BULK_DEPTH
    from .reader import open_spots
    from .space_ranger import is_space_ranger

    with suppress(InputError), recording(silent=True):
        if isinstance(source, str | os.PathLike) and is_space_ranger(Path(source).expanduser()):
            return True
        dataset, layout, _ = open_spots(source)
        if layout.coordinates is not None and "X" in dataset.layers:
            matrix = dataset.layers["X"].matrix()
            total = sum(
                np.nansum(checked(dataset.name, b.counts).sum(axis=1)) for b in matrix.blocks()
            )
            return bool(total < BULK_DEPTH * matrix.shape[0])
    return False
