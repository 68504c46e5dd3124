"""The model that the user asked for, by a formula or by separate options, and its design."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from celltally._utils.decisions import note, warn
from celltally._utils.errors import InputError, listing
from celltally.results.design import Design, design_matrix
from celltally.results.estimates import check_names
from celltally.results.sheet import read_sheet

from .formula import Formula, Variable, parse_formula

_SMALLEST_GROUP = 3


@dataclass(frozen=True)
class Model:
    variables: pd.DataFrame  # the trait and then the covariates, for the usable samples
    design: Design
    subjects: pd.Series | None

    @property
    def tested(self) -> list[int]:
        """The design's columns for the trait and its interactions."""
        trait = self.variables.columns[0]
        return [at for at, column in enumerate(self.design.columns) if trait in column.variables]


def stated_formula(
    formula: str | None,
    trait: str | None,
    covariates: list[str],
    categorical: list[str],
    subject: str | None,
) -> Formula:
    """Either way of stating a model as one formula, with the trait as its first variable."""
    if formula is None:
        if trait is None:
            raise InputError("give the `trait` to test, or a `formula`")
        return Formula(None, list(map(Variable, [trait, *covariates])), [], categorical, subject)
    if covariates:
        raise InputError("with a `formula`, write the `covariates` in it, as in '~ group + age'")
    parsed = parse_formula(formula)
    if subject is not None and parsed.subject not in (None, subject):
        raise InputError(f"`subject` is {subject!r}, but `formula` has {parsed.subject!r}")
    by_name = {v.column: v for v in parsed.variables} | {v.name: v for v in parsed.variables}
    if trait is None:
        trait = parsed.variables[0].name
        if len(parsed.variables) > 1:
            note(f"testing {trait!r}, the formula's first term; name another with `trait`")
    check_names([trait], by_name, "trait", "the formula's terms")
    tested = by_name[trait]
    others = [variable for variable in parsed.variables if variable != tested]
    if twin := next((other for other in others if other.column == tested.column), None):
        raise InputError(
            f"`formula` has both {tested.name} and {twin.name}, so {tested.column!r} has no one "
            "effect to test; keep one"
        )
    return Formula(
        parsed.response,
        [tested, *others],
        parsed.interactions,
        [*categorical, *parsed.categorical],
        subject or parsed.subject,
    )


def build_model(formula: Formula, sheet: Any, fractions: pd.DataFrame, **reading: Any) -> Model:
    """Look the formula's columns up for the samples that have fractions."""
    trait, *covariates = (variable.column for variable in formula.variables)
    columns = read_sheet(
        sheet,
        fractions.index,
        trait=trait,
        covariates=list(dict.fromkeys(covariates)),
        subject=formula.subject,
        categorical=formula.categorical,
        lacks={"that have no fractions": fractions.isna().any(axis=1)},
        **reading,
    )
    variables = pd.DataFrame({v.name: v.values(columns) for v in formula.variables})
    design = design_matrix(
        variables, interactions=[[v.name for v in t] for t in formula.interactions]
    )
    for name, groups in variables.select_dtypes("category").items():
        _warn_of_small_groups(groups, _SMALLEST_GROUP if name == trait else 2)
    subjects = None if formula.subject is None else columns[formula.subject]
    if subjects is not None and subjects.is_unique:
        note(f"no two samples share a {subjects.name!r}, so they are taken as independent")
        subjects = None
    return Model(variables, design, subjects)


def _warn_of_small_groups(groups: pd.Series, least: int) -> None:
    sizes = groups.value_counts(sort=False)
    if len(small := sizes.index[sizes < least]):
        warn(f"{groups.name!r} has under {least} samples of {listing(small)}, too few to test well")
