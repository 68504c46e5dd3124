"""From one source of cells, or several, to their moments."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally._utils.progress import progress
from celltally.data.moments import Moments
from celltally.io.cells.labels import ONE_SAMPLE
from celltally.io.cells.reader import open_source

from .accumulation import accumulate
from .distributed import choose_tally, connected, summarize_on_workers, thread_total
from .merging import merge_sources
from .pool import Pool

_OPTIONS = ("cell_type", "sample", "cell_labels", "layer")


def summarize(
    sources: Any,
    *,
    cell_type: Any = None,
    sample: Any = None,
    cell_labels: Any = None,
    layer: Any = None,
    where: Any = None,
    client: Any = None,
) -> Moments:
    """The moments of the cells in one source, or in a list of shards or studies.

    Args:
        sources: What `open_cells` takes, or a list of such.
        cell_type: The column of cell types.
        sample: The column of donors. Without it each source is one sample.
        cell_labels: A table of labels, joined to the cells by name.
        layer: Where the counts are. This and the three before may be lists, one per source.
        where: Conditions on the columns of every source.
        client: A Dask client or a scheduler's address. Its workers must see the same files.
    """
    if isinstance(sources, Pool):
        return sources.moments
    sources = list(sources) if isinstance(sources, list | tuple) else [sources]
    names = short_names(sources)
    given = zip(_OPTIONS, (cell_type, sample, cell_labels, layer), strict=True)
    options = [per_source(option, value, len(sources)) for option, value in given]
    jobs = list(zip(sources, *options, strict=True))
    with connected(client) as cluster:
        # Fewer files than the workers have threads are each divided among them.
        if (
            cluster
            and all(map(_is_path, sources))
            and len(sources) >= max(2, thread_total(cluster))
        ):
            # The workers have working folders of their own.
            moved = (partial(_summarize_one, None, *_absolute(*job), where) for job in jobs)
            parts = summarize_on_workers(cluster, moved)
        else:
            parts = (_summarize_one(cluster, *job, where) for job in jobs)
        with closing(parts):  # unfinished tasks are cancelled while the client is still open
            if len(sources) == 1:
                return next(parts)
            return merge_sources(_named_parts(names, parts, options[1]))


def summarize_profiles(
    profiles: Any,
    *,
    cell_type: str | None = None,
    sample: str | None = None,
    cell_labels: Any = None,
    unit: str | None = None,
) -> Moments:
    """The moments of sorted profiles, each rescaled to a total of a million.

    Args:
        profiles: A table or DataFrame, genes by profiles, or one file for each profile.
        cell_type: The column of `cell_labels` that holds the types.
        sample: The column of `cell_labels` that holds the donors.
        cell_labels: A table of labels by profile name. Without it the header is the labels.
        unit: "reads", or "umi" for values free of gene length. By default inferred.
    """
    from celltally.io.cells.profiles import PROFILE_TOTAL, open_profiles

    cells, unit = open_profiles(profiles, cell_type, sample, cell_labels, unit)
    moments = accumulate(cells)[0]
    if not np.allclose(moments.totals, totals := PROFILE_TOTAL * moments.cells):  # markers only
        moments = replace(moments, groups=moments.groups.assign(total=totals))
    return replace(moments, unit=unit)


def _summarize_one(client: Any, source: Any, *options: Any) -> Moments:
    opened = open_source(source, *options, as_reference=True)
    return Pool.count(opened.cells, choose_tally(client, opened.matrix), allow_empty=True).moments


def _named_parts(
    names: list[str], parts: Iterator[Moments], sample_columns: list[Any]
) -> Iterator[tuple[str, Moments]]:
    """Each part with its name, which also names its sample if the cells name none."""
    unnamed = []
    with progress("reading the sources", len(names)) as advance:
        for name, column in zip(names, sample_columns, strict=True):
            part = next(parts)
            if column is None and list(part.samples) == [ONE_SAMPLE]:
                unnamed.append(name)
                part = replace(part, groups=part.groups.assign(sample=name))
            yield name, part
            del part  # before the next source is read
            advance(1)
    if unnamed:
        note(f"without `sample`, each of {listing(unnamed)} is taken as one sample")


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _absolute(source: Any, cell_type: Any, sample: Any, labels: Any, layer: Any) -> list[Any]:
    source, labels = (
        Path(given).expanduser().absolute() if _is_path(given) else given
        for given in (source, labels)
    )
    return [source, cell_type, sample, labels, layer]


def per_source(option: str, value: Any, count: int) -> list[Any]:
    """An option's value for each of `count` sources."""
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise InputError(
            f"`{option}` has {len(value):,} entries; give one, or one per source ({count})"
        )
    return list(value)


def short_names(sources: list[Any]) -> list[str]:
    """A distinct name for each source: its file's name where that is enough."""
    if not sources:
        raise InputError("the list of single-cell sources is empty")
    identities = Counter(Path(s).resolve() if _is_path(s) else id(s) for s in sources)
    if len(identities) < len(sources):
        twice = identities.most_common(1)[0][0]
        raise InputError(f"{twice if _is_path(twice) else 'a source'} is given twice; give it once")
    stems = [
        Path(source).stem if _is_path(source) else f"study {number}"
        for number, source in enumerate(sources, 1)
    ]
    return (
        stems
        if len(set(stems)) == len(stems)
        else [
            str(source) if _is_path(source) else stem
            for source, stem in zip(sources, stems, strict=True)
        ]
    )
