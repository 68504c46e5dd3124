"""Cohorts of the toy study's cell types, with known changes of expression."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import celltally as ct

CHANGED = ["Epithelial", "Macrophage", "Fibroblast"]


@cache
def study():
    return ct.toy_study(n_cells=1500, n_genes=1000, n_samples=2)


@cache
def reference():
    return ct.Reference.from_cells(study().cells, cell_type="cell_type", sample="donor")


def planted(seed=0):
    """Genes by types: log2 changes of 1 to 2, in 40 genes that each type largely supplies."""
    random, means = np.random.default_rng(seed), study().expression.T
    change = means * 0
    for name in CHANGED:
        free = (change == 0).all(axis=1) & (means.mean(axis=1) > 0.2)
        genes = (means[name] / means.sum(axis=1))[free].nlargest(120).sample(40, random_state=seed)
        change.loc[genes.index, name] = random.choice([-1, 1], 40) * random.uniform(1, 2, 40)
    return change


@dataclass
class Cohort:
    bulk: pd.DataFrame
    sheet: pd.DataFrame
    rna: pd.DataFrame  # samples by types
    values: dict  # by type: samples by genes, in counts per cell

    def run(self, **options):
        options = {"sheet": self.sheet, "trait": "group", "unit": "umi"} | options
        return ct.expression(options.pop("bulk", self.bulk), reference(), **options)


def cohort(n=60, change=None, dose=None, more_macrophages=1.0, tied=False, seed=0):
    """Expression changes by `change` for each unit of `dose`, which by default marks the group."""
    random, means = np.random.default_rng(seed), study().expression
    samples, treated = pd.Index([f"S{i}" for i in range(n)], name="sample"), np.arange(n) % 2
    dose = treated if dose is None else dose
    change = means.T * 0 if change is None else change
    cells = pd.DataFrame(random.lognormal(0, 0.4, (n, len(means))), samples, means.index)
    cells["Macrophage"] *= more_macrophages**treated
    if tied:
        cells["Fibroblast"] = cells["Macrophage"]
    shape = n, means.shape[1]
    shared = random.lognormal(0, 0.4, shape[1]) * random.lognormal(0, 0.08, shape)
    values = {
        name: pd.DataFrame(
            mean.to_numpy() * shared * random.lognormal(0, 0.1, shape), samples, means.columns
        )
        * 2.0 ** np.outer(dose, change[name])
        for name, mean in means.iterrows()
    }
    parts = {name: table.mul(cells[name], axis=0) for name, table in values.items()}
    mixed, rna = sum(parts.values()), pd.DataFrame({k: v.sum(axis=1) for k, v in parts.items()})
    reads = 2e6 * random.lognormal(0, 0.3, n) / mixed.sum(axis=1)
    bulk = pd.DataFrame(random.poisson(mixed.mul(reads, axis=0)), samples, means.columns).T
    sheet = pd.DataFrame({"group": np.where(treated, "treated", "control"), "dose": dose}, samples)
    return Cohort(bulk, sheet, rna.div(rna.sum(axis=1), axis=0), values)


def calls(table, change):
    """The called rows, with each one's true change and whether the call is right."""
    called = table[table["p_adjusted"] < 0.05].set_index(["gene", "cell_type"])
    called = called.assign(truth=change.stack().reindex(called.index))
    return called.assign(right=called["truth"] * called["log2_fold_change"] > 0)
