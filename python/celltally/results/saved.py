"""The outcome of an analysis: a few tables and a record of the run, kept in one folder."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import pandas as pd

from celltally import __version__
from celltally._utils.arrays import PathLike
from celltally._utils.decisions import Record
from celltally._utils.errors import InputError
from celltally.io.output.table_folder import read_tables, writing_tables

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

    def save(self, folder: PathLike, *, figures: Mapping[str, Any] | None = None) -> None:
        """Write the tables and run.json, whole or not at all.

        Args:
            folder: Where to. Earlier output of the same kind is replaced.
            figures: Figures of `celltally.plotting` to write beside them, by file name.
        """
        tables = {name: getattr(self, name) for name in self._names(tables=True)}
        tables |= {name: tables[name].reset_index(allow_duplicates=True) for name in self.indexed}
        facts = {name: getattr(self, name) for name in self._names(tables=False)}
        with writing_tables(folder, tables, self.run | facts) as draft:
            for name, figure in (figures or {}).items():
                figure.save(draft / name)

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
