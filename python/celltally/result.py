"""The answer for a cohort, and the folder that holds it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .arrays import PathLike
from .errors import InputError
from .io.atomic import MANIFEST, replacing_folder

FORMAT_VERSION = 1
_BY_SAMPLE = ("fractions", "rna_fractions", "samples")


@dataclass(frozen=True, repr=False)
class Result:
    """Tables are indexed by sample, in the bulk's order. A refused sample's row is NaN."""

    rna_fractions: pd.DataFrame  # samples by types: shares of RNA
    cell_fractions: pd.DataFrame | None  # None if the reference does not know its cell sizes
    samples: pd.DataFrame  # status, unexplained, and the method's other diagnostics
    intervals: pd.DataFrame | None  # sample, cell_type, fraction, lower, upper (90%)
    run: dict[str, Any]  # version, settings, inputs, decisions and warnings
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # the method's own

    @property
    def fractions(self) -> pd.DataFrame:
        """Samples by types: shares of cells."""
        if self.cell_fractions is None:
            raise InputError(
                "sorted profiles do not tell how much RNA a cell holds, so there are only RNA "
                "fractions; give `cell_sizes` for shares of cells"
            )
        return self.cell_fractions

    def save(self, folder: PathLike) -> None:
        """Write the tables and run.json into `folder`, whole or not at all."""
        by_sample = (self.cell_fractions, self.rna_fractions, self.samples)
        tables = {
            name: table.reset_index(allow_duplicates=True)
            for name, table in zip(_BY_SAMPLE, by_sample, strict=True)
            if table is not None
        }
        tables |= self.tables | ({} if self.intervals is None else {"intervals": self.intervals})
        # Names such as 01 and NA come back as they were only if the reader knows they are text.
        text_columns = {
            name: [i for i, dtype in enumerate(table.dtypes) if dtype.kind not in "fiub"]
            for name, table in tables.items()
        }
        manifest = {**self.run, "format_version": FORMAT_VERSION, "text_columns": text_columns}
        with replacing_folder(folder, manifest) as draft:
            for name, table in tables.items():
                table.to_csv(draft / f"{name}.tsv", sep="\t", index=False)

    @classmethod
    def load(cls, folder: PathLike) -> "Result":
        """Open a folder that `save` or the command line wrote."""
        try:
            run = json.loads((Path(folder) / MANIFEST).read_bytes())
            version, text_columns = run.pop("format_version"), run.pop("text_columns")
            del run["files"]
            tables = {
                name: _read(Path(folder) / f"{name}.tsv", text)
                for name, text in text_columns.items()
            }
        except (OSError, ValueError, KeyError) as fault:
            raise InputError(f"{folder} is not a whole result of celltally ({fault})") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{folder} has format version {version}; upgrade celltally")
        cells, rna, samples = (_indexed(tables.pop(name, None)) for name in _BY_SAMPLE)
        for table in (cells, rna):
            if table is not None:
                table.columns.name = "cell_type"
        return cls(rna, cells, samples, tables.pop("intervals", None), run, tables)

    def __repr__(self) -> str:
        what, shown = "cells", self.cell_fractions
        if shown is None:
            what, shown = "RNA", self.rna_fractions
        return f"Shares of {what} by {self.run['settings']['method']}\n{shown.round(3)}"


def _read(path: Path, text_columns: list[int]) -> pd.DataFrame:
    header = pd.read_csv(path, sep="\t", header=None, nrows=1, dtype=str, na_filter=False).iloc[0]
    table = pd.read_csv(
        path,
        sep="\t",
        header=0,
        names=range(len(header)),
        dtype=dict.fromkeys(text_columns, str),
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
    return table.set_axis(header.to_list(), axis=1)


def _indexed(table: pd.DataFrame | None) -> Any:
    return None if table is None else table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))
