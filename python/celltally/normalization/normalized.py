"""CLTS applied to the cells themselves."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd
from scipy import sparse

from celltally import __version__
from celltally._utils.arrays import Floats, PathLike
from celltally._utils.decisions import Record, recording, warn
from celltally._utils.errors import InputError, listing
from celltally._utils.options import CltsModel, Sample, Table, options_of, passes_on
from celltally._utils.threads import using_threads
from celltally.data.cells import Cells
from celltally.data.matrices import joined, sliced_matrix
from celltally.io.cells.reader import OpenSource, open_source
from celltally.io.output.atomic import refuse_to_overwrite, replacing_file, replacing_folder
from celltally.reference.clts import Clts
from celltally.reference.counting.pool import Pool
from celltally.reference.reference import Reference
from celltally.results.provenance import describe_record

from .scaling import aligned_matrix, scaled_blocks, scaled_dask_array


@dataclass(frozen=True)
class AffineCounts:
    """Counts under the affine model, `scaled + offset[:, None]`, which is no longer sparse."""

    scaled: Any  # each cell's counts times its scale, in the source's layout
    scale: Floats
    offset: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.scaled.shape

    def toarray(self) -> Any:
        """The values, dense."""
        scaled = self.scaled.compute() if hasattr(self.scaled, "dask") else self.scaled
        dense = scaled.toarray() if sparse.issparse(scaled) else np.array(scaled)
        dense += self.offset[:, None]
        return dense

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.toarray(), dtype)

    def __getitem__(self, key: Any) -> Any:
        """The dense values of some cells, or of `[cells, genes]`."""
        cells, genes = key if isinstance(key, tuple) else (key, slice(None))
        rows, columns = np.arange(self.shape[0])[cells], np.arange(self.shape[1])[genes]
        some = np.atleast_1d(rows)
        part = self.scaled[some][:, np.atleast_1d(columns)]
        values = AffineCounts(part, self.scale[some], self.offset[some]).toarray()
        return values.reshape(rows.shape + columns.shape)


@dataclass(frozen=True)
class _Fit:
    source: OpenSource
    clts: Clts
    factors: pd.DataFrame
    record: Record


def normalize(
    cells: Any,
    *,
    cell_type: str | None = None,
    sample: str | None = None,
    cell_labels: Table = None,
    layer: str | None = None,
    cell_sizes: Table = None,
    same_scale: bool = False,
    model: CltsModel = "proportional",
    baseline: Sample | None = None,
    min_correlation: float | None = None,
    verbatim: bool = False,
    out: PathLike | None = None,
    diagnostics: PathLike | None = None,
    threads: int | None = None,
) -> Any:
    """Put all samples on one scale, keeping the differences in size between cell types (CLTS).

    Args:
        cells: An AnnData, a DataFrame, or a file or folder of cells.
        cell_type: The column of cell type or cluster labels.
        sample: The column of donors or libraries. One sample needs no normalization.
        cell_labels: A table of labels by cell name, for cells that carry none.
        layer: Where the counts are. By default they are looked for.
        cell_sizes: Each type's relative RNA content, in place of the sizes that CLTS finds.
        same_scale: Declare that the samples were sequenced to one depth.
        model: "proportional", or "affine", which also adds an offset to every count.
        baseline: The sample whose scale the others take. By default the best connected.
        min_correlation: Leave out samples whose sizes correlate less with the baseline's.
        verbatim: Take the first sample in sorted order as the baseline, as ReDeconv does.
        out: A file to stream the values to: .h5ad, which keeps the annotations and the counts and
            gains the layer "clts", or .tsv or .csv (also .gz) with genes in rows.
        diagnostics: A folder for the tables of the fit.
        threads: By default, the cores that the process is allowed.

    Returns:
        None if `out` is given. Otherwise cells by genes, aligned with the AnnData and ready to be
        one of its layers: sparse, dense or Dask as the counts are, and a DataFrame for a DataFrame.
        Under the affine model, an `AffineCounts`, whose `toarray()` makes the values.
    """
    for path in filter(None, (out, diagnostics)):
        inputs = [cells, getattr(cells, "filename", None), cell_labels, cell_sizes]
        refuse_to_overwrite(path, inputs)
    with using_threads(threads), ExitStack() as outputs:
        if out is not None:
            from .file import writer_for

            write, draft = writer_for(out), outputs.enter_context(replacing_file(out))
        fit = _fit(
            cells,
            (cell_type, sample, cell_labels, layer),
            cell_sizes=cell_sizes,
            same_scale=same_scale,
            model=model,
            baseline=baseline,
            min_correlation=min_correlation,
            verbatim=verbatim,
        )
        if out is not None:
            write(draft, fit.source, fit.factors)
        if diagnostics is not None:
            _write_diagnostics(Path(diagnostics), fit)
        return None if out else _in_memory(cells, fit, affine=model == "affine")


class CltsOptions(TypedDict, total=False):
    """The options of `normalize` that `clts_factors` takes too."""

    cell_sizes: Table
    same_scale: bool
    model: CltsModel
    baseline: str | None
    min_correlation: float | None
    verbatim: bool


@passes_on({"Options": {name: options_of(normalize)[name] for name in CltsOptions.__annotations__}})
def clts_factors(
    cells: Any,
    *,
    cell_type: str | None = None,
    sample: str | None = None,
    cell_labels: Any = None,
    layer: str | None = None,
    threads: int | None = None,
    **settings: Unpack[CltsOptions],
) -> pd.DataFrame:
    """Each cell's `scale` and `offset`: CLTS turns its count `u` into `u * scale + offset`.

    Both are NaN for a cell that cannot be placed: one without a sample, or of a sample left out.

    Args:
        cells: An AnnData, a DataFrame, or a file or folder of cells.
        cell_type: The column of cell type or cluster labels.
        sample: The column of donors or libraries.
        cell_labels: A table of labels by cell name, for cells that carry none.
        layer: Where the counts are. By default they are looked for.
        threads: By default, the cores that the process is allowed.
    """
    if unknown := settings.keys() - CltsOptions.__annotations__.keys():
        raise InputError(f"there is no option `{min(unknown)}` for the factors of CLTS")
    with using_threads(threads):
        return _fit(cells, (cell_type, sample, cell_labels, layer), **settings).factors


def _fit(cells: Any, labels: tuple[Any, ...], **settings: Any) -> _Fit:
    if isinstance(cells, list | tuple):
        raise InputError("CLTS values are made for one source at a time; join the cells first")
    with recording() as record:
        source = open_source(cells, *labels)
        pool = Pool.count(source.cells)
        # The unit plays no part here, and naming one spares the note on it.
        reference = Reference.from_cells(pool, unit="umi", **settings)
        factors = _factors(pool.cells, reference)
        if source.dataset:
            factors.index = source.dataset.cell_names()
        if (unplaced := factors["scale"].isna().to_numpy()).any():
            samples = source.cells.samples[unplaced].dropna().unique()
            of = f" (of {listing(samples)})" if len(samples) else ""
            warn(
                f"{unplaced.sum():,} cells{of} are unlabelled or left out, and get no CLTS values: "
                "they are empty in a matrix and absent from a text file"
            )
    return _Fit(source, reference.clts, factors, record)


def _factors(cells: Cells, reference: Reference) -> pd.DataFrame:
    """A cell without a type takes its sample's factors, unless each type has its own."""
    moments, clts = reference.moments, reference.clts
    # Code -1, for a missing label, picks the last row or column.
    rows = np.append(moments.samples.get_indexer(cells.samples.categories), -1)
    columns = np.append(moments.cell_types.get_indexer(cells.cell_types.categories), -1)
    factors = {}
    for name, by_group in (("scale", clts.scale), ("offset", clts.offset)):
        table = np.full((len(moments.samples) + 1, len(moments.cell_types) + 1), np.nan)
        if reference.cell_sizes is None:
            table[:-1] = clts.fits[[name]].to_numpy()
        table[moments.sample_codes, moments.type_codes] = by_group
        factors[name] = table[rows[cells.samples.codes], columns[cells.cell_types.codes]]
    if cells.depth_factors is not None:
        factors["scale"] *= cells.depth_factors
    return pd.DataFrame(factors)


