"""A small simulated tissue section, for the manual and the tests."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .toy import ToyStudy, toy_study

if TYPE_CHECKING:
    from anndata import AnnData

_SPACING, _IMAGE_SIDE = 100, 300  # pixels
_CELLS, _CAPTURE, _PLATFORM_SD = 10, 0.1, 0.35


def toy_spots(study: ToyStudy | None = None, *, side: int = 24, seed: int = 0) -> "AnnData":
    """Simulate a round section with a gland and a follicle, laid out as Scanpy reads Visium.

    The true shares of cells are in `obsm["truth"]`.

    Args:
        study: Whose cell types make up the tissue. By default, those of `toy_study()`.
        side: The number of spots across the section.
        seed: The same seed gives the same section.
    """
    from anndata import AnnData
    from scipy import sparse

    expression, random = (study or toy_study()).expression, np.random.default_rng(seed)
    rows, columns = np.indices((round(1.2 * side), side)).reshape(2, -1)
    places = (columns + rows % 2 / 2 + 1j * rows * 0.75**0.5) / side  # on a hexagonal grid
    places = places[abs(places - (0.5 + 0.5j)) < 0.48]

    odds = _odds(places)[expression.index]
    cells = random.multinomial(_CELLS, odds.div(odds.sum(axis=1), axis=0))
    capture = _CAPTURE * random.lognormal(0, _PLATFORM_SD, expression.shape[1])
    counts = random.poisson(cells @ expression.to_numpy() * capture).astype(np.int32)

    names = pd.Index([f"spot{number}" for number in range(1, len(places) + 1)])
    genes = pd.DataFrame(index=expression.columns.rename(None))
    spots = AnnData(sparse.csr_matrix(counts), pd.DataFrame(index=names), genes)
    spots.obsm["spatial"] = _SPACING * side * np.column_stack([places.real, places.imag])
    spots.obsm["truth"] = pd.DataFrame(cells / _CELLS, names, expression.index)
    factors = {
        "tissue_hires_scalef": _IMAGE_SIDE / (_SPACING * side),
        "spot_diameter_fullres": 0.55 * _SPACING,
    }
    spots.uns["spatial"] = {"toy": {"images": {"hires": _stained()}, "scalefactors": factors}}
    return spots


def _odds(places: np.ndarray) -> pd.DataFrame:
    """Of each type, at places that are given as complex numbers in the unit square."""
    gland, follicle = abs(places - (0.36 + 0.38j)), abs(places - (0.68 + 0.68j))

    def ring(distance: np.ndarray, radius: float, width: float) -> np.ndarray:
        return 0.03 + np.exp(-(((distance - radius) / width) ** 2))

    odds = {
        "Epithelial": 4 * ring(gland, 0, 0.16),
        "Macrophage": ring(gland, 0.25, 0.05),
        "B cell": 3 * ring(follicle, 0, 0.09),
        "T cell": 2 * ring(follicle, 0.16, 0.06),
    }
    return pd.DataFrame(odds).assign(Fibroblast=0.5)


def _stained() -> np.ndarray:
    """Pink tissue, which turns purple where cells other than fibroblasts crowd."""
    y, x = np.indices((_IMAGE_SIDE, _IMAGE_SIDE)).reshape(2, -1) / _IMAGE_SIDE
    crowding = 1 - 0.5 / _odds(x + 1j * y).sum(axis=1).to_numpy()[:, None]
    colors = (1 - crowding) * [0.95, 0.75, 0.85] + crowding * [0.55, 0.35, 0.7]
    colors[np.hypot(x - 0.5, y - 0.5) > 0.5] = 1
    return colors.reshape(_IMAGE_SIDE, _IMAGE_SIDE, 3).astype(np.float32)
