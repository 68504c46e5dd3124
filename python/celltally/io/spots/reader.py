"""Any source of spots in, checked counts with their places out."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally._utils.limits import check_count
from celltally._utils.names import are_among
from celltally.data.dataset import Dataset
from celltally.data.spots import Layout, Spots
from celltally.io.cells.raw_counts import find_counts
from celltally.io.cells.reader import open_dataset
from celltally.io.r.objects import held_in_r
from celltally.io.tables.side_tables import as_text

from . import layouts, space_ranger
from .counts import FOR_BULK, check_are_counts, checked_totals, sparse_blocks

_ONLY_SECTION = "section"


def read_spots(sources: Any, *, section: str | None, layer: str | None) -> list[Spots]:
    """Read one source, a list of them, or a mapping from the sections' names to them.

    Args:
        sources: Space Ranger folders, AnnData objects or files, R objects, or tables.
        section: The column that tells the sections of one source apart.
        layer: Where the counts are. By default they are looked for.
    """
    if isinstance(sources, Mapping):
        named: list[tuple[Any, Any]] = [(str(name), source) for name, source in sources.items()]
    else:
        several = isinstance(sources, list | tuple)
        named = [(None, source) for source in (sources if several else [sources])]
    if not named:
        raise InputError("no spots were given")
    all_spots = [_read_source(source, name, section, layer) for name, source in named]
    uses = Counter(label for spots in all_spots for label in spots.sections.categories)
    return [_with_own_sections(spots, uses, number) for number, spots in enumerate(all_spots, 1)]


def open_spots(
    source: Any, section: str | None = None, layer: str | None = None
) -> tuple[Dataset, Layout, str]:
    """A source's data set, its layout, and a name for it as one section."""
    source, run, own_name = held_in_r(source), None, _ONLY_SECTION
    if isinstance(source, str | os.PathLike):
        if not (path := Path(source).expanduser()).exists():
            raise InputError(f"{path} does not exist")
        run, own_name = space_ranger.find_run(path), path.name.partition(".")[0]
    dataset = open_dataset(run.matrix if run else source, layer)
    if not isinstance(dataset, Dataset):
        raise InputError("spots must be an AnnData, an R object, a table or a file")
    if run:
        return dataset, space_ranger.read_layout(run, dataset.cell_names()), run.section
    return dataset, layouts.read_layout(source, dataset, section, layer), own_name


def read_names(source: Any, section: str | None, layer: str | None) -> tuple[pd.Index, Any]:
    """The barcode and the section of each spot of an object, as `read_spots` gives them."""
    with recording(silent=True):
        dataset, layout, own_name = open_spots(source, section, layer)
        barcodes = as_text(dataset.cell_names())
        return barcodes, _sections(layout, np.arange(len(barcodes)), None, own_name, "")[0]


def _read_source(source: Any, given: str | None, section: str | None, layer: str | None) -> Spots:
    is_table = isinstance(source, pd.DataFrame | pd.Series) or _is_table_file(source)
    try:
        dataset, layout, own_name = open_spots(source, section, layer)
        name, barcodes = dataset.name, as_text(dataset.cell_names())
        check_count("spots", len(barcodes), name)
        counts = find_counts(dataset, layer, recover=False)
    except InputError as fault:
        # These readers also serve the reference, and speak of its option and its cells.
        cause = str(fault).replace("`layer`", "`spot_layer`")
        cause = cause.replace("from which the cells' transcriptome sizes are lost", "not counts")
        raise InputError(f"{cause}; {FOR_BULK}" if is_table else cause) from None
    places = layout.coordinates
    if any(len(part) != counts.matrix.shape[0] for part in (barcodes, places) if part is not None):
        raise InputError(f"{name} is damaged: its names or coordinates do not fit its matrix")
    blocks = sparse_blocks(name, counts.matrix)
    totals = checked_totals(name, blocks)
    check_are_counts(name, counts, totals, has_places=places is not None)

    rows = np.arange(len(totals)) if layout.in_tissue is None else np.flatnonzero(layout.in_tissue)
    if not len(rows):
        raise InputError(f"{name} marks all its spots as outside the tissue")
    if outside := len(totals) - len(rows):
        note(f"{name}: left out {outside:,} spots outside the tissue", "outside", spots=outside)
    sections, images = _sections(layout, rows, given, own_name, name)
    measured = np.ones(len(counts.genes), bool)
    for listed in dataset.gene_sets:
        measured &= are_among(counts.genes.index, listed.genes)
    return Spots(
        *(name, counts.genes, measured, blocks, rows, totals[rows], barcodes[rows], sections),
        None if places is None else places[rows],
        images,
    )


def _is_table_file(source: Any) -> bool:
    suffixes = Path(source).suffixes if isinstance(source, str | os.PathLike) else []
    return bool({".tsv", ".csv", ".txt", ".xlsx", ".xls", ".gct"} & set(map(str.lower, suffixes)))


def _sections(
    layout: Layout, rows: Any, given: str | None, own_name: str, name: str
) -> tuple[pd.Categorical, dict[str, Any]]:
    """Each spot's section, and each section's image."""
    codes, labels = np.zeros(len(rows), int), [own_name]
    if layout.sections is not None:
        codes, found = pd.factorize(pd.Series(layout.sections).iloc[rows], use_na_sentinel=False)
        labels = list(as_text(pd.Series(found).astype(object).fillna(own_name)))
    elif len(layout.images) == 1:
        labels = [next(iter(layout.images)) or own_name]
    images = {label: layout.images[label] for label in labels if label in layout.images}
    if len(labels) > 1:
        note(f"{name} has {len(labels):,} sections: {listing(labels)}")
        return pd.Categorical(np.array(labels, object)[codes], dict.fromkeys(labels)), images
    label, own = given or labels[0], layout.images if len(layout.images) == 1 else images
    return pd.Categorical.from_codes(codes, [label]), dict(zip([label], own.values(), strict=False))


def _with_own_sections(spots: Spots, uses: Counter[str], number: int) -> Spots:
    """Sections of different sources stay apart, whatever they are called."""
    names = {
        label: f"{label} ({number})" if uses[label] > 1 else label
        for label in spots.sections.categories
    }
    images = {names[label]: image for label, image in spots.images.items()}
    return replace(spots, sections=spots.sections.rename_categories(names), images=images)
