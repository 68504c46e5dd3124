"""The papers' formulas in plain NumPy and SciPy, from the cells, with none of celltally's code."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import nnls


def music_basis(cells, sample="donor", sizes=None):
    """Design (genes by types), covariance of the shares (genes by types by types), sizes."""
    counts = sparse.csr_matrix(cells.X)
    types, donors = cells.obs["cell_type"].to_numpy(), cells.obs[sample].to_numpy()
    names = sorted(set(types))
    shares = np.full((len(set(donors)), cells.n_vars, len(names)), np.nan)
    totals = np.full((len(set(donors)), len(names)), np.nan)
    for d, donor in enumerate(sorted(set(donors))):
        for k, name in enumerate(names):
            if (chosen := (types == name) & (donors == donor)).any():
                sums = np.asarray(counts[chosen].sum(axis=0)).ravel()
                shares[d, :, k], totals[d, k] = sums / sums.sum(), sums.sum() / chosen.sum()
    sizes = np.nanmean(totals, axis=0) if sizes is None else np.array([sizes[k] for k in names])
    mean = np.nanmean(shares, axis=0)
    deviations = np.nan_to_num(shares - mean) / np.sqrt(np.isfinite(totals).sum(axis=0) - 1)
    covariance = np.einsum("dgj,dgk->gjk", deviations, deviations)
    return pd.DataFrame(mean * sizes, cells.var_names, names), covariance, sizes


def music(bulk, basis, covariance=False):
    """Per sample: fractions, their variances, R squared, and the genes' weights."""
    design, between, sizes = basis
    shared = design.index.isin(bulk.index) & design.any(axis=1).to_numpy()
    between = between[shared] if covariance else np.einsum("gkk->gk", between[shared])
    all_counts, matrix = bulk.loc[design.index[shared]], design[shared].to_numpy()
    answers = {}
    for name, counts in all_counts.items():
        used = counts.to_numpy() > 0
        d, y, c = matrix[used], 100 * counts.to_numpy()[used] / counts.sum(), between[used]
        q, previous = nnls(d, y)[0], None
        r = y - d @ q
        for _ in range(1000):
            rna = q * sizes
            w = 1 / (1e-4 + r**2 + (c @ rna @ rna if covariance else c @ rna**2))
            root = np.sqrt(w)
            q = nnls(root[:, None] * d, root * y)[0]
            r = root * (y - d @ q)
            if previous is not None and np.abs(q / q.sum() - previous).sum() < 0.01:
                break
            previous = q / q.sum()
        variance = np.diag(np.linalg.inv(d.T @ (w[:, None] * d))) * np.mean(r**2) / q.sum() ** 2
        answers[name] = {
            "fractions": q / q.sum(),
            "variances": variance,
            "r_squared": 1 - np.var(y - d @ q) / np.var(y),
            "weights": pd.Series(w, counts.index[used]),
        }
    return answers


def reweighted(mean, variance, x):
    """ReDeconv's six rounds."""
    f = np.linalg.lstsq(mean, x, rcond=None)[0]
    for _ in range(5):
        spread = np.sqrt(variance @ np.abs(f)) + 1e-8
        f = np.linalg.lstsq(mean / spread[:, None], x / spread, rcond=None)[0]
    return f.clip(0) / f.clip(0).sum()


def equation_five(f, mean, variance, x):
    """The negative log likelihood, with c at its best value."""
    spread = variance @ f
    return np.log(spread).sum() / 2 + len(x) / 2 * np.log(np.mean((x - mean @ f) ** 2 / spread))
