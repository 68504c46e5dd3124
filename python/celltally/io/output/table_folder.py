"""A folder of tab-separated tables with a run.json, which reads back exactly."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError

from .atomic import located, replacing_folder
from .ownership import JOURNAL, MANIFEST
from .text_table import write_tsv

FORMAT_VERSION = 1
# From 3.1 on pandas reads every digit unasked, and warns if it is asked to.
_IS_OLDER_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_NUMBERS = {"float_precision": "round_trip"} if _IS_OLDER_PANDAS else {}


@contextmanager
def writing_tables(
    folder: PathLike, tables: Mapping[str, pd.DataFrame], run: Mapping[str, Any]
) -> Iterator[Path]:
    """Write the tables, without their row labels, and yield the draft folder for other files."""
    # Names such as 01 and NA come back as they were only if the reader knows they are text.
    text_columns = {
        name: [i for i, dtype in enumerate(table.dtypes) if dtype.kind not in "fiub"]
        for name, table in tables.items()
    }
    manifest = {**run, "format_version": FORMAT_VERSION, "text_columns": text_columns}
    with replacing_folder(folder, manifest) as draft:
        for name, table in tables.items():
            write_tsv(draft / f"{name}.tsv", table)
        yield draft


def read_tables(folder: PathLike) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables and the run that `writing_tables` was given."""
    try:
        run = json.loads((located(folder) / MANIFEST).read_bytes())
        version, text_columns = run.pop("format_version"), run.pop("text_columns")
        del run["files"]
        tables = {
            name: _read(located(folder) / f"{name}.tsv", text)
            for name, text in text_columns.items()
        }
    except (OSError, ValueError, KeyError) as fault:
        if (located(folder) / JOURNAL).exists():
            raise InputError(
                f"the run that was writing {folder} was stopped; run it again"
            ) from None
        raise InputError(f"{folder} is not a whole result of celltally ({fault})") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}; upgrade celltally")
    return tables, run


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
        **_EXACT_NUMBERS,
    )
    return table.set_axis(header.to_list(), axis=1)
