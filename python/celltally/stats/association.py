"""Fractions against the traits of a sample sheet: one linear model for each cell type."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, check_choice, check_kind, listing
from celltally._utils.options import Column, Columns, TypeGroups, Types, as_names
from celltally.results.estimates import check_names, opened, read_estimate
from celltally.results.result import Result
from celltally.results.saved import Outcome

from .model import build_model, stated_formula

Correction = Literal["fdr_bh", "fdr_by", "holm", "bonferroni"]
_ANY_TYPE = ("fraction", "fractions", "share", "proportion", "y")  # on the left of a formula
_OPTION_IN_FORMULA = re.compile(r"`(trait|covariates)`(?= names)|(?<=out of )`covariates`")


@dataclass(frozen=True, repr=False)
class Association(Outcome):
    """An effect is a change per unit of the trait, or a level minus the control.

    It is in the fraction (0 to 1) or, for a compositional test, in the log2 ratio.
    """

    command: ClassVar[str] = "associate"

    # cell_type, trait, level, control, effect, std_error, lower, upper (95%), p_value,
    # p_adjusted, samples
    table: pd.DataFrame
    # sample, cell_type, fraction, adjusted (to the covariates' means), value (of the trait),
    # fitted, lower, upper (95%); and log_ratio for a compositional test
    data: pd.DataFrame
    trait: str
    covariates: list[str]
    continuous: bool  # whether the trait is a number

    @property
    def compositional(self) -> bool:
        """Whether the effects are log2 fold changes."""
        return bool(self.run["settings"].get("compositional"))

    @property
    def tests(self) -> pd.DataFrame:
        """The rows of `table` for the trait itself, without its interactions."""
        return self.table[self.table["trait"] == self.trait]

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open a folder that `save` or the command line wrote."""
        saved = super().load(folder)
        if saved.continuous:
            return saved
        levels = [saved.tests["control"].iloc[0], *saved.tests["level"].unique()]
        value = pd.Categorical(saved.data["value"], levels)
        return replace(saved, data=saved.data.assign(value=value))

    def _view(self) -> tuple[str, pd.DataFrame]:
        first, sizes = self.table.iloc[0], ["effect", "lower", "upper"]
        what = "log2 fold change" if self.compositional else "Change in percentage points"
        change = "per unit of" if self.continuous else f"from {first['control']!r} in"
        adjusted = f", adjusted for {', '.join(self.covariates)}" if self.covariates else ""
        subject = self.run["settings"].get("subject")
        samples = f"{first['samples']:,} samples" + (f", repeated by {subject}" if subject else "")
        columns = ["cell_type"]
        columns += ["trait"] if len(self.tests) < len(self.table) else []
        columns += ["level"] if self.table["level"].notna().any() else []
        shown = self.table[[*columns, *sizes, "p_value", "p_adjusted"]]
        return (
            f"{what} {change} {self.trait}{adjusted} ({samples})",
            shown if self.compositional else shown.assign(**100 * shown[sizes]),
        )

    def __repr__(self) -> str:
        title, shown = self._view()
        return f"{title}\n{shown.to_string(index=False, float_format='{:.3g}'.format, na_rep='')}"


