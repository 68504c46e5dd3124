"""The answer for a cohort, and the folder that holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import celltally
from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError
from celltally.io.output.atomic import located
from celltally.io.output.ownership import WORKBOOK
from celltally.io.output.table_folder import read_tables, writing_tables

from .exports import as_anndata, result_view, write_result_workbook

if TYPE_CHECKING:
    from anndata import AnnData

_BY_SAMPLE = ("fractions", "rna_fractions", "total_rna_fractions", "samples")


@dataclass(frozen=True, repr=False)
class Result:
    """Tables are indexed by sample, in the bulk's order. A refused sample's row is NaN."""

    rna_fractions: pd.DataFrame  # samples by types: shares of RNA
    cell_fractions: pd.DataFrame | None  # None if the reference does not know its cell sizes
    samples: pd.DataFrame  # status, unexplained, and the method's other diagnostics
    intervals: pd.DataFrame | None  # sample, cell_type, fraction, lower, upper (90%)
    run: dict[str, Any]  # version, settings, inputs, decisions, warnings and their records
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # the method's own
    rna_intervals: pd.DataFrame | None = None  # as `intervals`, for the shares of RNA
    # Samples by types and, last, "unexplained": shares of all the RNA.
    total_rna_fractions: pd.DataFrame | None = None
    images: dict[str, bytes] = field(default_factory=dict)  # of spots' tissue: PNG by file name

    @property
    def fractions(self) -> pd.DataFrame:
        """Samples by types: shares of cells."""
        if self.cell_fractions is None:
            raise InputError(
                "sorted profiles do not tell how much RNA a cell holds, so there are only RNA "
                "fractions; give `cell_sizes` for shares of cells"
            )
        return self.cell_fractions

    def facts(self, kind: str) -> list[dict[str, Any]]:
        """The facts of each decision or warning of this kind, such as "bulk_unit"."""
        if "records" not in self.run:  # version 0.1.0 kept only text; its report needs this one
            learned = any("bias from the cohort" in line for line in self.run["decisions"])
            return [{}] if learned and kind == "cohort_bias" else []
        return [record["facts"] for record in self.run["records"] if record["kind"] == kind]

    def save(self, folder: PathLike, *, report: bool = False, workbook: bool = False) -> None:
        """Write the tables and run.json, whole or not at all.

        Args:
            folder: Where to. An earlier result there is replaced.
            report: Also write report.html, one page with the figures, warnings and methods.
            workbook: Also write results.xlsx, as `to_excel` does.
        """
        with self.saving(folder, report=report, workbook=workbook):
            pass

    @contextmanager
    def saving(
        self, folder: PathLike, *, report: bool = False, workbook: bool = False
    ) -> Iterator[Path]:
        """As `save`, and yield the draft of the folder for further files."""
        with writing_tables(folder, self._flat_tables(), self.run) as draft:
            for name, png in self.images.items():
                (draft / name).write_bytes(png)
            if report:  # by its public name, since the report builds on this package
                celltally.write_report(self, draft / "report.html")
            if workbook:
                self.to_excel(draft / WORKBOOK)
            yield draft

    def to_excel(self, path: PathLike) -> None:
        """Write the tables as one workbook, in which names such as 01 or SEPT2 stay text.

        Args:
            path: The file to write, ending in .xlsx.
        """
        write_result_workbook(path, self._flat_tables(), self.run)

    def to_anndata(self, *, rna: bool = False) -> "AnnData":
        """Samples by types, with `samples` as obs, and each table of shares or bounds as a layer.

        Args:
            rna: Put shares of RNA in X. They are there anyway if there are no shares of cells.
        """
        return as_anndata(self, rna)

    def _flat_tables(self) -> dict[str, pd.DataFrame]:
        """Every table under its file's name, with the samples' names as a column."""
        by_sample = (
            self.cell_fractions,
            self.rna_fractions,
            self.total_rna_fractions,
            self.samples,
        )
        tables = {
            name: table.reset_index(allow_duplicates=True)
            for name, table in zip(_BY_SAMPLE, by_sample, strict=True)
            if table is not None
        }
        intervals = {"intervals": self.intervals, "rna_intervals": self.rna_intervals}
        tables |= self.tables | {name: rows for name, rows in intervals.items() if rows is not None}
        return tables

    @classmethod
    def load(cls, folder: PathLike) -> Result:
        """Open a folder that `save` or the command line wrote."""
        tables, run = read_tables(folder)
        if "rna_fractions" not in tables:
            raise InputError(f"{folder} is not the output of celltally deconvolve")
        cells, rna, total, samples = (_indexed(tables.pop(name, None)) for name in _BY_SAMPLE)
        for table in (cells, rna, total):
            if table is not None:
                table.columns.name = "cell_type"
        intervals, rna_intervals = tables.pop("intervals", None), tables.pop("rna_intervals", None)
        named = set(tables["sections"]["image"]) if "sections" in tables else ()
        images = {f.name: f.read_bytes() for f in located(folder).iterdir() if f.name in named}
        return cls(rna, cells, samples, intervals, run, tables, rna_intervals, total, images)

    def __repr__(self) -> str:
        what, shown = "cells", self.cell_fractions
        if shown is None:
            what, shown = "RNA", self.rna_fractions
        return f"Shares of {what} by {self.run['settings']['method']}\n{shown.round(3)}"

    def _repr_html_(self) -> str:
        return result_view(self)


def _indexed(table: pd.DataFrame | None) -> Any:
    return None if table is None else table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))
