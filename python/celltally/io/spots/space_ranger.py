"""Space Ranger's output: which file holds the counts, and where the spots lie."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal import igzip

from celltally._utils.errors import InputError, listing
from celltally.data.dataset import reading
from celltally.data.spots import Layout, TissueImage
from celltally.io.tables.annotation import plain_name
from celltally.io.tables.side_tables import numeric, read_table

from .images import tissue_image

# Downloads from 10x Genomics and from GEO put the sample's name before the usual file names.
_MATRIX = re.compile(r"(.*?)((filtered|raw)_feature_bc_matrix(\.h5)?|matrix\.mtx(\.gz)?)")
_MATRIX_PATTERNS = [
    f"*{kind}_feature_bc_matrix{suffix}" for kind in ("filtered", "raw") for suffix in (".h5", "")
] + ["*matrix.mtx", "*matrix.mtx.gz"]
_POSITION_FILES = ("tissue_positions.parquet", "tissue_positions.csv", "tissue_positions_list.csv")
_X, _Y = "pxl_col_in_fullres", "pxl_row_in_fullres"
_COLUMNS, _USED = ("barcode", "in_tissue", "array_row", "array_col", _Y, _X), ["in_tissue", _X, _Y]
_USUAL_FOLDERS = re.compile(r"outs|binned_outputs|square_\d+um")


@dataclass(frozen=True)
class Run:
    """The files of one section."""

    matrix: Path  # a file, or a folder with a Matrix Market file
    prefix: str

    @property
    def section(self) -> str:
        folders = (folder.name for folder in self.matrix.absolute().parents)
        own = next(name for name in folders if not _USUAL_FOLDERS.fullmatch(name))
        return self.prefix.strip("_-. ") or own

    def companion(self, *names: str) -> Path | None:
        """The first of these files that lies in spatial/ or beside the matrix."""
        folder = self.matrix.parent
        files = (
            place / f"{prefix}{name}{suffix}"
            for prefix in (self.prefix, "")
            for place in (folder / "spatial", folder)
            for name in names
            for suffix in ("", ".gz")
        )
        return next(filter(Path.is_file, files), None)

    @property
    def positions(self) -> Path | None:
        return self.companion(*_POSITION_FILES)


def find_run(path: Path) -> Run | None:
    """The run that `path` names: by its folder, the folder above that, or its matrix."""
    if found := _MATRIX.fullmatch(path.name):
        is_inner = path.is_file() and _MATRIX.fullmatch(path.parent.name)
        return find_run(path.parent) if is_inner else Run(path, found[1])
    if sizes := _bin_folders(path):
        raise InputError(
            f"{path} holds Visium HD bins in {listing(size.name for size in sizes)}; "
            f"name the folder of one size, such as {sizes[len(sizes) // 2]}"
        )
    for folder in (path, path / "outs"):
        for pattern in _MATRIX_PATTERNS:
            matrices = sorted(file for file in folder.glob(pattern) if file.name[0] != ".")
            if len(matrices) > 1:
                names = listing(file.name for file in matrices)
                raise InputError(f"{path} holds several matrices ({names}); name those to use")
            if matrices:
                return find_run(matrices[0])
    return None


def is_space_ranger(path: Path) -> bool:
    """Whether `path` names a run with positions, or the folder above Visium HD's bins."""
    return bool(_bin_folders(path) or ((run := find_run(path)) and run.positions))


def _bin_folders(path: Path) -> list[Path]:
    places = (path, path / "binned_outputs", path / "outs" / "binned_outputs")
    return sorted(folder for place in places for folder in place.glob("square_*um"))


def read_layout(run: Run, barcodes: pd.Index) -> Layout:
    """The places of the matrix's barcodes."""
    if (file := run.positions) is None:
        if "raw_feature_bc_matrix" in run.matrix.name:
            raise InputError(
                f"{run.matrix} includes the spots outside the tissue, and there is no "
                "spatial/tissue_positions.csv beside it to tell which; add that folder, or give "
                "the filtered matrix"
            )
        return Layout()
    with reading(str(file)):
        table = _read_positions(file)
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()]
        raise InputError(f"{file} lists {listing(repeated, 3)} twice; give Space Ranger's file")
    rows = table.index.get_indexer(barcodes)
    if (rows < 0).any():
        raise InputError(
            f"{file} lacks {np.count_nonzero(rows < 0):,} barcodes of {run.matrix}, such as "
            f"{listing(barcodes[rows < 0], 3)}; give the files of one run"
        )
    table, image = table.iloc[rows], _read_image(run)
    return Layout(
        table[[_X, _Y]].to_numpy(float),
        table["in_tissue"].to_numpy() != 0,
        images={} if image is None else {None: image},
    )


def _read_positions(file: Path) -> pd.DataFrame:
    """By barcode. Space Ranger 1 wrote no header, and Visium HD has Parquet."""
    if ".parquet" in file.suffixes:
        with _opened(file) as stream:
            return pd.read_parquet(stream).set_index("barcode")[_USED].astype(float)
    table = read_table(file, what=str(file))
    if "barcode" in map(plain_name, map(str, [table.index.name, *table.columns])):
        table = table.reset_index().rename(columns=lambda name: plain_name(str(name)))
        table = table.rename(columns={plain_name(name): name for name in _COLUMNS})
    else:
        table = read_table(file, what=str(file), header=False).reset_index()
        table.columns = pd.Index([*_COLUMNS, *table.columns][: table.shape[1]])
    if lacking := [name for name in _USED if name not in table]:
        raise InputError(f"{file} lacks the column {listing(lacking)}; give Space Ranger's file")
    return numeric(table.set_index("barcode")[_USED], what=str(file), large=True)


def _read_image(run: Run) -> TissueImage | None:
    if (factors := run.companion("scalefactors_json.json")) is None:
        return None
    for size in ("lowres", "hires"):
        if file := run.companion(f"tissue_{size}_image.png"):
            with reading(str(factors)), _opened(factors) as stream:
                scale = float(json.load(stream)[f"tissue_{size}_scalef"])
            with reading(str(file)), _opened(file) as stream:
                return tissue_image(stream, scale)
    return None


def _opened(file: Path) -> Any:
    return igzip.open(file) if file.suffix == ".gz" else file.open("rb")
