"""CLTS values streamed to a file: a layer of an .h5ad, or ReDeconv's text matrix."""

import csv
import io
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from isal import igzip
from scipy import sparse

from celltally._utils.arrays import Floats, PathLike
from celltally._utils.decisions import note
from celltally._utils.errors import InputError
from celltally._utils.progress import progress
from celltally.data.cells import Block
from celltally.data.matrices import BLOCK_VALUES, Matrix, checked, even_edges, joined, taking_genes
from celltally.io.cells.reader import OpenSource
from celltally.io.cells.stores import opened

from .scaling import aligned_matrix, scaled_blocks

LAYER = "clts"
_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
_ANNOTATIONS = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns", "raw/var", "raw/varm")
_GATHERED_VALUES = 2**27  # cells times genes that one pass gathers, to write them by gene
_CHUNK_VALUES = 2**18


def writer_for(path: PathLike) -> Callable[[Path, OpenSource, pd.DataFrame], None]:
    """The function that writes a file of this name, given the cells and their factors."""
    if Path(path).suffix.lower() == ".h5ad":
        return _write_h5ad
    if _separator(Path(path)):
        return _write_text
    raise InputError(
        f"`out` must end in .h5ad, or in .tsv, .txt or .csv with or without .gz: {path}"
    )


def _separator(path: Path) -> str:
    return _SEPARATORS.get(Path(path.name.lower().removesuffix(".gz")).suffix, "")


def _write_h5ad(path: Path, source: OpenSource, factors: pd.DataFrame) -> None:
    from anndata.io import write_elem

    name, matrix = source.cells.name, aligned_matrix(source)
    scale, offset = factors.fillna(0).to_numpy().T
    origin: Any = source.dataset.origin if source.dataset else None
    is_copy = isinstance(origin, Path) and origin.is_file()
    if is_copy:
        shutil.copyfile(origin, path)
    with h5py.File(path, "r+" if is_copy else "w") as file:
        if not is_copy:
            _write_source(file, source, factors.index)
        layers, obs = file.require_group("layers"), file["obs"]
        if LAYER in layers:
            note(f"the layer {LAYER!r} of {name} is replaced in the output")
            del layers[LAYER]
        blocks = scaled_blocks(name, matrix, scale)
        _write_matrix(
            layers, LAYER, matrix.shape, _shifted(blocks, offset) if offset.any() else blocks
        )
        added = factors.add_prefix(f"{LAYER}_")
        for key, column in added.items():
            write_elem(obs, key, column.to_numpy())
        obs.attrs["column-order"] = list(dict.fromkeys([*obs.attrs["column-order"], *added]))


def _write_source(file: h5py.File, source: OpenSource, cell_names: pd.Index) -> None:
    """All that the source holds, as AnnData. Only the matrices are streamed."""
    from anndata.io import write_elem

    dataset, cells = source.dataset, source.cells
    if dataset and dataset.origin is not None:
        annotations = _annotations(dataset.origin)
        matrices = {key: layer.matrix() for key, layer in dataset.layers.items()}
    else:
        labels = {"cell_type": cells.cell_types, "sample": cells.samples}
        genes = dataset.genes() if dataset else cells.genes
        annotations = {
            "obs": pd.DataFrame(labels, cell_names.astype(str).rename(None)),
            "var": genes.astype("category").rename_axis(None),
        }
        matrices = {"X": aligned_matrix(source)}
    file.attrs.update(_encoding("anndata"))
    write_elem(file, "layers", {})
    if "raw" in matrices:
        file.create_group("raw").attrs.update(_encoding("raw"))
    for key, value in annotations.items():
        group, _, name = key.rpartition("/")
        write_elem(file[group or "/"], name, value)
    for key, matrix in matrices.items():
        _write_matrix(file, "raw/X" if key == "raw" else key, matrix.shape, matrix.blocks())


def _annotations(origin: Any) -> dict[str, Any]:
    if isinstance(origin, Path):
        from anndata.io import read_elem

        with opened(origin) as root:
            return {key: read_elem(root[key]) for key in _ANNOTATIONS if key in root}
    keys = [key for key in _ANNOTATIONS if origin.raw is not None or "/" not in key]
    found = {key: attrgetter(key.replace("/", "."))(origin) for key in keys}
    # A lazily read AnnData has tables of its own kind.
    found |= {key: value.to_memory() for key, value in found.items() if hasattr(value, "to_memory")}
    return {
        key: _storable(value) if isinstance(value, pd.DataFrame) else dict(value)
        for key, value in found.items()
    }


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """Text with missing values can be stored only as categories."""
    gapped = [key for key, column in table.items() if column.dtype.kind == "O" and column.hasnans]
    return table.astype(dict.fromkeys(gapped, "category"))


