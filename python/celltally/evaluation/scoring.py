"""Estimated fractions against known ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally._utils.options import Table, Types, as_names
from celltally.io.tables.side_tables import read_table
from celltally.results.estimates import (
    check_names,
    plain,
    read_by_sample,
    read_estimate,
    read_shares,
    respelled,
    share_columns,
    tidy,
    usable_samples,
)
from celltally.results.saved import Outcome

_CONSTANT = 1e-9  # a standard deviation of shares that is only rounding


@dataclass(frozen=True, repr=False)
class Score(Outcome):
    """Shares and errors run from 0 to 1."""

    command: ClassVar[str] = "score"

    pairs: pd.DataFrame  # sample, cell_type, truth, estimate
    types: pd.DataFrame  # cell_type, samples, mean_truth, rmse, mad, bias, relative_error, r
    overall: pd.DataFrame  # one row: samples, rmse, mad, r

    def __repr__(self) -> str:
        overall = self.overall.iloc[0]
        return (
            f"{in_points(self.types)}\nOver {overall['samples']:,.0f} samples the error (rmse) is "
            f"{100 * overall['rmse']:.1f} percentage points."
        )

    def _view(self) -> tuple[Any, ...]:
        return "Errors in percentage points", *map(as_points, (self.overall, self.types))


def score(
    estimate: Any,
    truth: Any,
    *,
    groups: Table = None,
    drop_types: Types | None = None,
    rna: bool = False,
) -> Score:
    """Compare estimated with known fractions, both rescaled to one over the types they share.

    Args:
        estimate: A Result, its folder, or a table of samples by types.
        truth: A table of samples by types: fractions, percentages or numbers of cells.
        groups: Types to sum before comparing, as {name: [types of either table]} or as a table
            of two columns, type and group. Other types are matched by name.
        drop_types: Types of either table to leave out.
        rna: The truth is shares of RNA, not of cells.
    """
    settings = dict(locals())
    with recording() as record:
        estimated = read_estimate(estimate, rna=rna)
        all_types = list(estimated.columns)
        text = read_by_sample(truth, estimated.index, what="the truth")
        dropped, group_of = as_names(drop_types), _read_groups(groups)
        names = [*all_types, *text.columns.difference(all_types, sort=False)]
        check_names(dropped, names, "drop_types", "the types")
        check_names(group_of, names, "groups", "the types")
        text = text.drop(columns=dropped, errors="ignore")
        text = share_columns(text, [*all_types, *group_of], "the truth")
        estimated = estimated.drop(columns=dropped, errors="ignore")
        estimated, known = _matched(estimated, read_shares(text, what="the truth"), group_of)
        pairs = _paired(estimated, known)
    types = errors_by_type(pairs, known.columns)
    run = Score.describe(settings, record) | {"cell_types": all_types}
    return Score(run, pairs, types, overall_errors(pairs, types))


def errors_by_type(pairs: pd.DataFrame, types: pd.Index) -> pd.DataFrame:
    """The scores of both papers for each type of a table like `Score.pairs`."""
    scores = {name: _errors(rows) for name, rows in pairs.groupby("cell_type")}
    table = pd.DataFrame([scores.get(name, {"samples": 0}) for name in types])
    return table.set_axis(types.rename("cell_type")).reset_index()


def overall_errors(pairs: pd.DataFrame, types: pd.DataFrame) -> pd.DataFrame:
    """Errors over all pairs. `r` is the types' mean, as a pooled one rewards knowing the means."""
    errors = _errors(pairs) | {"samples": pairs["sample"].nunique(), "r": types["r"].mean()}
    return pd.DataFrame([errors], columns=["samples", "rmse", "mad", "r"])


def as_points(table: pd.DataFrame) -> pd.DataFrame:
    """A table of scores with shares and errors in percent, rounded for show."""
    shares = table.columns.intersection(["mean_truth", "rmse", "mad", "bias", "relative_error"])
    return table.assign(**(100 * table[shares]).round(1)).round({"r": 2})


def in_points(table: pd.DataFrame) -> str:
    return as_points(table).to_string(index=False, na_rep="")


