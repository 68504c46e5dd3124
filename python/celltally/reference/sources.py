"""The single cells that an analysis is given: one source, or several read as one."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from scipy import sparse

from celltally._utils.arrays import Integers
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.cells import Batches, Block, Cells, GeneSet
from celltally.data.matrices import Matrix, taking_genes
from celltally.io.cells.labels import ONE_SAMPLE
from celltally.io.cells.reader import OpenSource, open_source

from .counting.assembly import per_source, short_names
from .counting.merging import common_kind, distinct_samples, joined_genes, same_genes
from .file import is_reference_file
from .reference import Reference


def open_single_cells(
    sources: Any, *, all_genes: bool = False, where: Any = None, **labels: Any
) -> Cells:
    """One source, or several joined by the rules that a Reference joins them by.

    They keep the genes that every study has, or with `all_genes` those that any has.
    """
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
        open_source(
            source,
            **{option: values[i] for option, values in own.items()},
            where=where,
            as_reference=True,
        )
        for i, source in enumerate(sources)
    ]
    return (
        opened[0].cells
        if len(opened) == 1
        else _chained(dict(zip(names, opened, strict=True)), all_genes)
    )


def _chained(sources: dict[str, OpenSource], all_genes: bool) -> Cells:
    """The sources' cells one after another. A study is named for its first shard."""
    parts = {name: source.cells for name, source in sources.items()}
    studies: dict[str, pd.DataFrame] = {}
    study_of = {}
    for name, part in parts.items():
        study_of[name] = next((s for s in studies if same_genes(studies[s], part.genes)), name)
        studies.setdefault(study_of[name], part.genes[~part.genes.index.duplicated()])
    genes, places = joined_genes(studies)
    kept = np.bincount(np.concatenate(places)) >= (1 if all_genes else len(studies))
    if not kept.all():
        note(f"used the {kept.sum():,} genes that each of the {len(studies)} studies has")
    place_of = {s: pd.Series(p, studies[s].index) for s, p in zip(studies, places, strict=True)}

    # A column is a gene and which of its repeats, since repeated genes are summed only later.
    keys, gene_sets, top = [], [], 0
    for name, part in parts.items():
        own = place_of[study_of[name]][part.genes.index]
        keys.append(pd.MultiIndex.from_arrays([own, own.groupby(level=0).cumcount()]))
        cells = slice(top, top := top + len(part.samples))
        gene_sets.append(GeneSet(name, cells, genes.index[own], study_of[name]))
    columns = keys[0].append(keys[1:]).unique()
    columns = columns[kept[columns.get_level_values(0)]]
    matrices = [
        _placed(source, own.get_indexer(columns))
        for source, own in zip(sources.values(), keys, strict=True)
    ]

    def blocks() -> Iterator[Block]:
        top = 0
        for matrix in matrices:
            for block in matrix.blocks():
                yield replace(block, first_cell=top + block.first_cell)
            top += matrix.shape[0]

    source_of_cell = np.repeat(
        np.arange(len(parts)), [len(part.samples) for part in parts.values()]
    )
    return Cells(
        listing(parts, 3),
        genes.iloc[columns.get_level_values(0)],
        union_categoricals([part.cell_types for part in parts.values()]),
        _samples(parts, study_of),
        blocks,
        common_kind([part.kind for part in parts.values()]),
        tuple(gene_sets) if all_genes and len(studies) > 1 else (),
        batches=(
            Batches(
                "source", "batch", lambda: pd.Categorical.from_codes(source_of_cell, list(parts))
            ),
        ),
        set_aside=sum(part.set_aside for part in parts.values()),
    )


def _placed(source: OpenSource, columns: Integers) -> Matrix:
    """The source's matrix with these columns, and zeros where one is -1."""
    if np.array_equal(columns, np.arange(source.matrix.shape[1])):
        return source.matrix
    present = columns >= 0
    nearest = pd.Series(columns).where(present).ffill().bfill().to_numpy(int)
    matrix = taking_genes(source.cells.name, source.matrix, nearest)

    def blocks() -> Iterator[Block]:
        for block in matrix.blocks():
            kept = present[block.first_gene :][: block.counts.shape[1]]
            yield replace(block, counts=block.counts @ sparse.diags_array(kept, dtype=float))

    return matrix if present.all() else Matrix(matrix.shape, blocks)


def _samples(parts: dict[str, Cells], study_of: dict[str, str]) -> pd.Categorical:
    samples = {}
    by_study: dict[str, list[str]] = defaultdict(list)
    for name, part in parts.items():
        own = part.samples.remove_unused_categories()
        samples[name] = own.rename_categories([name]) if {*own.categories} == {ONE_SAMPLE} else own
        by_study[study_of[name]] += list(samples[name].categories)
    new = distinct_samples(by_study)
    return union_categoricals([s.rename_categories(new[study_of[n]]) for n, s in samples.items()])
