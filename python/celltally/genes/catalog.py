"""The bundled tables of human and mouse genes."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celltally._utils.arrays import Floats, Integers

from .identifiers import Identifiers, positions_in

DATA = Path(__file__).parent / "data"
ENSEMBL_PREFIXES = {"human": "ENSG", "mouse": "ENSMUSG"}


class Catalog:
    """One species. A row is a gene: symbol, ensembl and entrez (numbers), length, and keys.

    The keys are its present and former symbols, folded. No two genes share a key.
    """

    def __init__(self, species: str) -> None:
        self.species = species
        self.table = pa.ipc.open_file(
            pa.py_buffer((DATA / f"{species}.arrow").read_bytes())
        ).get_batch(0)

    @cached_property
    def lengths(self) -> Floats:
        """Median transcript length; NaN where unknown, and in a last entry that serves row -1."""
        return np.append(self.table["length"].to_numpy(zero_copy_only=False), np.nan)

    def find(self, genes: Identifiers) -> Integers:
        """Each gene's row, or -1: by Ensembl identifier if it has one, else by any other."""
        rows = self._find_numbers(genes.ensembl, "ensembl", ENSEMBL_PREFIXES[self.species])
        for column in genes.folded:
            if (rows < 0).any():
                by_symbol, by_entrez = self._find_keys(column), self._find_numbers(column, "entrez")
                rows = np.where(rows >= 0, rows, np.maximum(by_symbol, by_entrez))
        return rows

    def _find_keys(self, names: pa.Array) -> Integers:
        keys = self.table["keys"]
        # Hashing the few names and streaming the many keys past them is the quicker way round.
        slots = positions_in(keys.values, names)
        rows = np.full(len(names) + 1, -1)
        rows[slots] = keys.value_parent_indices().to_numpy()
        rows[-1] = -1
        return rows[positions_in(names, names)]

    def _find_numbers(self, names: pa.Array, column: str, prefix: str = "") -> Integers:
        digits = pc.utf8_slice_codeunits(names, len(prefix), len(prefix) + 18)
        is_number = pc.and_(pc.starts_with(names, prefix), pc.ascii_is_decimal(digits))
        if not is_number.true_count:
            return np.full(len(names), -1)
        numbers = pc.if_else(is_number, digits, None).cast(pa.int64())
        return positions_in(numbers, self.table[column].cast(pa.int64()))


@dataclass(frozen=True)
class Recognized:
    catalog: Catalog
    rows: Integers  # per gene, or -1

    @cached_property
    def symbols(self) -> pa.Array:
        """Present symbols, which also link a retired Ensembl identifier to its successor."""
        return self.catalog.table["symbol"].take(pa.array(self.rows, mask=self.rows < 0))


load_catalog = cache(Catalog)


def recognize(genes: Identifiers) -> Recognized | None:
    """The species that knows most of the genes, if one knows a fair share.

    Names that only one species has count most, so that mouse symbols in capitals are still mouse.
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
        if best_score > len(genes):  # next to no other species could do better
            break
    return best