def _encoding(kind: str, version: str = "0.1.0") -> dict[str, str]:
    return {"encoding-type": kind, "encoding-version": version}


def _shifted(blocks: Iterable[Block], offset: Floats) -> Iterator[Block]:
    """The blocks with each cell's offset added, dense, in pieces of a bounded size."""
    for block in blocks:
        counts = block.counts.tocsr() if sparse.issparse(block.counts) else block.counts
        for start, stop in pairwise(even_edges(counts.shape[0], BLOCK_VALUES // counts.shape[1])):
            piece = counts[start:stop].toarray() if sparse.issparse(counts) else counts[start:stop]
            piece += offset[block.first_cell :][start:stop, None]
            yield replace(block, counts=piece, first_cell=block.first_cell + start)


def _write_matrix(parent: Any, key: str, shape: tuple[int, int], blocks: Iterator[Block]) -> None:
    """The blocks in AnnData's encoding, in the layout that they come in."""
    first = next(blocks).counts
    blocks = chain([Block(first)], blocks)
    if not sparse.issparse(first):
        width = min(first.shape[1], _CHUNK_VALUES)
        chunks = None if width == shape[1] else (min(shape[0], _CHUNK_VALUES // width), width)
        dense = parent.create_dataset(key, shape, first.dtype, chunks=chunks)
        dense.attrs.update(_encoding("array", "0.2.0"))
        for block in blocks:
            (top, left), (cells, genes) = (block.first_cell, block.first_gene), block.counts.shape
            dense[top : top + cells, left : left + genes] = block.counts
        return
    by_gene = first.shape[1] < shape[1] or (first.shape == shape and first.format == "csc")
    layout = "csc" if by_gene else "csr"
    group = parent.create_group(key)
    group.attrs.update(_encoding(f"{layout}_matrix"), shape=shape)
    arrays = {
        part: group.create_dataset(
            part, (0,), dtype, maxshape=(None,), chunks=(_CHUNK_VALUES // 4,)
        )
        for part, dtype in (("data", first.dtype), ("indices", np.int32))
    }
    lengths = [[0]]
    for block in blocks:
        counts = block.counts.asformat(layout)
        for part, array in arrays.items():
            array.resize((len(array) + counts.nnz,))
            array[len(array) - counts.nnz :] = getattr(counts, part)
        lengths.append(np.diff(counts.indptr))
    offsets = np.cumsum(np.concatenate(lengths), dtype=np.int64)
    group["indptr"] = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets


def _write_text(path: Path, source: OpenSource, factors: pd.DataFrame) -> None:
    placed = np.flatnonzero(factors["scale"].notna())
    scale, offset = factors.to_numpy()[placed].T
    separator, genes = _separator(path), source.cells.genes.index
    zeros = [f"{value:.8g}" for value in offset.tolist()]
    opener: Any = igzip.open if path.suffix.lower() == ".gz" else open
    with (
        opener(path, "wt", encoding="utf-8", newline="") as stream,
        progress(f"writing {path.name}", len(genes)) as advance,
    ):
        stream.write(_quoted(["Gene_symbol", *factors.index[placed]], separator) + "\n")
        lines = _gene_lines(source.cells.name, source.matrix, placed)
        for gene, (cells, counts) in zip(genes, lines, strict=True):
            fields = zeros.copy()
            values = counts * scale[cells] + offset[cells]
            for cell, value in zip(cells.tolist(), values.tolist(), strict=True):
                fields[cell] = f"{value:.8g}"
            stream.write(f"{_quoted([gene], separator)}{separator}{separator.join(fields)}\n")
            advance(1)


def _quoted(names: list[Any], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(names)
    return line.getvalue().removesuffix("\r\n")


def _gene_lines(name: str, matrix: Matrix, cells: Any) -> Iterator[tuple[Any, Any]]:
    """For each gene, which of `cells` hold it and their counts."""
    if matrix.rows is None and next(matrix.blocks()).counts.shape[0] == matrix.shape[0]:
        bands = (block.counts for block in matrix.blocks())
    else:
        edges = even_edges(matrix.shape[1], _GATHERED_VALUES // matrix.shape[0])
        parts = (taking_genes(name, matrix, np.arange(*span)) for span in pairwise(edges))
        bands = (joined(part.blocks()) for part in parts)
    for band in bands:
        by_gene = sparse.csc_array(checked(name, band)[cells])
        by_gene.sum_duplicates()
        for start, stop in pairwise(by_gene.indptr.tolist()):
            yield by_gene.indices[start:stop], by_gene.data[start:stop]
