"""The single cells that an analysis is given: one source, or several read as one."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally.data.cells import Block, Cells
from celltally.data.matrices import Matrix, taking_genes
from celltally.genes.matching import check_overlap, match_genes
from celltally.io.cells.labels import ONE_SAMPLE
from celltally.io.cells.reader import OpenSource, open_source

from .assembly import per_source, short_names
from .file import is_reference_file
from .reference import Reference


def open_single_cells(sources: Any, **labels: Any) -> Cells:
    """As `open_cells`, also for a list of shards or studies."""
    sources = sources if isinstance(sources, list | tuple) else [sources]
    for source in sources:
        is_path = isinstance(source, str | os.PathLike)
        if isinstance(source, Reference) or (is_path and is_reference_file(source)):
            raise InputError(
                "a reference keeps only sums of cells; give the cells it was made from"
            )
    names = short_names(list(sources))
    own = {option: per_source(option, value, len(names)) for option, value in labels.items()}
    opened = [
        open_source(source, **{option: values[i] for option, values in own.items()})
        for i, source in enumerate(sources)
    ]
    return opened[0].cells if len(opened) == 1 else _chained(names, opened)


def _chained(names: list[str], sources: list[OpenSource]) -> Cells:
    """The sources' cells one after another, over the genes that all of them have."""
    parts = [source.cells for source in sources]
    genes, matrices = _on_shared_genes(sources)

    def blocks() -> Iterator[Block]:
        top = 0
        for matrix in matrices:
            for block in matrix.blocks():
                yield replace(block, first_cell=top + block.first_cell)
            top += matrix.shape[0]

    kinds = {part.kind for part in parts}
    types = union_categoricals([part.cell_types for part in parts])
    kind = "normalized" if "normalized" in kinds else parts[0].kind
    return Cells(listing(names, 3), genes, types, _samples(names, parts), blocks, kind)


def _on_shared_genes(sources: list[OpenSource]) -> tuple[pd.DataFrame, list[Matrix]]:
    first = sources[0].cells.genes
    if all(source.cells.genes.index.equals(first.index) for source in sources):
        return first, [source.matrix for source in sources]
    first = first[~first.index.duplicated()]
    columns = np.full((len(sources), len(first)), -1)
    for own, source in zip(columns, sources, strict=True):
        with recording(silent=True):
            places = match_genes(source.cells.genes, first)
            check_overlap(places, source.cells.genes, first)
        single = (places >= 0) & ~pd.Index(places).duplicated(keep=False)
        own[places[single]] = np.flatnonzero(single)
    shared = (columns >= 0).all(axis=0)
    note(f"used the {shared.sum():,} genes that each of the {len(sources)} sources has once")
    return first[shared], [
        taking_genes(source.cells.name, source.matrix, own[shared])
        for own, source in zip(columns, sources, strict=True)
    ]


def _samples(names: list[str], parts: list[Cells]) -> pd.Categorical:
    """As in a reference, a sample may span shards, which have the same genes, but not studies."""
    study_of: dict[str, frozenset[str]] = {}
    samples = []
    for name, part in zip(names, parts, strict=True):
        study, own = frozenset(part.genes.index), part.samples.remove_unused_categories()
        if list(own.categories) == [ONE_SAMPLE]:
            own = own.rename_categories([name])
        clashing = [old for old in own.categories if study_of.setdefault(old, study) != study]
        samples.append(own.rename_categories({old: f"{name}:{old}" for old in clashing}))
    return union_categoricals(samples)
