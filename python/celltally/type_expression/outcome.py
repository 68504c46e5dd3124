"""Expression within cell types as users keep it: a result's folder with three more files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.errors import InputError
from celltally.io.output.atomic import command_of, located
from celltally.results.result import Result
from celltally.results.saved import Outcome

from .constants import CALL_RATE
from .tables import by_gene_and_type

if TYPE_CHECKING:
    from anndata import AnnData

_VALUES = "expression.h5ad"
_TESTS = ("differential", "unassigned")
_STATISTICS = ("mean", "lower", "upper", "rna_share", "data_share", "unknowable")


@dataclass(frozen=True, repr=False)
class Expression(Outcome):
    """Expression is in parts per million of a type's RNA, with the bulk's own bias by length."""

    command: ClassVar[str] = "expression"

    # gene, cell_type, level (of a trait with groups), log2_fold_change, lower, upper (95%),
    # p_adjusted, probability, rna_share. None without a sample sheet.
    differential: pd.DataFrame | None
    # gene, level, log2_fold_change (in the bulk), p_adjusted, unexplained_probability
    unassigned: pd.DataFrame | None
    # gene, cell_type, mean, lower, upper (95%), rna_share, data_share, unknowable
    means: pd.DataFrame
    values: dict[str, pd.DataFrame]  # by type: samples by genes. They are not for testing.
    result: Result  # the fractions that the model started from

    def to_anndata(self) -> "AnnData":
        """Samples by genes, with a layer for each type, and `means` as tables in varm."""
        from anndata import AnnData
        from anndata.utils import make_index_unique

        types, first = list(self.values), next(iter(self.values.values()))
        # A slash would start a group in the file.
        keys = list(make_index_unique(pd.Index(types).str.replace("/", "_")))
        shape = first.shape[1], len(types)
        return AnnData(
            obs=pd.DataFrame(index=first.index.rename(None)),
            var=pd.DataFrame(index=first.columns.rename(None)),
            layers={
                key: self.values[name].to_numpy() for key, name in zip(keys, types, strict=True)
            },
            varm={
                name: pd.DataFrame(
                    self.means[name].to_numpy().reshape(shape), first.columns.rename(None), keys
                )
                for name in _STATISTICS
            },
            uns={"cell_types": types, "layers": keys},
        )

    def as_result(self) -> Result:
        """The fractions with this run's record and tests, which is what the report shows."""
        tests = {name: table for name in _TESTS if (table := getattr(self, name)) is not None}
        return replace(self.result, run=self.run, tables=self.result.tables | tests)

    def save(
        self,
        folder: PathLike,
        *,
        figures: Mapping[str, Any] | None = None,
        workbook: bool = False,
        report: bool = False,
    ) -> None:
        """Write the tests, expression.h5ad and the fractions, whole or not at all.

        Args:
            folder: Where to. Earlier output of the same kind is replaced.
            figures: Figures of `celltally.plotting` to write beside them, by file name.
            workbook: Also write the tables as results.xlsx.
            report: Also write report.html, one page with the figures, warnings and methods.
        """
        with self.as_result().saving(folder, report=report, workbook=workbook) as draft:
            self.to_anndata().write_h5ad(draft / _VALUES)
            for name, figure in (figures or {}).items():
                figure.save(draft / name)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Open a folder that `save` or the command line wrote."""
        from anndata import read_h5ad

        if command_of(folder) != cls.command:
            raise InputError(f"{folder} is not the output of celltally {cls.command}")
        result = Result.load(folder)
        try:
            saved = read_h5ad(located(folder) / _VALUES)
        except OSError as fault:
            raise InputError(f"{folder} is not a whole result of celltally ({fault})") from None
        samples, genes = saved.obs_names.rename("sample"), saved.var_names.rename("gene")
        layers = dict(zip(map(str, saved.uns["cell_types"]), saved.uns["layers"], strict=True))
        values = {
            name: pd.DataFrame(saved.layers[key], samples, genes) for name, key in layers.items()
        }
        statistics = {name: np.asarray(saved.varm[name]) for name in _STATISTICS}
        means = by_gene_and_type(genes, pd.Index(list(layers)), **statistics)
        differential, unassigned = (result.tables.pop(name, None) for name in _TESTS)
        return cls(result.run, differential, unassigned, means, values, result)

    def __repr__(self) -> str:
        samples, genes = next(iter(self.values.values())).shape
        title = f"Expression of {genes:,} genes within cell types, in {samples:,} samples"
        if self.differential is None or self.unassigned is None:
            return title
        counts = count_calls(self.differential).to_string(index=False)
        return (
            f"{title}\nGenes that change with {self.run['expression']['settings']['trait']}, at a "
            f"false discovery rate of {CALL_RATE}\n{counts}\n"
            f"{len(self.unassigned):,} more change, but the data do not tell in which type"
        )


def count_calls(differential: pd.DataFrame) -> pd.DataFrame:
    """For each type and group: the genes tested, and those called up and down."""
    change, called = differential["log2_fold_change"], differential["p_adjusted"] < CALL_RATE
    flags = {"tested": change.notna(), "up": called & (change > 0), "down": called & (change < 0)}
    keys = [differential[key] for key in ("cell_type", "level") if key in differential]
    return pd.DataFrame(flags).groupby(keys, sort=False, observed=True).sum().reset_index()