def _in_memory(cells: Any, fit: _Fit, *, affine: bool) -> Any:
    scale, offset = fit.factors.fillna(0).to_numpy().T
    matrix = aligned_matrix(fit.source)
    if matrix.dask_array is not None:
        scaled = scaled_dask_array(matrix.dask_array, scale)
    else:
        if matrix.rows and not isinstance(cells, str | os.PathLike):  # joining blocks would copy
            matrix = sliced_matrix(matrix.shape, matrix.rows, [0, matrix.shape[0]])
        scaled = joined(scaled_blocks(fit.source.cells.name, matrix, scale))
    if sparse.issparse(scaled):  # Scanpy does not take SciPy's sparse arrays everywhere
        scaled = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix}[scaled.format](scaled)
    values = AffineCounts(scaled, scale, offset)
    if not isinstance(cells, pd.DataFrame):
        return values if affine else scaled
    table = pd.DataFrame(values.toarray(), fit.factors.index, fit.source.cells.genes.index)
    return table if cells.index.astype(str).equals(table.index) else table.T


def _write_diagnostics(folder: Path, fit: _Fit) -> None:
    about = {
        "version": __version__,
        "command": "normalize",
        "source": fit.source.cells.name,
        "baseline": fit.clts.baseline,
        **describe_record(fit.record),
    }
    with replacing_folder(folder, about) as draft:
        for name, table in fit.clts.tables().items():
            table.to_csv(draft / f"{name}.tsv", sep="\t", index=False)
