"""The methods on cohorts in memory, beside the same formulas in NumPy."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module

import anndata
import inputs
import numpy as np
import pandas as pd
from inputs import KANG, LABELS
from measure import Cost, Row, call
from scipy import sparse

import celltally as ct

sys.path += [str(inputs.ROOT / "tests" / "helpers"), str(inputs.SHARED / "accuracy")]
oracles, prototype = import_module("oracles"), import_module("prototype")


def _prototype_fit(cells: anndata.AnnData, bulk: pd.DataFrame) -> Callable[[], object]:
    """The prototype's fit alone, with its inputs made ready outside the timing."""
    samples, types = (pd.factorize(cells.obs[column])[0] for column in ("sample", "cell_type"))
    profiles = prototype.build_profiles(sparse.csr_matrix(cells.X, dtype=float), samples, types)
    values = bulk.reindex(cells.var_names).fillna(0).to_numpy()
    used = values.any(axis=1) & (profiles.mean.max(axis=1) > prototype.MIN_SHARE)
    shares = values[used] / values[used].sum(axis=0)
    weight = prototype.gene_weights(profiles.mean[used], profiles.cell_variance[used])
    kept = np.flatnonzero(used)[weight > 0]
    limit, shares = prototype.detection_limit(shares), shares[weight > 0]
    return lambda: prototype.fit(
        shares, limit, profiles.mean[kept], profiles.mean_variance[kept], weight[weight > 0]
    )


def methods() -> Iterator[Row]:
    cells, reference = anndata.read_h5ad(KANG), ct.Reference.from_cells(KANG, **LABELS)

    def ours(bulk: pd.DataFrame, method: str) -> Cost:
        return call(lambda: ct.deconvolve(bulk, reference, method=method, unit="tpm"))

    bulk = inputs.cohort(2000)
    joint = ours(bulk, "joint")
    theirs = call(_prototype_fit(cells, bulk))
    yield Row(
        "joint: 2,000 samples, with intervals", "Python", joint, "the NumPy prototype's fit", theirs
    )

    signature = ct.signature(reference)
    genes = signature.mean.index.intersection(bulk.index)
    model = signature.mean.loc[genes].to_numpy(), signature.std.loc[genes].to_numpy() ** 2
    theirs = call(lambda: [oracles.reweighted(*model, x) for x in bulk.loc[genes].to_numpy().T])
    yield Row(
        "redeconv: 2,000 samples", "Python", ours(bulk, "redeconv"), "the solver in NumPy", theirs
    )

    few, basis = inputs.cohort(500), oracles.music_basis(cells, "sample")
    theirs = call(lambda: oracles.music(few, basis))
    yield Row(
        "music: 500 samples", "Python", ours(few, "music"), "NumPy and scipy.optimize.nnls", theirs
    )

    yield Row(
        "joint: 20,000 samples",
        "Python",
        ours(inputs.cohort(20_000), "joint"),
        "a tenth of them",
        joint,
    )


def many_types() -> Iterator[Row]:
    for n_types in (100, 300):
        bulk, reference, _ = inputs.many_types(n_types, 20)
        joint, plain = (
            call(
                partial(ct.deconvolve, bulk, reference, method=method, unit="umi", verbatim=plainly)
            )
            for method, plainly in (("joint", False), ("nnls", True))
        )
        yield Row(f"joint: {n_types} types, 20 samples", "Python", joint, "nnls, unchecked", plain)
