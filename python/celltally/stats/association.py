"""Fractions against the traits of a sample sheet: one linear model for each cell type."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.decisions import note, recording, warn
from celltally._utils.errors import InputError, check_choice, listing
from celltally._utils.options import Column, Columns, Types, as_names
from celltally.results.design import design_matrix
from celltally.results.estimates import check_names, read_estimate, tidy
from celltally.results.saved import Outcome
from celltally.results.sheet import read_sheet

Correction = Literal["fdr_bh", "fdr_by", "holm", "bonferroni"]
_SMALLEST_GROUP = 3


@dataclass(frozen=True, repr=False)
class Association(Outcome):
    """An effect is the change in a fraction (0 to 1) per unit, or a level minus the control."""

    command: ClassVar[str] = "associate"

    # cell_type, trait, level, control, effect, std_error, lower, upper (95%), p_value,
    # p_adjusted, samples
    table: pd.DataFrame
    # sample, cell_type, fraction, adjusted (to the covariates' means), value (of the trait)
    data: pd.DataFrame
    trait: str
    covariates: list[str]
    continuous: bool  # whether the trait is a number

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open a folder that `save` or the command line wrote."""
        saved = super().load(folder)
        if saved.continuous:
            return saved
        levels = [saved.table["control"].iloc[0], *saved.table["level"].unique()]
        value = pd.Categorical(saved.data["value"], levels)
        return replace(saved, data=saved.data.assign(value=value))

    def __repr__(self) -> str:
        first, sizes = self.table.iloc[0], ["effect", "lower", "upper"]
        change = "per unit of" if self.continuous else f"from {first['control']!r} in"
        adjusted = f", adjusted for {', '.join(self.covariates)}" if self.covariates else ""
        columns = ["cell_type", *([] if self.continuous else ["level"]), *sizes]
        shown = self.table[[*columns, "p_value", "p_adjusted"]].assign(**100 * self.table[sizes])
        return (
            f"Change in percentage points {change} {self.trait}{adjusted} ({first['samples']:,} "
            f"samples)\n{shown.to_string(index=False, float_format='{:.3g}'.format, na_rep='')}"
        )


def associate(
    estimate: Any,
    sheet: Any,
    *,
    trait: Column,
    covariates: Columns = (),
    categorical: Columns = (),
    control: Annotated[str, "GROUP"] | None = None,
    missing: Annotated[Iterable[str], "VALUE"] = (),
    cell_types: Types | None = None,
    rna: bool = False,
    robust: bool = False,
    correction: Correction = "fdr_bh",
) -> Association:
    """Test whether each type's fraction differs between groups, or moves with a number.

    Args:
        estimate: A Result, its folder, or a table of samples by types.
        sheet: A table with a row per sample.
        trait: The sheet's column to test: groups or numbers.
        covariates: The sheet's columns to adjust for: groups or numbers.
        categorical: Columns that name groups although they hold numbers, such as a batch.
        control: The trait's group that the others are compared with.
        missing: The sheet's own codes for a missing value. No other number is then taken for one.
        cell_types: Test only these.
        rna: Test shares of RNA, not of cells.
        robust: Allow for unequal variances (HC3 standard errors).
        correction: How p-values are adjusted for the number of tests.
    """
    trait, covariates, categorical = str(trait), as_names(covariates), as_names(categorical)
    control, cell_types = None if control is None else str(control), as_names(cell_types)
    missing = as_names(missing)
    settings = dict(locals())
    check_choice("correction", correction, get_args(Correction))
    with recording() as record:
        fractions = read_estimate(estimate, rna=rna)
        all_types = list(fractions.columns)
        check_names(cell_types, all_types, "cell_types", "the types")
        fractions = fractions[cell_types or all_types]
        variables = read_sheet(
            sheet,
            fractions.index,
            trait=trait,
            covariates=covariates,
            categorical=categorical,
            control=control,
            missing=missing,
            lacks={"that have no fractions": fractions.isna().any(axis=1)},
        )
        table, adjusted = _fit(fractions.loc[variables.index], variables, robust, correction)
        for name, groups in variables.select_dtypes("category").items():
            _warn_of_small_groups(groups, _SMALLEST_GROUP if name == trait else 2)
    data = tidy(fraction=fractions.loc[variables.index], adjusted=adjusted)
    data["value"] = variables[trait].array.repeat(fractions.shape[1])
    run = Association.describe(settings, record) | {"cell_types": all_types}
    return Association(run, table, data, trait, covariates, data["value"].dtype.kind == "f")


def _warn_of_small_groups(groups: pd.Series, least: int) -> None:
    sizes = groups.value_counts(sort=False)
    if len(small := sizes.index[sizes < least]):
        warn(f"{groups.name!r} has under {least} samples of {listing(small)}, too few to test well")


def _fit(
    fractions: pd.DataFrame, variables: pd.DataFrame, robust: bool, correction: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of effects, and the fractions with the covariates' part taken out."""
    from statsmodels.regression.linear_model import OLS
    from statsmodels.stats.multitest import multipletests

    trait, model = variables.iloc[:, 0], design_matrix(variables)
    control, levels, design = model.control, model.levels, model.matrix
    # Columns of one size keep the fit exact when a covariate is, say, a number of reads.
    sizes = np.sqrt(np.mean(design**2, axis=0))
    design, tested = design / sizes, slice(len(levels))
    if robust and (np.linalg.qr(design).Q ** 2).sum(axis=1).max() > 1 - 1e-9:
        raise InputError("`robust` needs two or more samples in every group of every column")
    parts, adjusted = [], {}
    for name, fraction in fractions.items():
        fit = OLS(fraction.to_numpy(), design).fit(
            cov_type="HC3" if robust else "nonrobust", use_t=True
        )
        adjusted[name] = fraction - design[:, tested.stop : -1] @ fit.params[tested.stop : -1]
        labels = {"cell_type": name, "trait": trait.name, "level": levels, "control": control}
        effects = {"effect": 0.0} | dict.fromkeys(
            ("std_error", "lower", "upper", "p_value"), np.nan
        )
        if np.ptp(fraction) > 1e-12:
            scaled = (fit.params, fit.bse, *fit.conf_int().T)
            values = [*(column / sizes for column in scaled), fit.pvalues]
            effects = {key: column[tested] for key, column in zip(effects, values, strict=True)}
        parts.append(pd.DataFrame(labels | effects))

    table = pd.concat(parts, ignore_index=True).assign(p_adjusted=np.nan, samples=len(fractions))
    if (varies := table["p_value"].notna()).any():
        table.loc[varies, "p_adjusted"] = multipletests(
            table["p_value"][varies], method=correction
        )[1]
    if not varies.all():
        note(
            f"no test for {listing(table['cell_type'][~varies].unique())}: the same in all samples"
        )
    return table, pd.DataFrame(adjusted)
