"""Derive the limits in python/celltally/deconvolution/linearity.py from public data.

    python scripts/calibrate_linearity.py SHARED

SHARED is the folder of public data that the tests use. Each limit lies as far below the flattest
study as a study ever falls below all the others, so no study that is left out would be refused.
"""

import json
import sys
from functools import cache
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

from celltally.deconvolution.linearity import LEAST_SPREAD, spread_ratios, spreads_at

RANKS = np.array(list(LEAST_SPREAD))


@cache
def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=0).groupby(level=0).sum()


@cache
def mean_profile(path: Path) -> pd.Series:
    """The mean over cell types of each gene's share of their RNA."""
    if path.suffix == ".h5ad":
        cells = anndata.read_h5ad(path)
        members = pd.get_dummies(cells.obs["cell_type"].astype(str)).to_numpy(float)
        sums = pd.DataFrame(cells.X.T @ members, cells.var_names)
    else:
        sums = read(path)
    return (sums / sums.sum()).mean(axis=1).loc[lambda levels: levels > 0]


def main(shared: Path) -> None:
    paths = sorted(shared.glob("accuracy/*cases.json"))
    cases = [case for path in paths for case in json.loads(path.read_text())]
    bulks, ratios = {}, []
    for case in cases:
        bulk, levels = (
            read(shared / "data" / case["bulk"]),
            mean_profile(shared / "data" / case["reference"]),
        )
        study = Path(case["bulk"]).parent.name
        bulks[study] = np.fmin.reduce([spreads_at(sample, RANKS) for sample in bulk.to_numpy().T])
        genes = levels.index.intersection(bulk.index)
        found, _ = spread_ratios(bulk.loc[genes].to_numpy().T, levels[genes].to_numpy())
        ratios.append(found.min())
    # The references stand in for bulk that the cohorts lack, such as that of nuclei or of mice.
    references = [p for p in shared.glob("data/**/cells/*") if p.suffix in (".h5ad", ".gz")]
    profiles = {path: spreads_at(mean_profile(path).to_numpy(), RANKS) for path in references}
    spreads = pd.DataFrame(bulks | profiles, RANKS).T
    shortfall = min((row / spreads.drop(study).min()).min() for study, row in spreads.iterrows())
    least = shortfall * spreads.min()
    print(f"a study falls at most to {shortfall:.2f} of the flattest of the others")
    print("LEAST_SPREAD", least.round(2).to_dict())
    print(f"USUAL_MARGIN {(spreads.loc[list(bulks)].min() / least).median():.2f}")
    print(f"LEAST_RATIO {shortfall * min(ratios):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
