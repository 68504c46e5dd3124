"""The bundled tables of human, mouse and rat genes."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from celltally._utils.arrays import Floats, Integers

from .genomes import genomes
from .identifiers import Identifiers, positions_in

DATA = Path(__file__).parent / "data"
ENSEMBL_PREFIXES = {"human": "ENSG", "mouse": "ENSMUSG", "rat": "ENSRNOG"}

Column = Literal["length", "span", "gc", "metabolic", "nuclear", "mrna"]


class Catalog:
    """One species. A row is a gene; the README beside the tables lists the columns.

    The keys are a gene's present and former symbols, folded. No two genes share a key.
    """

    def __init__(self, species: str) -> None:
        self.species = species
        # Mapped, so that only the columns that a run uses are read.
        self._table = pa.ipc.open_file(pa.memory_map(str(DATA / f"{species}.arrow"))).get_batch(0)

    def column(self, name: str) -> pa.Array:
        return self._table.column(name)

    def find(self, genes: Identifiers) -> Integers:
        """Each gene's row, or -1: by Ensembl identifier if it has one, else by any other."""
        rows = self.find_numbers(genes.ensembl, "ensembl", ENSEMBL_PREFIXES[self.species])
        for column in genes.folded:
            if (rows < 0).any():
                by_symbol, by_entrez = self._find_keys(column), self.find_numbers(column, "entrez")
                rows = np.where(rows >= 0, rows, np.maximum(by_symbol, by_entrez))
        return rows

    def _find_keys(self, names: pa.Array) -> Integers:
        keys = self.column("keys")
        # Hashing the few names and streaming the many keys past them is the quicker way round.
        slots = positions_in(keys.values, names)
        rows = np.full(len(names) + 1, -1)
        rows[slots] = keys.value_parent_indices().to_numpy()
        rows[-1] = -1
        return rows[positions_in(names, names)]

    def find_numbers(self, names: pa.Array, column: str, prefix: str = "") -> Integers:
        digits = pc.utf8_slice_codeunits(names, len(prefix), len(prefix) + 18)
        is_number = pc.and_(pc.starts_with(names, prefix), pc.ascii_is_decimal(digits))
        if not is_number.true_count:
            return np.full(len(names), -1)
        numbers = pc.if_else(is_number, digits, None).cast(pa.int64())
        return positions_in(numbers, self.column(column).cast(pa.int64()))


@dataclass(frozen=True)
class Recognized:
    catalog: Catalog
    rows: Integers  # per gene, or -1

    def column(self, name: str) -> pa.Array:
        return self.catalog.column(name).take(pa.array(self.rows, mask=self.rows < 0))

    @cached_property
    def symbols(self) -> pa.Array:
        """Present symbols, which also link a retired Ensembl identifier to its successor."""
        return self.column("symbol")

    def orthologs(self, catalog: Catalog) -> Recognized:
        """The genes' one-to-one orthologs in another species."""
        rows = self.column(catalog.species).fill_null(-1).to_numpy().astype(np.int64)
        return Recognized(catalog, rows)


load_catalog = cache(Catalog)
_recognized: dict[int, Recognized | None] = {}  # by the table's id, while it lives


def bundled_numbers(genes: pd.DataFrame, columns: list[Column]) -> Floats:
    """Genes by `columns` of the bundled tables, NaN where unknown. A flag is zero or one."""
    numbers = np.full((len(genes), len(columns)), np.nan)
    for genome in genomes(genes):
        if found := recognize(Identifiers(genome.genes)):
            for place, column in enumerate(columns):
                values = found.column(column).cast(pa.float64())
                numbers[genome.rows, place] = values.to_numpy(zero_copy_only=False)
    return numbers


def as_symbols(names: Iterable[str]) -> list[str]:
    """For people to read: Ensembl identifiers as their symbols, and other names as they are."""
    genes = Identifiers(pd.DataFrame(index=pd.Index(list(names), dtype=object)))
    shown = genes.genes.index.to_numpy().copy()
    for species, prefix in ENSEMBL_PREFIXES.items():
        if pc.starts_with(genes.ensembl, prefix).true_count:
            catalog = load_catalog(species)
            rows = catalog.find_numbers(genes.ensembl, "ensembl", prefix)
            symbols = Recognized(catalog, rows).symbols.to_numpy(zero_copy_only=False)
            shown = np.where(pd.isna(symbols), shown, symbols)
    return list(shown)


def species_of(genes: pd.DataFrame) -> str | None:
    recognized = recognize(Identifiers(genes))
    return recognized.catalog.species if recognized else None


def recognize(genes: Identifiers) -> Recognized | None:
    """The species that knows most of the genes, if one knows a fair share."""
    if (key := id(genes.genes)) not in _recognized:
        _recognized[key] = _recognize(genes)
        weakref.finalize(genes.genes, _recognized.pop, key, None)
    return _recognized[key]


def _recognize(genes: Identifiers) -> Recognized | None:
    """Names that only one species has count most, so that mouse symbols in capitals are mouse.

    Letter case decides where they do not.
    """
    best, best_score = None, 0.0
    for species in ENSEMBL_PREFIXES:
        catalog = load_catalog(species)
        recognized = Recognized(catalog, catalog.find(genes))
        found = np.count_nonzero(recognized.rows >= 0)
        alike = (pc.equal(column, recognized.symbols).true_count for column in genes.columns)
        score = found + 0.03 * max(alike, default=0)
        if found >= 0.3 * len(genes) and score > best_score:
            best, best_score = recognized, score
        # Next to no other species could do better; and rat symbols would have passed for mouse.
        if best_score > len(genes) or (best and best.catalog is not catalog):
            break
    return best
