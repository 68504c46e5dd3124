"""What each single-cell reader returns, before the counts are chosen and the cells labelled."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from celltally._utils.errors import InputError

from .cells import GeneSet
from .matrices import Matrix


@dataclass(frozen=True)
class Layer:
    """One matrix of a data set. Nothing is read until it is asked for."""

    gene_count: int
    genes: Callable[[], pd.DataFrame]
    matrix: Callable[[], Matrix]


@dataclass(frozen=True)
class Dataset:
    """Cells with their annotations and every matrix that might hold the counts."""

    name: str
    cell_names: Callable[[], pd.Index]
    layers: Mapping[str, Layer]  # under the keys X, raw and layers/NAME
    columns: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    names_may_be_labels: bool = False
    origin: Any = None  # the AnnData, or the path of one, if there is one
    gene_sets: tuple[GeneSet, ...] = ()
    organism: str | None = None  # where it is stated for all the cells at once

    def genes(self) -> pd.DataFrame:
        """Those of X and the layers; raw may have others."""
        return self.layers[min(self.layers, key=lambda key: key == "raw")].genes()


def single_matrix(name: str, cell_names: Any, genes: pd.DataFrame, matrix: Matrix) -> Dataset:
    """A data set of one matrix and no annotations."""
    layer = Layer(len(genes), lambda: genes, lambda: matrix)
    return Dataset(name, lambda: pd.Index(cell_names), {"X": layer})


def refuse_saved_reference(name: str, uns: Any) -> None:
    """Its rows are sums of cells, which would pass for cells."""
    if "format_version" in uns.get("celltally", ()):
        raise InputError(
            f"{name} is a saved reference, which holds no cells; give the cells themselves, "
            "or open it with Reference.load"
        )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a parser raises on a broken file into an error that names the file."""
    try:
        yield
    except InputError, MemoryError, ImportError, PermissionError, Warning:
        raise
    except BlockingIOError as error:
        raise InputError(f"{name} is being written by another program; close it there") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            f"{name} is damaged or incomplete ({cause}); copy or write it again"
        ) from error
