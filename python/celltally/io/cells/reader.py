"""Any single-cell source in, labelled cells out."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.cells import Cells
from celltally.data.dataset import Dataset
from celltally.data.matrices import Matrix, reading_only
from celltally.io.r.objects import is_r_source, open_r_cells

from .annotated import open_anndata
from .label_table import read_labels
from .labels import follows_cellxgene, is_no_type, label_cells
from .metadata import describe, find_batches, stated_totals
from .raw_counts import find_counts
from .recovery import Recovery
from .selection import meeting, one_population, only, read_conditions
from .tables import Hints, open_frame, open_text

_HDF5_SUFFIXES = (".h5ad", ".h5", ".hdf5")
_ZARR_MARKS = ("zarr.json", ".zgroup")


@dataclass(frozen=True)
class OpenSource:
    """Labelled cells, with where they came from."""

    cells: Cells
    matrix: Matrix
    dataset: Dataset | None = None
    layer: str | None = None  # the key in the data set
    recovery: Recovery | None = None  # what turns that layer's values into counts


def open_cells(
    source: Any,
    *,
    cell_type: str | None = None,
    sample: str | None = None,
    cell_labels: Any = None,
    layer: str | None = None,
) -> Cells:
    """Open labelled cells for reading in blocks.

    Args:
        source: An AnnData, a DataFrame, or a file or folder: .h5ad, .zarr, 10x, a text matrix.
        cell_type: The column of cell types.
        sample: The column of donors. Without it the cells are one sample.
        cell_labels: A table of labels, joined to the cells by name.
        layer: Where the counts are: a layer's name, "X" or "raw". By default they are looked for.
    """
    return open_source(source, cell_type, sample, cell_labels, layer).cells


def open_source(
    source: Any,
    cell_type: str | None,
    sample: str | None,
    cell_labels: Any,
    layer: str | None,
    where: Any = None,
    *,
    as_reference: bool = False,
    recover: bool = True,
) -> OpenSource:
    """As `open_cells`, for callers that need more than the blocks.

    Cells that are to serve `as_reference` must be of one tissue, and only the chosen are read.
    With `recover`, normalized values are turned back into counts where that is exact.
    """
    if isinstance(source, OpenSource):
        return source
    conditions = read_conditions(where)
    labels = None if cell_labels is None else read_labels(cell_labels)
    settled = {key for key, _ in conditions}
    named = tuple(column for column in (cell_type, sample, *settled) if isinstance(column, str))
    dataset = open_dataset(source, layer, Hints(named, labels))
    if isinstance(dataset, Cells):
        shape = len(dataset.cell_types), len(dataset.genes)
        return OpenSource(dataset, Matrix(shape, dataset.blocks))
    name, found = dataset.name, label_cells(dataset, cell_type, sample, labels)
    columns, is_cellxgene = found.columns, follows_cellxgene(found.columns)
    if len(found.types) != len(found.samples):
        raise InputError(f"{name} is damaged: its columns differ in length")
    types = _known_types(
        name, only(found.types, meeting(conditions, name, columns, len(found.types)))
    )
    if as_reference and is_cellxgene:
        types = only(types, one_population(name, columns, settled, types, found.samples))

    counts = find_counts(dataset, layer, raw_first=is_cellxgene, recover=recover)
    if len(types) != counts.matrix.shape[0]:
        raise InputError(
            f"{name} is damaged: it has {len(types):,} labels for {counts.matrix.shape[0]:,} cells"
        )
    set_aside = (types.codes < 0) & (found.types.codes >= 0)
    matrix = reading_only(counts.matrix, ~set_aside) if as_reference else counts.matrix
    cells = Cells(
        name,
        counts.genes,
        types,
        found.samples,
        matrix.blocks,
        counts.kind,
        dataset.gene_sets,
        batches=find_batches(columns, found.used),
        stated_totals=partial(stated_totals, columns),
        describe=partial(describe, columns, dataset.organism),
        variable_genes_only=counts.variable_genes_only,
        set_aside=int(set_aside.sum()),
    )
    return OpenSource(cells, matrix, dataset, counts.key, counts.recovery)


def _known_types(name: str, types: pd.Categorical) -> pd.Categorical:
    """Cells of unknown type are a blend of the others, and would take a share from each."""
    unknown = types.isin(list(filter(is_no_type, types.categories)))
    if not unknown.any():
        return types
    note(
        f"left out {unknown.sum():,} cells of {name} labelled {listing(types[unknown].unique())}",
        "unknown_cells",
        cells=int(unknown.sum()),
    )
    return only(types, ~unknown)


def _open_store(path: Path) -> Dataset:
    from . import stores

    return stores.open_store(path) or open_anndata(stores.read_whole(path), str(path))


def _is_anndata(source: Any) -> bool:
    """Tells an AnnData without importing the package."""
    return all(hasattr(type(source), part) for part in ("obs", "var", "layers", "isbacked"))


def open_dataset(
    source: Any, layer: str | None = None, hints: Hints | None = None
) -> Dataset | Cells:
    """A source's columns and matrices."""
    if isinstance(source, Cells | Dataset):
        return source
    if is_r_source(source):
        return open_r_cells(source, layer)
    if isinstance(source, str | os.PathLike):
        return _open_path(Path(source).expanduser(), layer, hints or Hints())
    if isinstance(source, pd.DataFrame):
        return open_frame(source, hints or Hints())
    if _is_anndata(source):
        return open_anndata(source)
    raise InputError(
        f"cannot read cells from a {type(source).__name__}, which names no genes; "
        "give an AnnData, a DataFrame or a file"
    )


def _open_path(path: Path, layer: str | None, hints: Hints) -> Dataset | Cells:
    import h5py

    from . import stores, tenx

    if not path.exists():
        raise InputError(f"{path} does not exist")
    if any((path / mark).exists() for mark in _ZARR_MARKS):
        return _open_store(path)
    if path.is_dir() or ".mtx" in map(str.lower, path.suffixes[-2:]):
        return tenx.open_tenx_folder(path)
    if path.suffix.lower() in _HDF5_SUFFIXES or h5py.is_hdf5(path):
        with stores.opened(path) as root:
            is_tenx = "obs" not in root and tenx.genome_groups(root)
        return tenx.open_tenx_h5(path, layer) if is_tenx else _open_store(path)
    return open_text(path, hints)
