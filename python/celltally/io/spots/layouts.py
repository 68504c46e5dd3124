"""Where the spots of an AnnData or an R object lie."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError, listing
from celltally.data.dataset import Dataset, reading
from celltally.data.spots import Layout, TissueImage
from celltally.io.cells.stores import opened, read_annotations
from celltally.io.r.objects import as_column, is_r_source, read_r_layout

from .images import tissue_image

_COORDINATE_KEYS = ("spatial", "X_spatial")
_COORDINATE_COLUMNS = (
    ("pxl_col_in_fullres", "pxl_row_in_fullres"),
    ("imagecol", "imagerow"),
    ("x", "y"),
)
_SECTION_COLUMNS = ("section", "library_id", "sample_id", "slice", "sample", "batch")


def read_layout(source: Any, dataset: Dataset, section: str | None, layer: str | None) -> Layout:
    """From wherever Scanpy, Squidpy, Seurat and SpatialExperiment keep it."""
    columns, sections = dataset.columns, None
    if is_r_source(source):
        coordinates, sections, images = _from_r(read_r_layout(source, layer))
    elif isinstance(dataset.origin, Path):
        with opened(dataset.origin) as root:
            coordinates, images = _from_anndata(root.get("obsm", {}), root.get("uns", {}))
    elif dataset.origin is not None:
        with reading(dataset.name):
            coordinates, images = _from_anndata(dataset.origin.obsm, dataset.origin.uns)
    else:
        coordinates, images = None, {}

    if coordinates is None:
        coordinates = _from_columns(columns)
    elif coordinates.ndim != 2 or coordinates.shape[1] not in (2, 3):
        raise InputError(f"the coordinates of {dataset.name} must have two or three columns")
    if section is not None and section not in columns:
        raise InputError(
            f"{dataset.name} has no column {section!r} for `section`; "
            f"its columns are {listing(columns, 20) or 'none'}"
        )
    if section is not None or sections is None:
        column = section or section_column(columns, images)
        sections = None if column is None else columns[column]()
    in_tissue = _flags(columns["in_tissue"]()) if "in_tissue" in columns else None
    return Layout(coordinates, in_tissue, sections, images)


def section_column(columns: Mapping[str, Any], libraries: Any) -> str | None:
    """The column that names the libraries of uns["spatial"], or else one with a usual name."""
    usual = [name for name in _SECTION_COLUMNS if name in columns]
    for name in (*usual, *columns) if len(libraries) > 1 else ():
        if set(map(str, pd.Series(columns[name]()).unique())) <= set(libraries):
            return name
    return next(iter(usual), None)


def _from_anndata(obsm: Any, uns: Any) -> tuple[Any, dict[str | None, TissueImage]]:
    """Takes the mappings of an AnnData, or the groups of its file."""
    table = next((obsm[key] for key in _COORDINATE_KEYS if key in obsm), None)
    if table is not None and not hasattr(table, "shape"):
        table = read_annotations(table)
    images: dict[str | None, TissueImage] = {}
    libraries = uns.get("spatial", {})
    for name in libraries if hasattr(libraries, "keys") else ():
        if not hasattr(library := libraries[name], "keys"):
            continue
        held, factors = library.get("images", {}), library.get("scalefactors", {})
        for size in ("lowres", "hires"):
            if held.get(size) is not None and (key := f"tissue_{size}_scalef") in factors:
                images[str(name)] = tissue_image(held[size], np.asarray(factors[key]).item())
                break
    return None if table is None else np.asarray(table).astype(float), images


def _from_r(layout: Any) -> tuple[Any, Any, dict[str | None, TissueImage]]:
    if layout is None:
        return None, None, {}
    images: dict[str | None, TissueImage] = {}
    for image in layout["images"]:
        if "path" in image:
            with reading(image["path"]), Path(image["path"]).open("rb") as file:
                images[image["section"]] = tissue_image(file, image["scale"])
        else:
            shape = -1, int(image["width"]), int(image["height"])
            pixels = np.asarray(image["values"]).reshape(shape).T  # R's arrays are column-major
            images[image["section"]] = tissue_image(pixels, image["scale"])
    coordinates = np.column_stack([as_column(layout[axis]) for axis in "xy"]).astype(float)
    return coordinates, as_column(layout["sections"]), images


def _from_columns(columns: Mapping[str, Any]) -> Any:
    for pair in _COORDINATE_COLUMNS:
        if set(pair) <= set(columns):
            axes = [pd.to_numeric(np.asarray(columns[name]()), errors="coerce") for name in pair]
            return np.column_stack(axes).astype(float)
    return None


def _flags(column: Any) -> Any:
    """A spot is outside only where the column says so, in numbers, flags or their text."""
    codes, values = pd.factorize(pd.Series(column), use_na_sentinel=False)
    return np.array([str(value).lower() not in ("0", "0.0", "false") for value in values])[codes]
