"""Cell Ranger's output: a folder with a Matrix Market file, or an HDF5 file."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from isal import igzip

from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_memory
from celltally.data.dataset import Dataset, Layer, reading, single_matrix
from celltally.data.matrices import memory_matrix
from celltally.io.tables.text_files import open_text

from .stores import opened, read_vector, stored_sparse

_MATRIX_FILE = re.compile(r"(.*?)(matrix)?\.mtx(\.gz)?")
# Where the matrix lies, seen from the folders that people name. The first that fits is taken.
_MATRIX_PLACES = ("", "filtered_feature_bc_matrix/", "outs/filtered_feature_bc_matrix/", "*/")
_FEATURE_FIELDS = ("gene_id", "name", "feature_type")
_H5_FEATURE_FIELDS = {
    "features/name": "name",
    "features/id": "gene_id",
    "features/feature_type": "feature_type",
    "gene_names": "name",
    "genes": "gene_id",
}
_BYTES_PER_ENTRY = 32


def genome_groups(root: Any) -> list[str]:
    """The groups of an HDF5 file that hold a matrix: one per genome before Cell Ranger 3."""
    return [key for key in root if f"{key}/barcodes" in root and f"{key}/indptr" in root]


def open_tenx_h5(path: Path, genome: str | None) -> Dataset:
    """The data set in a Cell Ranger or CellBender .h5 file."""
    name = str(path)
    with opened(path) as root:
        groups = genome_groups(root)
        if len(groups) > 1 and genome not in groups:
            raise InputError(f"{name} holds the genomes {listing(groups)}; choose one with `layer`")
        key = genome if genome in groups else groups[0]
        group = root[key]
        fields = {
            field: read_vector(group[place])
            for place, field in _H5_FEATURE_FIELDS.items()
            if place in group
        }
        genes = pd.DataFrame(fields).set_index("name")
        barcodes = pd.Index(read_vector(group["barcodes"]))
        gene_count, cell_count = map(int, group["shape"][()])
    # Genes by cells in CSC is cells by genes in CSR.
    shape = cell_count, gene_count
    matrix = stored_sparse(name, partial(opened, path), key, shape, by_gene=False)
    layer = Layer(gene_count, lambda: genes, lambda: matrix)
    return Dataset(name, lambda: barcodes, {f"layers/{key}" if key == genome else "X": layer})


def open_tenx_folder(path: Path) -> Dataset:
    """The data set in a 10x folder, or in a .mtx file with its barcodes and features beside it."""
    file = _matrix_file(path) if path.is_dir() else path
    barcodes = _read_list(_companion(file, "barcodes"))[0]
    features = _read_list(_companion(file, "features", "genes")).iloc[:, :3]
    features.columns = _FEATURE_FIELDS[: features.shape[1]] if features.shape[1] > 1 else ["name"]
    entries = _read_entries(file)
    if entries.shape == (len(features), len(barcodes)):
        entries = entries.T
    elif entries.shape != (len(barcodes), len(features)):
        raise InputError(
            f"{file} is {entries.shape[0]:,} by {entries.shape[1]:,}, but beside it are "
            f"{len(features):,} features and {len(barcodes):,} barcodes; "
            "give the three files of one run, without header lines"
        )
    matrix = memory_matrix(str(path), entries)
    return single_matrix(str(path), barcodes, features.set_index("name"), matrix)


def _matrix_file(folder: Path) -> Path:
    for place in _MATRIX_PLACES:
        files = sorted(
            file
            for file in folder.glob(f"{place}[!.]*.mtx*")
            if _MATRIX_FILE.fullmatch(file.name.lower())
        )
        if len({str(file).removesuffix(".gz") for file in files}) > 1:
            found = listing(file.relative_to(folder) for file in files)
            raise InputError(f"{folder} holds several matrices ({found}); name those to use")
        if files:
            return files[0]
    raise InputError(f"{folder} is neither a 10x folder (no matrix.mtx) nor a Zarr store")


def _companion(matrix: Path, *stems: str) -> Path:
    """The list that belongs to a matrix. GEO puts the same prefix before all three files."""
    prefix = re.sub(f"(?i){_MATRIX_FILE.pattern}$", r"\1", matrix.name)
    names = [f"{prefix}{stem}.tsv{suffix}" for stem in stems for suffix in ("", ".gz")]
    for name in names:
        if (matrix.parent / name).is_file():
            return matrix.parent / name
    raise InputError(f"{matrix} needs {names[0]} or {names[1]} beside it")


def _read_list(file: Path) -> pd.DataFrame:
    with reading(str(file)), open_text(file) as (text, _):
        table = pd.read_csv(text, sep="\t", header=None, dtype=str, na_filter=False)
    return table.apply(lambda column: column.str.strip())


def _read_entries(file: Path) -> Any:
    """The whole matrix, since the format promises no order of its entries."""
    from scipy.io import mminfo, mmread

    with reading(str(file)):
        needed = mminfo(file)[2] * _BYTES_PER_ENTRY
        check_memory(needed, f"reading {file}", "give Cell Ranger's .h5 file, which is streamed")
        if file.suffix != ".gz":
            return mmread(file, spmatrix=False)
        with igzip.open(file) as stream:
            return mmread(stream, spmatrix=False)
