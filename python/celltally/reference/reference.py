"""The reference: what every method needs to know of the single cells."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, get_args

import numpy as np
import pandas as pd

from celltally import _core
from celltally._utils.arrays import Flags, Floats, PathLike
from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, check_choice, check_kind, listing
from celltally._utils.limits import check_memory
from celltally._utils.notebook import html_view
from celltally._utils.options import (
    CltsModel,
    Conditions,
    LabelColumn,
    ReferenceUnit,
    Sample,
    Table,
    TypeGroups,
    Types,
    as_names,
)
from celltally._utils.threads import using_threads, workers
from celltally.data.moments import Moments
from celltally.genes.catalog import species_of
from celltally.io.cells.labels import is_no_type
from celltally.io.r.objects import RObject

from .cell_sizes import pooled_sizes, read_cell_sizes
from .checks import check_moments
from .clts import CltsSettings, fit_clts, type_sizes
from .counting.protocols import infer_unit
from .weak_types import propose_merges


class Reference:
    """The moments of labelled cells, by sample and type, with the scale that CLTS gives them.

    Make one with `from_cells`, `from_profiles` or `load`. It never changes.
    """

    def __init__(
        self,
        moments: Moments,
        *,
        unit: str | None = None,
        cell_sizes: Any = None,
        settings: CltsSettings | None = None,
        name: str = "the reference",
        decisions: Iterable[str] = (),
    ) -> None:
        check_moments(moments, has_sizes=cell_sizes is not None)
        if unit is not None:
            check_choice("unit", unit, get_args(ReferenceUnit))
        self.moments = moments
        self.name = name
        self.decisions = list(decisions)
        self.unit = unit or moments.unit or infer_unit(moments)
        self.settings = settings or CltsSettings()
        self.cell_sizes = (
            None if cell_sizes is None else read_cell_sizes(cell_sizes, self.cell_types)
        )
        self.clts = fit_clts(moments, self.settings, self.cell_sizes)

    def __getstate__(self) -> dict[str, Any]:
        """The engine's objects cannot be pickled or copied; `pooled` is computed again."""
        return {name: value for name, value in vars(self).items() if name != "pooled"}

    @classmethod
    def from_cells(
        cls,
        cells: Any,
        *,
        cell_type: LabelColumn | None = None,
        sample: LabelColumn | None = None,
        cell_labels: Table = None,
        layer: str | Sequence[str] | None = None,
        where: Conditions | None = None,
        unit: ReferenceUnit | None = None,
        cell_sizes: Table = None,
        same_scale: bool = False,
        model: CltsModel = "proportional",
        baseline: Sample | None = None,
        min_correlation: float | None = None,
        verbatim: bool = False,
        client: Annotated[Any, "ADDRESS"] = None,
        threads: int | None = None,
    ) -> Reference:
        """Read labelled single cells, once and in blocks.

        Args:
            cells: An AnnData, a file or folder, or a list of them (shards or studies).
            cell_type: The column of cell type or cluster labels.
            sample: The column of donors or libraries. Without it the cells are one sample.
            cell_labels: A table of labels by cell name, for cells that carry none.
            layer: Where the counts are. By default they are looked for.
            where: Use only cells that meet conditions such as "tissue=lung" or "disease!=normal".
            unit: "umi", or "reads" for a full-length protocol. By default inferred from the counts.
            cell_sizes: Each type's relative RNA content, in place of the sizes that CLTS finds.
            same_scale: Declare that the samples were sequenced to one depth.
            model: The CLTS model, "proportional" or "affine".
            baseline: The sample whose scale the others take. By default the best connected.
            min_correlation: Leave out samples whose sizes correlate less with the baseline's.
            verbatim: Take the first sample in sorted order as the baseline, as ReDeconv does.
            client: A Dask client or scheduler address, to sum the cells on its workers.
            threads: By default, the cores that the process is allowed.
        """
        from .counting.assembly import summarize

        labels = {"cell_type": cell_type, "sample": sample, "cell_labels": cell_labels}
        with using_threads(threads), recording() as record:
            moments = summarize(cells, **labels, layer=layer, where=where, client=client)
            if verbatim and baseline is None:
                baseline = min(moments.samples, default=None)
            settings = CltsSettings(model, baseline, same_scale)
            name = source_name(cells)
            built = cls(moments, unit=unit, cell_sizes=cell_sizes, settings=settings, name=name)
            if min_correlation is not None:
                built = built._without_discordant_samples(min_correlation)
        built.decisions = record.decisions
        return built

    @classmethod
    def from_profiles(
        cls,
        profiles: Any,
        *,
        cell_type: str | None = None,
        sample: str | None = None,
        cell_labels: Table = None,
        unit: ReferenceUnit | None = None,
        cell_sizes: Table = None,
        threads: int | None = None,
    ) -> Reference:
        """Use bulk profiles of sorted cells. Without `cell_sizes` they give RNA fractions only.

        Args:
            profiles: A table or DataFrame, genes by profiles.
            cell_type: The column of `cell_labels` that holds the types.
            sample: The column of `cell_labels` that holds the donors.
            cell_labels: A table of labels by profile name. Without it the header is the labels.
            unit: "reads" for read counts, "umi" for values free of gene length, such as TPM.
            cell_sizes: Each type's relative RNA content.
            threads: By default, the cores that the process is allowed.
        """
        from .counting.assembly import summarize_profiles

        with using_threads(threads), recording() as record:
            moments = summarize_profiles(
                profiles, cell_type=cell_type, sample=sample, cell_labels=cell_labels, unit=unit
            )
            built = cls(moments, unit=unit, cell_sizes=cell_sizes, name=source_name(profiles))
        built.decisions = record.decisions
        return built

    @classmethod
    def load(cls, path: PathLike) -> Reference:
        """Open a reference that `save` wrote."""
        from .file import read_reference

        return cls(**read_reference(path))

    def save(self, path: PathLike) -> None:
        """Write the reference as an AnnData file with one row per sample and cell type."""
        from .file import write_reference

        write_reference(
            path,
            replace(self.moments, species=self.species),
            unit=self.unit,
            clts=self.clts,
            cell_sizes=self.cell_sizes,
            settings=self.settings,
            decisions=self.decisions,
        )

    @property
    def cell_types(self) -> pd.Index:
        return self.moments.cell_types

    @property
    def samples(self) -> pd.Index:
        return self.moments.samples

    @property
    def genes(self) -> pd.Index:
        return self.moments.genes.index

    @cached_property
    def species(self) -> str | None:
        """As the cells state it, or else as their genes show it."""
        return self.moments.species or species_of(self.moments.genes)

    @property
    def assay(self) -> str | None:
        """The protocols, where the cells have a column "assay"."""
        return self.moments.assay

    @property
    def suspension(self) -> str | None:
        """Either "cell" or "nucleus", where the cells have a column "suspension_type"."""
        return self.moments.suspension

    @property
    def knows_sizes(self) -> bool:
        """Whether it can give shares of cells, and not only of RNA."""
        return self.moments.kind != "profiles" or self.cell_sizes is not None

    @cached_property
    def sizes(self) -> Floats:
        """Each type's mean total per cell after CLTS."""
        return type_sizes(self.moments, self.clts)

    @cached_property
    def pooled(self) -> _core.PooledTypes:
        """Each type's cells, mean and variance per gene after CLTS: types by genes."""
        engine = self.moments.to_engine()
        return _core.pool_types(engine, self.clts.scale, self.clts.offset, workers())

    @cached_property
    def usable_genes(self) -> Flags:
        """The genes that are expressed somewhere and were measured in every type."""
        moments = self.moments
        usable = moments.sums.max(axis=0) > 0
        if moments.measured is not None:
            for code in range(len(self.cell_types)):
                usable &= moments.measured[moments.type_codes == code].any(axis=0)
        return usable

    def summary(self) -> pd.DataFrame:
        """Per cell type: its cells, the samples that hold it, and its size."""
        counts = self.clts.cell_counts
        sizes = self.sizes if self.knows_sizes else np.nan
        return pd.DataFrame({"cells": counts.sum(), "samples": (counts > 0).sum(), "size": sizes})

    def proposed_merges(self) -> dict[str, list[str]]:
        """Each type that has too few cells, or that no gene tells apart, with its nearest types.

        `auto_merge` accepts the proposal; to change it first, pass it as `merge_types`.
        """
        return propose_merges(self.moments, self.pooled)

    def revised(
        self,
        *,
        drop_types: Types | None = None,
        merge_types: TypeGroups | None = None,
        auto_merge: bool = False,
        cell_sizes: Table = None,
    ) -> Reference:
        """A reference without some types, with some pooled under a new name, or with new sizes.

        Args:
            drop_types: Cell types to leave out of the reference.
            merge_types: Cell types to pool, listed under each new name.
            auto_merge: Pool types that have too few cells or cannot be told apart, as proposed.
            cell_sizes: Each type's relative RNA content.
        """
        check_kind("auto_merge", auto_merge, bool)
        if auto_merge:
            first = self.revised(
                drop_types=drop_types, merge_types=merge_types, cell_sizes=cell_sizes
            )
            return first._with_proposed_merges()
        # Cells of unknown type are left out as they are read, so naming them is no mistake.
        present = (
            name for name in as_names(drop_types) if name in self.cell_types or not is_no_type(name)
        )
        dropped = self.named_types(present, "drop_types")
        if not isinstance(merge_types, Mapping | None):
            raise InputError("`merge_types` must map each new type's name to the types it pools")
        if set(dropped) == set(self.cell_types):
            raise InputError("`drop_types` names all the types of the reference; keep two or more")
        new_names: dict[str, str] = {}
        for new, members in (merge_types or {}).items():
            for old in self.named_types(members, "merge_types"):
                if new_names.setdefault(old, str(new)) != str(new):
                    raise InputError(f"`merge_types` puts {old!r} into two types; keep one")
        if not dropped and not new_names and cell_sizes is None:
            return self

        if dropped or new_names:
            way_out = "drop or merge them in the cells' labels, before the reference is built"
            check_memory(2 * self.moments.sums.nbytes, "a copy with other types", way_out)
        if cell_sizes is None:
            cell_sizes = pooled_sizes(self.cell_sizes, self.moments, new_names, dropped)
        return self.with_moments(self.moments.relabel(new_names, dropped), cell_sizes)

    def _with_proposed_merges(self) -> Reference:
        if not (merges := self.proposed_merges()):
            return self
        merged = self.revised(merge_types=merges)
        note(f"pooled weak types as {listing(merges, 30)}", "auto_merge", merges=merges)
        return merged

    def with_moments(self, moments: Moments, cell_sizes: Any = None) -> Reference:
        """A reference with this one's settings on other moments, as when a donor is left out."""
        has_baseline = self.settings.baseline in moments.samples
        return Reference(
            moments,
            unit=self.unit,
            cell_sizes=self.cell_sizes if cell_sizes is None else cell_sizes,
            settings=self.settings if has_baseline else replace(self.settings, baseline=None),
            name=self.name,
            decisions=self.decisions,
        )

    def named_types(self, names: Iterable[object] | None, option: str) -> list[str]:
        """The types that the user's `option` names, which must all exist."""
        several = isinstance(names, Iterable) and not isinstance(names, str)
        given = [] if names is None else list(map(str, names if several else [names]))
        if unknown := [name for name in given if name not in self.cell_types]:
            raise InputError(
                f"`{option}` names {listing(unknown)}, but the reference's types are "
                f"{listing(self.cell_types, 30)}"
            )
        return given

    def check_has_two_types(self) -> None:
        """Refuse a reference that leaves nothing to tell apart."""
        if len(self.cell_types) < 2:
            raise InputError(
                f"the reference has only the type {listing(self.cell_types)}; it needs two or more"
            )

    def _without_discordant_samples(self, min_correlation: float) -> Reference:
        check_kind("min_correlation", min_correlation, float)
        if not -1 <= min_correlation <= 1:
            raise InputError(f"`min_correlation` must be from -1 to 1, not {min_correlation}")
        discordant = self.samples[self.clts.fits["correlation"] < min_correlation]
        kept = self.moments.take(~self.moments.groups["sample"].isin(discordant).to_numpy())
        if len(lost := self.cell_types.difference(kept.cell_types)):
            raise InputError(f"`min_correlation` would leave no cells of {listing(lost)}; lower it")
        if len(discordant):
            note(f"left out {listing(discordant)}: size correlation under {min_correlation}")
        self.settings = replace(self.settings, baseline=self.clts.baseline)
        return self.with_moments(kept)

    def _repr_html_(self) -> str:
        return html_view(repr(self), self.summary(), decisions=self.decisions)

    def __repr__(self) -> str:
        rows = "profiles" if self.moments.kind == "profiles" else "cells"
        return (
            f"Reference of {self.moments.cells.sum():,.0f} {rows}: {len(self.cell_types)} types, "
            f"{len(self.samples)} samples, {len(self.genes):,} genes, unit {self.unit}"
        )


def source_name(source: Any) -> str:
    """An input as run.json records it: its path, or the kind of object."""
    if isinstance(source, list | tuple):
        return ", ".join(map(source_name, source))
    if isinstance(source, RObject):
        return source.kind
    return str(source) if isinstance(source, str | os.PathLike) else type(source).__name__