def _errors(pairs: pd.DataFrame) -> dict[str, float]:
    truth, estimate = pairs["truth"].to_numpy(), pairs["estimate"].to_numpy()
    difference, r = estimate - truth, np.nan
    if len(truth) > 2 and truth.std() > _CONSTANT:
        r = np.corrcoef(truth, estimate)[0, 1] if estimate.std() > _CONSTANT else 0.0
    return {
        "samples": len(truth),
        "mean_truth": truth.mean(),
        "rmse": np.sqrt(np.mean(difference**2)),
        "mad": np.abs(difference).mean(),
        "bias": difference.mean(),
        "relative_error": difference.mean() / truth.mean() if truth.any() else np.nan,
        "r": r,
    }


def _read_groups(groups: Any) -> dict[str, str]:
    """The group of each type that has one."""
    if groups is None:
        return {}
    if isinstance(groups, Mapping):
        links = [(name, str(group)) for group, names in groups.items() for name in as_names(names)]
    else:
        table = read_table(groups, what="`groups`")
        table = respelled(table.reset_index(allow_duplicates=True), ["type", "group"])
        if {"type", "group"} <= set(table.columns):
            table = table[["type", "group"]]
        if table.shape[1] != 2:
            raise InputError("`groups` must be {name: [types]} or have two columns, type and group")
        first_spelling: dict[str, str] = {}
        rows = table.dropna().itertuples(index=False)
        links = [(name, first_spelling.setdefault(plain(group), group)) for name, group in rows]
    group_of: dict[str, str] = {}
    for name, group in links:
        if group_of.setdefault(name, group) != group:
            raise InputError(f"`groups` puts {name!r} into two groups; keep one")
    return group_of


def _matched(
    estimated: pd.DataFrame, known: pd.DataFrame, group_of: dict[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables with the same columns."""
    estimated, known = _summed(estimated, group_of), _summed(known, group_of)
    known = respelled(known, estimated.columns)
    spare = estimated.columns.difference(known.columns, sort=False)
    if len(unmatched := known.columns.difference(estimated.columns, sort=False)):
        raise InputError(
            f"the estimate lacks the truth's {listing(unmatched, 30)}"
            + (f" and has {listing(spare, 30)} unmatched" if len(spare) else "")
            + "; pair types with `groups`, or leave them out with `drop_types`"
        )
    if known.shape[1] < 2:
        raise InputError("the truth must give two or more types; add one for all the other cells")
    if len(spare):
        share = (estimated[spare].sum(axis=1) / estimated.sum(axis=1)).mean()
        note(f"the truth lacks {listing(spare)} ({share:.0%} of the estimate); scored without them")
    shared = estimated.columns.drop(spare)
    return estimated[shared], known[shared]


def _summed(table: pd.DataFrame, group_of: dict[str, str]) -> pd.DataFrame:
    """A group with a missing member is missing."""
    names = pd.Index([group_of.get(name, name) for name in table.columns])
    sums = {name: table.loc[:, names == name].sum(axis=1, skipna=False) for name in names.unique()}
    return pd.DataFrame(sums, table.index)


def _paired(estimated: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Each sample is rescaled over the types that are known for it."""
    lacks = {
        "that have no fractions": estimated.isna().any(axis=1),
        "that have no truth": (known.count(axis=1) < 2) | (known.sum(axis=1) == 0),
    }
    samples = usable_samples(estimated.index, lacks)
    if not len(samples):
        raise InputError("no sample has both fractions and a truth")
    known = known.loc[samples]
    estimated = estimated.loc[samples].where(known.notna())
    if gaps := known.isna().to_numpy().sum():
        note(f"the truth has {gaps:,} missing values; their samples are scored on the other types")
    # An estimate that gives these types nothing at all counts as zero for each.
    estimated = estimated.div(estimated.sum(axis=1).replace(0, 1), axis=0)
    pairs = tidy(truth=known.div(known.sum(axis=1), axis=0), estimate=estimated)
    return pairs.dropna().reset_index(drop=True)
