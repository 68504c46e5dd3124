"""Each type's expression in each sample."""

import numpy as np
from numpy.typing import NDArray

from celltally import _core
from celltally._utils.threads import workers

from .fit import Fit

_LEAST_SHARE = 0.05


def sample_values(fit: Fit) -> NDArray[np.float32]:
    """Types by samples by genes, on the scale of the types' means: parts per million."""
    genes, factors, model = fit.cohort_genes, fit.factors, fit.model
    # A factor that lies within one type is strongest in the genes that this type supplies.
    columns = np.column_stack([np.ones(len(genes.shares)), genes.shares**2])
    columns *= (genes.precision * genes.variance)[:, None]
    squares = (genes.residuals @ factors.axes) ** 2 * genes.precision[:, None] - factors.noise
    # The ridge keeps a factor out of a type whose shares are too small to show it.
    ridge = _LEAST_SHARE**2 * np.linalg.norm(columns[:, 0]) * np.eye(columns.shape[1])
    columns, squares = np.vstack([columns, ridge]), np.pad(squares, [(0, len(ridge)), (0, 0)])
    variances = np.array([_core.nnls(columns, factor) for factor in squares.T])
    values = _core.sample_values(
        model.to_engine(), factors.axes, variances, factors.noise, workers()
    )
    # One factor for a type, as one for each sample would carry the noise of the largest genes.
    values = values.reshape(*model.amounts.shape[::-1], -1)
    values *= (1e6 / np.exp(model.levels).sum(axis=0))[:, None, None]
    return values