def associate(
    estimate: Any,
    sheet: Any,
    *,
    trait: Column | None = None,
    covariates: Columns = (),
    formula: Annotated[str, "FORMULA"] | None = None,
    subject: Column | None = None,
    categorical: Columns = (),
    control: Annotated[str, "GROUP"] | None = None,
    missing: Annotated[Iterable[str], "VALUE"] = (),
    cell_types: Types | None = None,
    sums: TypeGroups | None = None,
    rna: bool = False,
    compositional: bool = False,
    relative_to: Types | None = None,
    robust: bool = False,
    correction: Correction = "fdr_bh",
) -> Association:
    """Test whether each type's fraction differs between groups, or moves with a number.

    Args:
        estimate: A Result, its folder or its AnnData, or a table of samples by types.
        sheet: A table with a row per sample, or an AnnData whose obs describes the samples.
        trait: The sheet's column to test: groups or numbers. With a formula, its first term.
        covariates: The sheet's columns to adjust for: groups or numbers.
        formula: The model as R writes it, such as "~ group * time + age + (1 | donor)".
        subject: The column that tells which samples come from one person or animal.
        categorical: Columns that name groups although they hold numbers, such as a batch.
        control: The trait's group that the others are compared with.
        missing: Further codes for a missing value in the sheet. NA alone keeps -999 as a number.
        cell_types: Test only these types or sums.
        sums: Sums of types to test as well, listed under each new name.
        rna: Test shares of RNA, not of cells.
        compositional: Test each type's log ratio to the types that did not change.
        relative_to: The types known not to change, for a compositional test.
        robust: Allow for unequal variances (HC3 standard errors, or CR3 with a subject).
        correction: How p-values are adjusted for the number of tests.
    """
    trait, subject, control = (None if v is None else str(v) for v in (trait, subject, control))
    covariates, categorical, missing = map(as_names, (covariates, categorical, missing))
    cell_types, relative_to = as_names(cell_types), as_names(relative_to)
    settings = dict(locals())
    check_choice("correction", correction, get_args(Correction))
    check_kind("compositional", compositional, bool)
    from .effects import estimate_effects  # statsmodels is slow to load

    with recording() as record:
        stated = stated_formula(formula, trait, covariates, categorical, subject)
        fractions = read_estimate(estimate := opened(estimate), rna=rna)
        types = list(fractions.columns)
        check_names(relative_to, types, "relative_to", "the types")
        members = _chosen(_members(types, sums), cell_types, stated.response)
        if compositional := compositional or bool(relative_to):
            fractions = fractions.mask(fractions.sum(axis=1).eq(0), axis=0)
        try:
            model = build_model(stated, sheet, fractions, control=control, missing=missing)
        except InputError as fault:
            if formula is None:
                raise
            raise InputError(_OPTION_IN_FORMULA.sub("`formula`", str(fault))) from None
        if isinstance(estimate, Result):
            _note_statuses(estimate.samples["status"][model.variables.index])
        table, data = estimate_effects(
            fractions.loc[model.variables.index],
            members,
            model,
            baseline=relative_to if compositional else None,
            robust=robust,
        )
        table = _corrected(table, correction).assign(samples=len(model.variables))
    subject = None if model.subjects is None else stated.subject
    settings |= {"compositional": compositional, "subject": subject}
    run = Association.describe(settings, record) | {"cell_types": types}
    tested, *others = model.variables.columns
    return Association(run, table, data, tested, others, data["value"].dtype.kind == "f")


def _members(types: list[str], sums: Any) -> dict[str, list[str]]:
    """Each type and each sum, with the types that it adds up."""
    if not isinstance(sums, Mapping | None):
        raise InputError("`sums` lists types under each new name, as in {'T': ['CD4', 'CD8']}")
    members = {name: [name] for name in types}
    for name, parts in (sums or {}).items():
        if str(name) in members:
            raise InputError(f"`sums` has {str(name)!r}, which is a type already; use another name")
        members[str(name)] = as_names(parts)
        if not members[str(name)]:
            raise InputError(f"`sums` lists no types under {str(name)!r}")
        check_names(members[str(name)], types, "sums", "the types")
    return members


def _chosen(
    members: dict[str, list[str]], cell_types: list[str], response: str | None
) -> dict[str, list[str]]:
    check_names(cell_types, members, "cell_types", "the types")
    if response is not None and (response in members or response.lower() not in _ANY_TYPE):
        check_names([response], cell_types or members, "formula", "the types")
        cell_types = [response]
    return {name: members[name] for name in cell_types or members}


def _note_statuses(statuses: pd.Series) -> None:
    """A sample can keep its fractions though they are in doubt, and then it is tested."""
    for status, samples in statuses[statuses != "ok"].groupby(statuses):
        note(
            f"the tests include {len(samples):,} of {len(statuses):,} samples with the status "
            f"{status!r} ({listing(samples.index, 3)}); to leave them out, take them off the sheet"
        )


def _corrected(table: pd.DataFrame, correction: str) -> pd.DataFrame:
    from statsmodels.stats.multitest import multipletests

    varies, adjusted = table["p_value"].notna(), np.full(len(table), np.nan)
    if varies.any():
        adjusted[varies] = multipletests(table["p_value"][varies], method=correction)[1]
    if not varies.all():
        note(
            f"no test for {listing(table['cell_type'][~varies].unique())}: the same in all samples"
        )
    return table.assign(p_adjusted=adjusted)
