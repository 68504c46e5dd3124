"""The columns of a sample sheet that a model uses, for the samples that have them all."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.options import as_names

from .estimates import check_names, read_by_sample, refuse_repeats, respelled, usable_samples
from .obs import as_table, is_anndata
from .sheet_values import as_variable, ordered_levels, without_missing

_WHAT = "the sample sheet"


def read_sheet(
    sheet: Any,
    samples: pd.Index,
    *,
    trait: str,
    covariates: Sequence[str] = (),
    batch: str | None = None,
    subject: str | None = None,
    categorical: Collection[str] = (),
    control: str | None = None,
    missing: Collection[str] = (),
    lacks: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The trait, the covariates, the batch and then the subject, for the samples that can be used.

    Each column is floats, or a Categorical whose first level is its baseline.

    Args:
        sheet: A table with a row per sample.
        samples: The samples to look up, in the order wanted.
        trait: The column to test.
        covariates: The columns to adjust for.
        batch: A column to adjust for that always names groups. It may hold just one.
        subject: A column that tells which samples are repeated measures. It is not for the design.
        categorical: Columns that name groups although they hold numbers.
        control: The trait's baseline.
        missing: Further values that stand for a missing one.
        lacks: Flags over `samples` for those to leave out, by reason: "that have no fractions".
    """
    if trait in covariates:
        raise InputError(f"{trait!r} is the `trait`; take it out of `covariates`")
    if trait == batch:
        raise InputError(f"{trait!r} is the `trait`, so it cannot also be the `batch`")
    if subject in (trait, *covariates):
        raise InputError(f"{subject!r} is the `subject`, so it cannot also be a term of the model")
    batches, subjects = as_names(batch), as_names(subject)
    names = [trait, *(name for name in covariates if name != batch), *batches, *subjects]
    sheet = as_table(sheet, samples)
    table = respelled(read_by_sample(sheet, samples, what=_WHAT), [*names, *categorical])
    options = {"trait": [trait], "covariates": covariates, "batch": batches, "subject": subjects}
    for option, given in (options | {"categorical": list(categorical)}).items():
        check_names(given, table.columns, option, "the sheet's columns")
    refuse_repeats(table[names].columns, "column", _WHAT)
    declared = declared_levels(sheet, pd.Index(names))
    as_groups = {*categorical, *declared, *batches, *subjects}
    as_groups |= set() if control is None else {trait}
    text = pd.DataFrame(
        {name: without_missing(table[name], missing, groups=name in as_groups) for name in names}
    )
    text.attrs = table.attrs
    unlisted = {"that the sheet says nothing of": table.isna().all(axis=1)}
    text = _complete_rows(text, {**(lacks or {}), **unlisted})
    variables = {}
    for name, column in text.items():
        values = column if name in as_groups else as_variable(column)
        if values.nunique() < 2 and name != batch:
            raise InputError(
                f"all {len(text):,} usable samples have the same {name!r} ({column.iloc[0]!r}), "
                "so it cannot be tested or adjusted for; leave it out"
            )
        if values.dtype.kind != "f":
            baseline = control if name == trait else None
            levels = ordered_levels(values, declared.get(name, []), baseline)
            values = values.astype(pd.CategoricalDtype(levels))
        elif 2 < values.nunique() <= min(8, len(values) / 3):
            note(f"{name!r} is taken as a number; if it names groups, put it in `categorical`")
        variables[name] = values
    return pd.DataFrame(variables)


def _complete_rows(text: pd.DataFrame, lacks: dict[str, Any]) -> pd.DataFrame:
    blank = {f"without {name!r}": column.isna() for name, column in text.items()}
    samples = usable_samples(text.index, lacks | blank)
    if len(samples) < 3:
        raise InputError(
            f"only {len(samples)} samples can be used and have {listing(text.columns)}; "
            "a test needs three"
        )
    return text.loc[samples]


def without_blanks(text: pd.DataFrame) -> pd.DataFrame:
    """Columns of groups, trimmed, with the words and codes for a missing value marked as such."""
    return pd.DataFrame({name: without_missing(cells, groups=True) for name, cells in text.items()})


def declared_levels(sheet: Any, names: pd.Index) -> dict[str, list[str]]:
    """The levels of the categorical columns of a DataFrame or an obs, in their order."""
    sheet = sheet.obs if is_anndata(sheet) else sheet
    if not isinstance(sheet, pd.DataFrame):
        return {}
    factors = respelled(sheet.select_dtypes("category").rename(columns=str), names).items()
    return {name: [str(level).strip() for level in c.cat.categories] for name, c in factors}
