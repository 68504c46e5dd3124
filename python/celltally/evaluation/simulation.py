"""Bulk samples of known composition, made by summing single cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError, listing
from celltally._utils.options import (
    BulkUnit,
    Conditions,
    File,
    LabelColumn,
    ReferenceUnit,
    Samples,
    Table,
    as_names,
    check_options,
    options_of,
)
from celltally._utils.threads import using_threads
from celltally.data.moments import Moments
from celltally.io.tables.side_tables import read_table
from celltally.reference.counting.pool import Pool
from celltally.reference.counting.protocols import infer_unit
from celltally.reference.sources import open_single_cells
from celltally.results.estimates import check_names, plain, read_shares, respelled, share_columns
from celltally.results.saved import Outcome

from .mixing import Mixtures, check_room, random_shares, whole_number

_READ_LENGTH = 100  # bases: a molecule gives as many reads as it takes to cover it


@dataclass(frozen=True, repr=False)
class Simulation(Outcome):
    """Mixtures of cells and what went into them."""

    command: ClassVar[str] = "simulate"
    indexed: ClassVar[tuple[str, ...]] = ("bulk", "truth", "rna_truth", "samples")

    bulk: pd.DataFrame  # genes by mixtures
    truth: pd.DataFrame  # mixtures by types: shares of cells
    rna_truth: pd.DataFrame  # shares of the cells' counts
    samples: pd.DataFrame  # per mixture: donor, cells
    unit: str  # of the bulk, as `deconvolve` takes it

    def _view(self) -> tuple[Any, ...]:
        return repr(self), "Percent of cells:", (100 * self.truth).round(1)

    def __repr__(self) -> str:
        return (
            f"{len(self.truth):,} mixtures of {self.truth.shape[1]} cell types from "
            f"{self.samples['donor'].nunique():,} donors: {len(self.bulk):,} genes, "
            f"unit {self.unit}"
        )


def simulate_bulk(
    cells: Any,
    *,
    cell_type: LabelColumn | None = None,
    sample: LabelColumn | None = None,
    cell_labels: Table = None,
    layer: str | Sequence[str] | None = None,
    where: Conditions | None = None,
    fractions: Annotated[Any, "HOW"] = "random",
    n_mixtures: int = 100,
    n_cells: int = 1000,
    donors: Samples | None = None,
    unit: BulkUnit | None = None,
    reference_unit: ReferenceUnit | None = None,
    gene_lengths: File = None,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Sum raw cells, each mixture from one donor, as the ReDeconv and MuSiC papers do.

    Args:
        cells: An AnnData, a file or folder, or a list of them (shards or studies).
        cell_type: The column of cell type labels.
        sample: The column of donors. Without it the cells are one sample.
        cell_labels: A table of labels by cell name, for cells that carry none.
        layer: Where the counts are. By default they are looked for.
        where: Use only cells that meet conditions such as "tissue=lung" or "disease!=normal".
        fractions: "random" or "equal" shares of the donor's types; "observed", for one sum of
            all its cells per donor; {type: share}; or a table of mixtures by types.
        n_mixtures: How many to make, unless `fractions` is "observed" or a table.
        n_cells: Cells in a mixture, drawn with replacement.
        donors: Take cells only from these. They take turns.
        unit: The unit of the mixtures. By default the sums stay as they are.
        reference_unit: The cells' own unit. By default inferred from the counts.
        gene_lengths: A table or GTF, in place of the bundled lengths.
        seed: The same seed gives the same mixtures.
        threads: By default, the cores that the process is allowed.
    """
    settings = dict(locals())
    check_options(options_of(simulate_bulk), settings)
    sizes = whole_number("n_mixtures", n_mixtures), whole_number("n_cells", n_cells)
    random = np.random.default_rng(whole_number("seed", seed, 0))
    labels = {"cell_type": cell_type, "sample": sample, "cell_labels": cell_labels, "layer": layer}
    with using_threads(threads), recording() as record:
        pool = Pool.count(open_single_cells(cells, where=where, **labels))
        if pool.moments.kind == "normalized":
            raise InputError("normalized cells have lost their sizes; give the raw counts")
        own_unit = reference_unit or pool.moments.unit or infer_unit(pool.moments)
        made_in = unit or own_unit
        factors = _length_factors(pool.moments, own_unit, made_in, gene_lengths)

        check_names(as_names(donors), pool.moments.samples, "donors", "the samples")
        held = pool.cell_counts.loc[as_names(donors) or slice(None)] > 0
        donor_of, mixtures = _design(pool, held, fractions, *sizes, random)
        bulk = pd.DataFrame(mixtures.expression().T, pool.moments.genes.index, donor_of.index)
    bulk = _in_unit(bulk, factors, made_in).rename_axis(index="gene", columns=None)
    numbers, rna = (mixtures.by_type(each).set_axis(donor_of.index) for each in (1.0, pool.totals))
    samples = pd.DataFrame({"donor": donor_of, "cells": numbers.sum(axis=1).astype(int)})
    truth, rna_truth = (table.div(table.sum(axis=1), axis=0) for table in (numbers, rna))
    return Simulation(
        Simulation.describe(settings, record), bulk, truth, rna_truth, samples, made_in
    )


