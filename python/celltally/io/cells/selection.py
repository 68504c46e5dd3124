"""Which cells to use: those that `where` picks, from one tissue and one kind of suspension."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags
from celltally._utils.decisions import note
from celltally._utils.errors import TABLE_ROW, InputError, listing
from celltally._utils.options import as_names

from .labels import Columns, as_labels, column_labels

# Per column, and whether its values are wanted (True) or unwanted: the values.
Conditions = dict[tuple[str, bool], list[str]]

_ANY = "*"
_MOST_ROWS = 12
_MOST_LOST = 0.05  # of the cells left out, to be of types that the others lack


def read_conditions(where: Any) -> Conditions:
    """From texts such as "tissue=lung" and "disease!=normal", or a mapping of columns to values."""
    if isinstance(where, Mapping | pd.Series):
        pairs = [((str(key), True), text) for key, own in where.items() for text in _texts(own)]
    else:
        pairs = list(map(_parse, as_names(where)))
    conditions: Conditions = defaultdict(list)
    for key, value in pairs:
        conditions[key].append(value)
    return dict(conditions)


def _texts(values: Any) -> list[str]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    if not (texts := list(as_labels(list(values) if several else [values]).categories)):
        raise InputError("`where` gives a column no value; name one or more for each")
    return texts


def _parse(text: str) -> tuple[tuple[str, bool], str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'`where` takes "column=value" or "column!=value", not {text!r}')
    key = column.removesuffix("!").strip(), not column.endswith("!")
    return key, value.removeprefix("=").strip()


def meeting(conditions: Conditions, owner: str, columns: Columns, count: int) -> Flags:
    """The cells that have one of the wanted values, and none of the unwanted, in every column."""
    chosen = np.ones(count, bool)
    for (key, wanted), values in conditions.items():
        labels = column_labels(owner, columns, "where", key)
        named = [_spelling(value, labels.categories, owner, key) for value in values]
        chosen &= (labels.isin(named) | (_ANY in values)) == wanted
    if conditions:
        if not chosen.any():
            raise InputError(f"no cell of {owner} meets all the conditions of `where`; drop one")
        note(
            f"{owner}: `where` keeps {chosen.sum():,} of {count:,} cells",
            "where",
            cells=int(chosen.sum()),
            conditions=[
                f"{key}{'=' if wanted else '!='}{value}"
                for (key, wanted), values in conditions.items()
                for value in values
            ],
        )
    return chosen


def _spelling(value: str, labels: pd.Index, owner: str, key: str) -> str:
    """The value as the column spells it."""
    if value in labels or value == _ANY:
        return value
    if len(alike := labels[labels.str.strip().str.casefold() == value.casefold()]) == 1:
        return alike[0]
    raise InputError(
        f"`where`: no cell of {owner} has {value!r} as its {key}; they have {listing(labels, 30)}"
    )


def refuse_mixture(
    owner: str, key: str, values: pd.Categorical, types: pd.Categorical, samples: pd.Categorical
) -> None:
    """Stop, with a table of what there is to choose from, if the cells differ in a column."""
    if len(values.dropna().unique()) < 2:
        return
    cells = pd.DataFrame({key: values, "types": types, "samples": samples})
    groups = cells.groupby(key, observed=True)
    table = groups.nunique().assign(cells=groups.size())
    table = table.sort_values("cells", ascending=False, kind="stable")
    rows = [(key, "cells", "types", "samples")] + [
        (" ".join(str(name).split()), *(f"{row[part]:,}" for part in ("cells", "types", "samples")))
        for name, row in table.head(_MOST_ROWS).iterrows()
    ]
    width = max(len(name) for name, *_ in rows)
    lines = [f"{name:{width}} {a:>11} {b:>6} {c:>8}" for name, a, b, c in rows]
    if len(table) > _MOST_ROWS:
        lines.append(f"and {len(table) - _MOST_ROWS} more")
    heading = (
        f"{owner} mixes {len(table)} values of {key}; choose with `where` "
        f'"{key}={table.index[0]}", or pool them all with "{key}={_ANY}"'
    )
    raise InputError(TABLE_ROW.join([heading, *lines]))


def can_spare(types: pd.Categorical, left_out: Flags) -> bool:
    """Whether nearly all the cells to leave out are of types that the other cells have too."""
    own = types[left_out].dropna()
    return bool((~own.isin(types[~left_out].unique())).sum() <= _MOST_LOST * len(own))


def types_lost(types: pd.Categorical, left_out: Flags) -> str:
    """The end of a note that names the types that go with the cells left out, if any do."""
    lost = set(types[left_out].dropna().unique()).difference(types[~left_out].unique())
    return f", and with them {listing(sorted(lost))}" if lost else ""


def only(labels: pd.Categorical, kept: Flags) -> pd.Categorical:
    """The labels of the kept cells; the others have none."""
    codes = np.where(kept, labels.codes, -1)
    return pd.Categorical.from_codes(codes, labels.categories, validate=False)


def one_population(
    owner: str, columns: Columns, named: set[str], types: pd.Categorical, samples: pd.Categorical
) -> Flags:
    """The labelled cells, if they are of one organism and tissue, and of cells or nuclei only.

    A column that `where` has `named` is left to the user.
    """
    kept = types.codes >= 0

    def values(key: str) -> pd.Categorical | None:
        is_open = key in columns and named.isdisjoint((key, f"{key}_ontology_term_id"))
        return only(as_labels(columns[key]()), kept) if is_open else None

    for key in ("organism", "tissue"):
        if (own := values(key)) is not None:
            refuse_mixture(owner, key, own, types, samples)
    suspensions = values("suspension_type")
    if (
        suspensions is not None
        and len(counts := suspensions.value_counts().loc[lambda n: n > 0]) > 1
    ):
        left_out = kept & (suspensions != counts.idxmax())
        if not can_spare(types, left_out):
            refuse_mixture(owner, "suspension_type", suspensions, types, samples)
        note(
            f"{owner}: kept the commonest suspension_type, {counts.idxmax()!r}, and left out "
            f"{left_out.sum():,} cells{types_lost(types, left_out)}; `where` can choose another",
            "one_suspension",
        )
        kept &= ~left_out
    return kept
