"""Variation that many genes share: the principal components of the residuals."""

from dataclasses import dataclass

import numpy as np

from celltally import _core
from celltally._utils.arrays import Floats

_MOST_FACTORS, _SAMPLES_PER_FACTOR = 20, 5


@dataclass(frozen=True)
class Factors:
    """Variances are those of residuals that are scaled to a variance of one for each gene."""

    axes: Floats  # samples by factors, orthonormal
    variances: Floats  # along each axis, beyond `noise`
    noise: float  # along any other
    df: int  # of the residuals


def find_factors(fits: _core.GeneEstimates, df: int) -> Factors:
    """By subspace iteration, whose cost is linear in the samples."""
    scaled = fits.residuals * np.sqrt(fits.precision / len(fits.precision))[:, None]
    count = min(_MOST_FACTORS, (df + 2) // _SAMPLES_PER_FACTOR)
    basis = scaled[-(count + 10) :].T
    for _ in range(4):
        basis = np.linalg.qr(scaled.T @ (scaled @ basis)).Q
    projected = scaled @ basis
    variances, axes = np.linalg.eigh(projected.T @ projected)
    variances, axes = variances[::-1][:count], basis @ axes[:, ::-1][:, :count]
    noise = max((np.sum(scaled**2) - variances.sum()) / (df - count), 1e-9)
    return Factors(axes, np.maximum(variances - noise, 0), noise, df)
