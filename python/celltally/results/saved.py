"""The outcome of an analysis: a few tables and a record of the run, kept in one folder."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import pandas as pd

from celltally import __version__
from celltally._utils.arrays import PathLike
from celltally._utils.decisions import Record
from celltally._utils.errors import InputError
from celltally._utils.notebook import html_view
from celltally.io.output.ownership import WORKBOOK
from celltally.io.output.table_folder import read_tables, writing_tables
from celltally.io.output.workbook import write_workbook

from .exports import about_run
from .provenance import describe_record, describe_settings


@dataclass(frozen=True, repr=False)
class Outcome:
    """A subclass's tables are saved under their names, and its other fields in run.json."""

    command: ClassVar[str]
    indexed: ClassVar[tuple[str, ...]] = ()  # the tables whose row labels matter

    run: dict[str, Any]  # version, command, settings, decisions and warnings

    @classmethod
    def describe(cls, settings: Mapping[str, Any], record: Record) -> dict[str, Any]:
        """The `run` of an analysis with these settings."""
        about = {"version": __version__, "command": cls.command}
        return about | {"settings": describe_settings(settings)} | describe_record(record)

    def save(
        self, folder: PathLike, *, figures: Mapping[str, Any] | None = None, workbook: bool = False
    ) -> None:
        """Write the tables and run.json, whole or not at all.

        Args:
            folder: Where to. Earlier output of the same kind is replaced.
            figures: Figures of `celltally.plotting` to write beside them, by file name.
            workbook: Also write results.xlsx, as `to_excel` does.
        """
        facts = {name: getattr(self, name) for name in self._names(tables=False)}
        with writing_tables(folder, self._flat_tables(), self.run | facts) as draft:
            for name, figure in (figures or {}).items():
                figure.save(draft / name)
            if workbook:
                self.to_excel(draft / WORKBOOK)

    def to_excel(self, path: PathLike) -> None:
        """Write the tables as one workbook, in which names such as 01 or SEPT2 stay text.

        Args:
            path: The file to write, ending in .xlsx.
        """
        write_workbook(path, self._flat_tables(), about_run(self.run, []))

    def _flat_tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name) for name in self._names(tables=True)}
        return tables | {
            name: tables[name].reset_index(allow_duplicates=True) for name in self.indexed
        }

    def _view(self) -> tuple[Any, ...]:
        """A title, then the paragraphs and tables that a notebook shows."""
        return repr(self).splitlines()[0], getattr(self, self._names(tables=True)[0])

    def _repr_html_(self) -> str:
        lines = {key: self.run[key] for key in ("warnings", "decisions")}
        return html_view(*self._view(), **lines)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open a folder that `save` or the command line wrote."""
        tables, run = read_tables(folder)
        if run.get("command") != cls.command:
            raise InputError(f"{folder} is not the output of celltally {cls.command}")
        for name in cls.indexed:
            tables[name] = tables[name].iloc[:, 1:].set_axis(pd.Index(tables[name].iloc[:, 0]))
        facts = {name: run.pop(name) for name in cls._names(tables=False)}
        return cls(run, **tables, **facts)

    @classmethod
    def _names(cls, *, tables: bool) -> list[str]:
        _, *own = fields(cls)
        return [field.name for field in own if (field.type is pd.DataFrame) == tables]
