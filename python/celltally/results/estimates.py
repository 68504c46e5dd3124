"""Estimated fractions, and the user's tables about the same samples."""

import os
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.names import are_among
from celltally.io.output.atomic import located
from celltally.io.tables.numbers import holds_numbers
from celltally.io.tables.side_tables import numeric, read_table

from .obs import as_table, is_anndata
from .result import Result

_SAMPLE_COLUMNS = ("sample", "sampleid", "samplename")
_MARK_IN_NUMBER = re.compile(r"(?:(?<=\d)[\s_.,]+|(?<![\w.])\.)(?=\d)")


def opened(estimate: Any) -> Any:
    """The Result in a folder. Any other estimate as it is."""
    is_folder = isinstance(estimate, str | os.PathLike) and located(estimate).is_dir()
    return Result.load(estimate) if is_folder else estimate


def read_estimate(estimate: Any, *, rna: bool = False) -> pd.DataFrame:
    """Samples by types, from a Result, its folder or a table. A refused sample's row is NaN."""
    if isinstance(estimate := opened(estimate), Result):
        return estimate.rna_fractions if rna else estimate.fractions
    if is_anndata(estimate):
        layer = "rna_fractions" if rna else "fractions"
        if layer not in estimate.layers:
            raise InputError(f"the AnnData has no layer {layer!r}; make it with to_anndata()")
        return estimate.to_df(layer).rename_axis(index="sample", columns="cell_type")
    if rna:
        raise InputError("`rna` chooses between a result's two tables; give the result's folder")
    text = read_table(estimate, what="the fractions")
    named = [column for column in text if plain(column) in _SAMPLE_COLUMNS]
    if named and plain(text.index.name or "") not in _SAMPLE_COLUMNS:
        text = text.reset_index(drop=text.index.name is None).set_index(named[0])
    return read_shares(share_columns(text, (), "the fractions"), what="the fractions")


def read_shares(text: pd.DataFrame, *, what: str) -> pd.DataFrame:
    """A table of text as amounts of each type in each sample, on the scale that it has."""
    refuse_repeats(text.index, "sample", what)
    refuse_repeats(text.columns, "column", what)
    if text.empty:
        raise InputError(f"{what} must have a row per sample and a column per cell type")
    shares = numeric(text.replace(r"\s*%$", "", regex=True), what=what)
    if len(faults := np.argwhere((shares < 0) | np.isinf(shares))):
        row, column = faults[0]
        raise InputError(
            f"{what} gives {text.columns[column]!r} the share {text.iat[row, column]} in sample "
            f"{text.index[row]!r}; shares are finite and not negative"
        )
    shares.index, shares.columns = shares.index.astype(str), shares.columns.astype(str)
    return shares.rename_axis(index="sample", columns="cell_type")


def share_columns(text: pd.DataFrame, types: Iterable[str], what: str) -> pd.DataFrame:
    """The table without its empty columns, and those of words that name none of the `types`."""
    text = text.dropna(axis=1, how="all")
    has_numbers = [holds_numbers(column.dropna().str.rstrip("%")) for _, column in text.items()]
    kept = text.columns.map(plain).isin(list(map(plain, types))) | np.array(has_numbers, bool)
    if not kept.all():
        note(f"set aside the columns of text in {what}: {listing(text.columns[~kept])}")
    return text.loc[:, kept]


def read_by_sample(source: Any, samples: pd.Index, *, what: str) -> pd.DataFrame:
    """A table of text with one row for each of `samples`, missing where the source has none.

    The samples may be named in any column, or in the header.
    """
    table = _keyed_by(read_table(as_table(source, samples), what=what), samples, what)
    table = table[are_among(table.index, samples)]
    refuse_repeats(table.index, "sample", what)
    return table.reindex(samples)


def _keyed_by(table: pd.DataFrame, samples: pd.Index, what: str) -> pd.DataFrame:
    keys = [table.index, *(pd.Index(column) for _, column in table.items())]
    found = np.array([are_among(samples, key).sum() for key in keys])
    if are_among(samples, table.columns).sum() > found.max():
        return table.T
    if not found.any():
        raise InputError(
            f"{what} names none of the samples ({listing(samples, 3)}); "
            f"its rows are {listing(table.index, 3)}"
        )
    # Where samples are numbered, row numbers or ages can pass for their names.
    declared = [i for i in np.flatnonzero(found) if plain(keys[i].name or "") in _SAMPLE_COLUMNS]
    best, *rivals = declared[:1] or np.flatnonzero(found == found.max())
    if rival := next((i for i in rivals if not keys[i].equals(keys[best])), None):
        raise InputError(
            f"both {keys[best].name or 'the first column'!r} and {keys[rival].name!r} of {what} "
            "could name the samples; call the right one 'sample'"
        )
    if best == 0:
        return table
    others = table.iloc[:, np.arange(table.shape[1]) != best - 1]
    if table.index.name:
        others = others.reset_index(allow_duplicates=True)
    return others.set_axis(keys[best])


def plain(name: str) -> str:
    """A name without what varies as people retype it: case, separators and letter forms.

    A mark that is part of a number stays, as a point: 1.5, .5 and 1_5 are not 15 or 5.
    """
    parts = _MARK_IN_NUMBER.split(unicodedata.normalize("NFKC", name).casefold())
    return ".".join(re.sub(r"[\s_.]+", "", part) for part in parts)


def respelled(table: pd.DataFrame, wanted: Iterable[str]) -> pd.DataFrame:
    """The table with each column that plainly means just one of the `wanted` names so named."""

    def by_plain_name(names: Iterable[str]) -> pd.Series:
        spellings = pd.Series({name: plain(name) for name in names}, dtype=object)
        single = spellings.drop_duplicates(keep=False)
        return pd.Series(single.index, single)

    old, new = by_plain_name(table.columns).align(by_plain_name(wanted), join="inner")
    return table.rename(columns=dict(zip(old, new, strict=True)))


def refuse_repeats(names: pd.Index, kind: str, what: str) -> None:
    """Stop if a name that must stand for one thing occurs twice."""
    if names.has_duplicates:
        repeated = names[names.duplicated()].unique()
        raise InputError(f"{what} has the {kind} {listing(repeated)} twice; keep one")


def usable_samples(samples: pd.Index, lacks: dict[str, Any]) -> pd.Index:
    """The samples that lack nothing. The others are counted under the first thing they lack."""
    usable = np.ones(len(samples), bool)
    for lack, flags in lacks.items():
        if len(names := samples[usable & np.asarray(flags)]):
            note(f"left out {len(names):,} of {len(samples):,} samples {lack}: {listing(names, 3)}")
        usable &= ~np.asarray(flags)
    return samples[usable]


def check_names(names: Iterable[str], known: Iterable[str], option: str, what: str) -> None:
    """Refuse names in the user's `option` that are not among the `known` ones, called `what`."""
    known = list(known)
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"`{option}` names {listing(unknown)}, but {what} are {listing(known, 40)}"
        )


def tidy(**tables: pd.DataFrame) -> pd.DataFrame:
    """Samples-by-types tables with the same labels, as one row per sample and type."""
    first = next(iter(tables.values()))
    return long_table(first.index, first.columns, **tables)


def long_table(samples: pd.Index, types: pd.Index, /, **values: Any) -> pd.DataFrame:
    """One row per sample and type, with a column for each array of samples by types."""
    labels = {"sample": np.repeat(samples, len(types)), "cell_type": np.tile(types, len(samples))}
    return pd.DataFrame(labels | {name: np.ravel(array) for name, array in values.items()})
