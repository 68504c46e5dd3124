"""Moments of shards and of studies, made into one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_count, check_memory
from celltally.data.cells import Kind
from celltally.data.moments import Moments
from celltally.genes.matching import match_genes

from .depth import differ_in_depth
from .protocols import OneProtocol

_KEYS = ["sample", "cell_type"]
_STATED = ("species", "assay", "suspension")
# Of the smaller gene list. Below it the studies are of two species, or their names do not match.
_LEAST_SHARED = 0.2


class Total:
    """A running sum of moments that have the same genes, in any order."""

    def __init__(self, first: Moments) -> None:
        self.genes, self.kind, self.has_totals = first.genes, first.kind, True
        self._groups: dict[tuple[str, str], list[Any]] = {}
        self.add(first)

    def samples(self) -> set[str]:
        """The names of the samples so far."""
        return {sample for sample, _ in self._groups}

    def at_other_depth(self, part: Moments) -> list[str]:
        """The part's samples that were sequenced to another depth than their namesakes so far."""
        shared = defaultdict(list)
        groups = part.groups[[*_KEYS, "cells"]].itertuples(index=False)
        for (sample, cell_type, cells), total in zip(groups, part.totals, strict=True):
            if known := self._groups.get((sample, cell_type)):
                shared[sample].append([[known[0], cells], [known[3], total]])
        return [name for name, own in shared.items() if differ_in_depth(*np.swapaxes(own, 0, 1))]

    def add(self, part: Moments) -> None:
        """Add to the groups of the same sample and type, and take in the new ones."""
        self.kind = common_kind([self.kind, part.kind])
        order = part.genes.index.get_indexer(self.genes.index)
        groups = part.groups[[*_KEYS, "cells"]].itertuples(index=False)
        self.has_totals &= "total" in part.groups
        for (sample, cell_type, cells), sums, squares, counts in zip(
            groups, part.sums, part.squares, part.totals, strict=True
        ):
            total = self._groups.setdefault((sample, cell_type), [0, 0.0, 0.0, 0.0])
            total[0] += cells
            total[1] += sums[order]
            total[2] += squares[order]
            total[3] += counts

    def moments(self) -> Moments:
        """The sum, with groups in sorted order. This empties the total, to spare memory."""
        keys = sorted(self._groups)
        cells, totals = np.zeros(len(keys), np.int64), np.zeros(len(keys))
        sums, squares = _zeros(len(keys), len(self.genes))
        for row, key in enumerate(keys):
            cells[row], sums[row], squares[row], totals[row] = self._groups.pop(key)
        groups = pd.DataFrame(keys, columns=_KEYS).assign(cells=cells)
        if self.has_totals:
            groups["total"] = totals
        return Moments(groups, self.genes, sums, squares, kind=self.kind)