def _design(
    pool: Pool,
    held: pd.DataFrame,
    fractions: Any,
    n_mixtures: int,
    n_cells: int,
    random: np.random.Generator,
) -> tuple[pd.Series, Mixtures]:
    """Each mixture's name and donor, and its cells. `held` flags the types of each donor."""
    word = fractions if isinstance(fractions, str) else None
    if word == "observed":
        check_room(pool, len(held), 0)
        groups = pool.moments.groups.groupby("sample").indices
        return held.index.to_series(), Mixtures.whole(pool, [groups[name] for name in held.index])

    if word in ("random", "equal"):
        check_room(pool, n_mixtures, n_cells)
        names, turns = _numbered(n_mixtures), np.arange(n_mixtures) % len(held)
        allowed = held.to_numpy()[turns]
        equal = allowed / allowed.sum(axis=1, keepdims=True)
        shares = random_shares(random, allowed) if word == "random" else equal
    elif word is not None and not Path(word).exists():
        raise InputError(f"`fractions` must be random, equal, observed or a file, not {word!r}")
    else:
        is_one = isinstance(fractions, Mapping | pd.Series)
        wanted = _wanted_shares(fractions, held.columns, is_one)
        check_room(pool, n_mixtures if is_one else len(wanted), n_cells)
        if is_one:
            wanted = wanted.iloc[np.zeros(n_mixtures, int)].set_axis(_numbered(n_mixtures))
        names, shares, turns = wanted.index, wanted.to_numpy(), _able_donors(wanted, held)
    donor_of = pd.Series(held.index[turns], names)
    return donor_of, Mixtures.drawn(pool, donor_of, shares, n_cells, random)


def _numbered(count: int) -> pd.Index:
    return pd.Index([f"mix{n:0{len(str(count))}d}" for n in range(1, count + 1)], name="sample")


def _wanted_shares(fractions: Any, types: pd.Index, is_one: bool) -> pd.DataFrame:
    text = read_table(fractions, what="`fractions`")
    if is_one:
        text = text.T
    elif plain(text.index.name or "") in types.map(plain):  # a table without names for its rows
        text = text.reset_index(allow_duplicates=True).set_axis(_numbered(len(text)))
    text = respelled(share_columns(text, types, "`fractions`"), types)
    shares = read_shares(text, what="`fractions`")
    check_names(shares.columns, types, "fractions", "the types")
    shares = shares.reindex(columns=types).fillna(0)
    if (empty := shares.sum(axis=1) == 0).any():
        raise InputError(f"`fractions` gives {listing(shares.index[empty])} no cells")
    return shares.div(shares.sum(axis=1), axis=0)


def _able_donors(wanted: pd.DataFrame, held: pd.DataFrame) -> Integers:
    """For each mixture, the next in turn of the donors that hold all its types."""
    turns, holds = [], held.to_numpy()
    for number, needed in enumerate(wanted.to_numpy() > 0):
        able = np.flatnonzero(holds[:, needed].all(axis=1))
        if not len(able):
            raise InputError(
                f"no donor has all of {listing(wanted.columns[needed], 30)}; "
                "change `fractions`, or leave out `sample` to pool the donors"
            )
        turns.append(able[number % len(able)])
    return np.array(turns)


def _length_factors(moments: Moments, own_unit: str, unit: str, gene_lengths: Any) -> Floats | None:
    """What turns molecules into reads, or reads into molecules. NaN for an unknown length."""
    if (unit == "reads") == (own_unit == "reads"):
        return None
    from celltally.io.tables.lengths import transcript_lengths

    reads_per_molecule = transcript_lengths(moments.genes, gene_lengths) / _READ_LENGTH
    unknown = moments.genes.index[np.isnan(reads_per_molecule)]
    if len(unknown) > len(moments.genes) / 2:
        raise InputError(
            f"`unit` {unit} needs the genes' lengths, and {len(unknown):,} of "
            f"{len(moments.genes):,} have none ({listing(unknown, 3)}); give `gene_lengths`"
        )
    if len(unknown):
        note(f"left out {len(unknown):,} genes of unknown length: {listing(unknown, 3)}")
    return reads_per_molecule if unit == "reads" else 1 / reads_per_molecule


def _in_unit(sums: pd.DataFrame, factors: Floats | None, unit: str) -> pd.DataFrame:
    if factors is not None:
        sums = sums.mul(factors, axis=0).dropna()
        sums = sums.round() if unit == "reads" else sums
    if unit == "tpm":
        return sums * (1e6 / sums.sum())
    whole = sums.astype(np.int64)
    return whole if np.array_equal(whole, sums) else sums
