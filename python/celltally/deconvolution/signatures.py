"""ReDeconv's signature: genes that are high in one type and stable there."""

from dataclasses import dataclass
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Flags, PathLike
from celltally._utils.errors import InputError, listing
from celltally._utils.notebook import html_view
from celltally._utils.options import check_options, options_of, passes_on
from celltally._utils.threads import using_threads, workers
from celltally.io.output.atomic import replacing_file
from celltally.io.tables.side_tables import numeric, read_table
from celltally.reference.reference import Reference


@dataclass(frozen=True)
class Signature:
    """The signature genes' mean and standard deviation in every type, after CLTS."""

    mean: pd.DataFrame  # genes by types
    std: pd.DataFrame
    markers: pd.DataFrame | None = None  # gene, cell_type, level, rank; a saved table has none

    def table(self) -> pd.DataFrame:
        """The original program's layout: TYPE_mean and TYPE_std side by side."""
        parts = {"mean": self.mean, "std": self.std}
        columns = {f"{name}_{part}": parts[part][name] for name in self.mean for part in parts}
        return pd.DataFrame(columns)

    def _repr_html_(self) -> str:
        title = f"Signature of {len(self.mean):,} genes for {self.mean.shape[1]:,} cell types"
        return html_view(title, "Mean expression:", self.mean)

    def save(self, path: PathLike) -> None:
        """Write the table that the original program reads."""
        with replacing_file(path) as draft:
            self.table().to_csv(draft, sep="\t", index_label="")

    @classmethod
    def load(cls, source: PathLike | pd.DataFrame) -> Signature:
        """Read a table in the original program's layout."""
        table = numeric(read_table(source, what="the signature"), what="the signature")
        table.index = table.index.astype(str)
        types = [name.removesuffix("_mean") for name in table if name.endswith("_mean")]
        means, stds = ([f"{name}_{part}" for name in types] for part in ("mean", "std"))
        if not types or sorted(table.columns) != sorted(means + stds):
            raise InputError(
                "a signature needs the columns TYPE_mean and TYPE_std for each type; "
                f"this one has {listing(table.columns)}"
            )
        if not (table.index.is_unique and (np.isfinite(table) & (table >= 0)).all(axis=None)):
            raise InputError("the signature has a repeated gene, or a negative or missing value")
        return cls(table[means].set_axis(types, axis=1), table[stds].set_axis(types, axis=1))


@dataclass(frozen=True)
class Screen:
    """The thresholds that signature genes must pass.

    Attributes:
        genes_per_type: Signature genes to keep for each type: lowest level first, then most stable.
        max_level: How many other types a gene may fail to separate its type from.
        max_p: The largest p-value of Welch's test that separates two types.
        min_fold: The smallest ratio of means that separates two types.
        against_rest: Test each type against all other cells pooled, not against each type.
    """

    genes_per_type: int = 133
    max_level: int = 2
    max_p: float = 0.05
    min_fold: float = 2.0
    against_rest: bool = False

    def apply(self, reference: Reference, eligible: Flags) -> Signature:
        if self.genes_per_type < 1 or self.max_level < 0:
            raise InputError("`genes_per_type` must be at least 1 and `max_level` at least 0")
        if not (0 < self.max_p <= 1 <= self.min_fold):
            raise InputError("`max_p` must be above 0 and at most 1, and `min_fold` at least 1")
        types, pooled = reference.cell_types, reference.pooled
        chosen = _core.select_signature(
            pooled,
            eligible,
            int(self.genes_per_type),
            int(self.max_level),
            self.max_p,
            self.min_fold,
            self.against_rest,
            workers(),
        )
        if bare := [name for name, genes in zip(types, chosen, strict=True) if not genes]:
            raise InputError(
                f"none of {eligible.sum():,} genes marks {listing(bare)}; use `drop_types` or "
                "`merge_types`, or a lower `min_fold`"
            )
        rows = [
            (marker.gene, name, marker.level, rank)
            for name, genes in zip(types, chosen, strict=True)
            for rank, marker in enumerate(genes, 1)
        ]
        markers = pd.DataFrame(rows, columns=["gene", "cell_type", "level", "rank"])
        genes = np.unique(markers["gene"])
        names = reference.genes[genes].rename("gene")
        return Signature(
            pd.DataFrame(pooled.mean[:, genes].T, names, types),
            pd.DataFrame(np.sqrt(pooled.variance[:, genes].T), names, types),
            markers.assign(gene=reference.genes[markers["gene"]]),
        )


class ScreenOptions(TypedDict, total=False):
    """The fields of `Screen`, as type checkers need them."""

    genes_per_type: int
    max_level: int
    max_p: float
    min_fold: float
    against_rest: bool


@passes_on({"Options": options_of(Screen)})
def signature(
    reference: Reference, *, threads: int | None = None, **options: Unpack[ScreenOptions]
) -> Signature:
    """Choose signature genes as ReDeconv does.

    Args:
        reference: The reference.
        threads: By default, the cores that the process is allowed.
    """
    reference.check_has_two_types()
    check_options(options_of(Screen), options)
    with using_threads(threads):
        return Screen(**options).apply(reference, reference.usable_genes)