def same_genes(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Whether two sources are shards of one study: they have the same genes, in any order."""
    return one.index.symmetric_difference(other.index, sort=False).empty


def merge_sources(parts: Iterable[tuple[str, Moments]]) -> Moments:
    """One set of moments from named parts. Those with the same genes are shards of one study."""
    studies: dict[str, Total] = {}
    repeated: set[str] = set()
    stated: dict[str, set[str]] = defaultdict(set)
    protocol, variable_genes_only = OneProtocol(), True
    for name, part in parts:
        protocol.check(name, part)
        variable_genes_only &= part.variable_genes_only
        for key in _STATED:
            stated[key].update(filter(None, (getattr(part, key) or "").split(", ")))
        if part.measured is not None:
            raise InputError(f"{name} holds several studies itself; merge the Seurat objects first")
        study = next(
            (study for study in studies.values() if same_genes(study.genes, part.genes)), None
        )
        if study is None:
            studies[name] = Total(part)
        else:
            if apart := study.at_other_depth(part):
                note(
                    f"{name} has {listing(apart)} at another depth than an earlier source; "
                    "they are kept apart",
                    "batches_apart",
                )
                renamed = {"sample": {old: f"{name}:{old}" for old in apart}}
                part = replace(part, groups=part.groups.replace(renamed))
            repeated |= study.samples().intersection(part.groups["sample"])
            study.add(part)
    if repeated:
        note(
            f"added up the cells of {listing(sorted(repeated))} over several sources with the same "
            "genes; if those are different samples, give them different names"
        )
    summed = {name: study.moments() for name, study in studies.items()}
    merged = _join_studies(summed) if len(summed) > 1 else summed.popitem()[1]
    check_count("cell types", merged.groups["cell_type"].nunique(), "the reference")
    check_count("reference samples", merged.groups["sample"].nunique(), "the reference")
    about: dict[str, Any] = {key: ", ".join(sorted(own)) or None for key, own in stated.items()}
    return replace(merged, variable_genes_only=variable_genes_only, **about)


def common_kind(kinds: list[Kind]) -> Kind:
    if "profiles" in kinds and len(set(kinds)) > 1:
        raise InputError("sorted profiles and single cells cannot be parts of one reference")
    return "normalized" if "normalized" in kinds else kinds[0]


def _zeros(groups: int, genes: int) -> tuple[Floats, Floats]:
    purpose = f"the moments of {groups:,} groups and {genes:,} genes"
    check_memory(16 * groups * genes, purpose, "use fewer samples or cell types")
    return np.zeros((groups, genes)), np.zeros((groups, genes))


def distinct_samples(samples: Mapping[str, Iterable[str]]) -> dict[str, dict[str, str]]:
    """For each study, a new name for each of its samples whose name another study uses too."""
    uses = Counter(name for own in samples.values() for name in set(own))
    if clashing := sorted(name for name, count in uses.items() if count > 1):
        note(f"several studies have a sample named {listing(clashing)}; they are kept apart")
    return {study: {old: f"{study}:{old}" for old in clashing} for study in samples}


def joined_genes(studies: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[Integers]]:
    """All the genes that any study measured, and where each study's lie among them."""
    (first, genes), *others = studies.items()
    places = [np.arange(len(genes))]
    for name, own in others:
        genes, place = _extended(genes, own, f"{name} and {first}")
        places.append(place)
    return genes, places


def _join_studies(studies: Mapping[str, Moments]) -> Moments:
    """The studies' groups one under another, over all the genes that any of them measured."""
    names = distinct_samples({name: study.samples for name, study in studies.items()})
    genes, places = joined_genes({name: study.genes for name, study in studies.items()})
    parts = [study.groups.replace({"sample": names[name]}) for name, study in studies.items()]
    groups = pd.concat(parts, ignore_index=True)[[*_KEYS, "cells"]]
    sums, squares = _zeros(len(groups), len(genes))
    measured = np.zeros(sums.shape, bool)
    top = 0
    for study, place in zip(studies.values(), places, strict=True):
        rows = slice(top, top := top + len(study.groups))
        sums[rows, place], squares[rows, place] = study.sums, study.squares
        measured[rows, place] = True
    note(
        f"joined {len(studies)} studies: {len(genes):,} genes, "
        f"of which all measured {measured.all(axis=0).sum():,}"
    )
    types = pd.concat([study.groups["cell_type"].drop_duplicates() for study in studies.values()])
    if len(lone := types[~types.duplicated(keep=False)]):
        note(
            f"only one study has {listing(sorted(lone), 30)}; if some are one type under two "
            "names, pool them with `merge_types`"
        )
    kind = common_kind([study.kind for study in studies.values()])
    return Moments(groups, genes, sums, squares, None if measured.all() else measured, kind)


def _extended(known: pd.DataFrame, own: pd.DataFrame, pair: str) -> tuple[pd.DataFrame, Integers]:
    """The known genes with a study's new ones after them, and where each of the study's lies."""
    with recording(silent=True):
        matched = np.asarray(match_genes(own, known))
    place = known.index.get_indexer(own.index)
    # Sums of squares cannot be merged, so a known gene takes only one of the study's.
    free = (place < 0) & ~np.isin(matched, place) & ~pd.Index(matched).duplicated()
    place[free] = matched[free]
    new = place < 0
    if np.count_nonzero(~new) < _LEAST_SHARED * min(len(own), len(known)):
        raise InputError(
            f"{pair} share only {np.count_nonzero(~new):,} genes (such as {listing(own.index, 3)} "
            f"against {listing(known.index, 3)}); give studies of one species, with like gene names"
        )
    place[new] = len(known) + np.arange(np.count_nonzero(new))
    return pd.concat([known, own[new]]), place
