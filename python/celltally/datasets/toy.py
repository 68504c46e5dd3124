"""A small simulated study, for the demo, the manual and the tests."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats

if TYPE_CHECKING:
    from anndata import AnnData

# Each type's relative RNA content and its usual share of the tissue.
_TYPES = pd.DataFrame(
    {"size": [1.2, 5.0, 3.0, 1.0, 2.2], "share": [0.12, 0.30, 0.18, 0.28, 0.12]},
    index=pd.Index(["B cell", "Epithelial", "Fibroblast", "T cell", "Macrophage"]),
).sort_index()
_SMALLEST_CELL = 800  # counts
_DONOR_SD, _PLATFORM_SD = 0.15, 0.35  # of a gene's log expression


@dataclass(frozen=True)
class ToyStudy:
    cells: "AnnData"  # UMI counts, with the obs columns cell_type and donor
    bulk: pd.DataFrame  # TPM, genes by samples, from other donors and another platform
    truth: pd.DataFrame  # samples by types: the shares of cells in the bulk
    sheet: pd.DataFrame  # per bulk sample: group (macrophages triple in "disease") and age
    expression: pd.DataFrame  # types by genes: the true mean counts per cell


def toy_study(
    *,
    n_cells: int = 2400,
    n_genes: int = 1500,
    n_donors: int = 4,
    n_samples: int = 16,
    seed: int = 0,
) -> ToyStudy:
    """Simulate five cell types with a fivefold range of sizes, in donors of unequal depth.

    Args:
        n_cells: Cells in the reference.
        n_genes: Genes.
        n_donors: Donors in the reference.
        n_samples: Bulk samples.
        seed: The same seed gives the same study.
    """
    random = np.random.default_rng(seed)
    genes = pd.Index([f"GENE{number:04d}" for number in range(1, n_genes + 1)], name="gene")
    profiles = _type_profiles(random, n_genes)
    cells = _draw_cells(random, profiles, genes, n_cells, n_donors)

    samples = pd.Index([f"S{number:02d}" for number in range(1, n_samples + 1)], name="sample")
    group = np.resize(["control", "disease"], n_samples)
    sheet = pd.DataFrame({"group": group, "age": random.integers(25, 80, n_samples)}, samples)
    inflamed = np.outer(group == "disease", _TYPES.index == "Macrophage")
    shares = random.gamma(50 * _TYPES["share"].to_numpy() * (1 + 2 * inflamed))
    truth = pd.DataFrame(shares / shares.sum(axis=1, keepdims=True), samples, _TYPES.index)

    rna = (truth * _TYPES["size"]).to_numpy() @ profiles
    rna *= random.lognormal(0, _PLATFORM_SD, n_genes) * random.lognormal(0, _DONOR_SD, rna.shape)
    reads = random.poisson(5e6 * rna / rna.sum(axis=1, keepdims=True))
    tpm = 1e6 * reads / reads.sum(axis=1, keepdims=True)
    expression = pd.DataFrame(profiles, _TYPES.index, genes).mul(_TYPES["size"], axis=0)
    bulk = pd.DataFrame(tpm.T, genes, samples)
    return ToyStudy(cells, bulk, truth, sheet, _SMALLEST_CELL * expression)


def _type_profiles(random: np.random.Generator, n_genes: int) -> Floats:
    """Types by genes, as shares: a common programme, with a few markers for each type."""
    shape = (len(_TYPES), n_genes)
    profiles = random.lognormal(0, 1.2, n_genes) * random.lognormal(0, 0.3, shape)
    marker_of = random.integers(0, 4 * len(_TYPES), n_genes)
    is_marker = marker_of == np.arange(len(_TYPES))[:, None]
    elsewhere = np.where(is_marker.any(axis=0), random.uniform(0.01, 0.3, n_genes), 1)
    profiles *= np.where(is_marker, 3, elsewhere)
    return profiles / profiles.sum(axis=1, keepdims=True)


def _draw_cells(
    random: np.random.Generator, profiles: Floats, genes: pd.Index, n_cells: int, n_donors: int
) -> "AnnData":
    from anndata import AnnData
    from scipy import sparse

    types = random.choice(len(_TYPES), n_cells, p=_TYPES["share"])
    donors = random.integers(0, n_donors, n_cells)
    by_donor = profiles * random.lognormal(0, _DONOR_SD, (n_donors, *profiles.shape))
    by_donor /= by_donor.sum(axis=2, keepdims=True)
    totals = _SMALLEST_CELL * _TYPES["size"].to_numpy()[types] * random.gamma(16, 1 / 16, n_cells)
    totals *= np.geomspace(1, 2, n_donors)[donors]
    counts = random.poisson(by_donor[donors, types] * totals[:, None]).astype(np.int32)
    labels = {
        "cell_type": pd.Categorical.from_codes(types, _TYPES.index),
        "donor": pd.Categorical.from_codes(donors, [f"donor{d + 1}" for d in range(n_donors)]),
    }
    obs = pd.DataFrame(labels, [f"cell{number}" for number in range(1, n_cells + 1)])
    return AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=genes.rename(None)))
