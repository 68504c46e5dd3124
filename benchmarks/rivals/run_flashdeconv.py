"""FlashDeconv's fit at its defaults: SPOTS CELLS. Prints its CPU seconds and megabytes."""

import sys
import time
from importlib import import_module
from pathlib import Path

import anndata
import numpy as np
from flashdeconv import FlashDeconv

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))
    spots, cells = map(anndata.read_h5ad, sys.argv[1:])
    genes = spots.var_names.intersection(cells.var_names)
    counts, cells = spots[:, genes].X.astype(np.float32), cells[:, genes]
    types = cells.obs.groupby("cell_type", observed=True).indices.values()
    profiles = np.vstack([np.asarray(cells.X[rows].mean(axis=0)) for rows in types])

    def fit() -> None:
        FlashDeconv().fit_transform(counts, profiles, spots.obsm["spatial"])

    fit()  # compiles its loops
    cost = import_module("measure").call(fit, time.process_time)
    print(cost.seconds, cost.megabytes)
