"""What the cohort step learned, as two tables of a result, from which it can be applied again."""

import os
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.errors import InputError
from celltally.reference.reference import Reference
from celltally.results.result import Result

from .cohort import Bias, GeneFits
from .panel import Panel


def bias_tables(
    biases: dict[str, Bias], panel: Panel, reference: Reference
) -> dict[str, pd.DataFrame]:
    if not biases:
        return {}
    genes, factors = [], []
    for group, bias in biases.items():
        centre = np.append(np.full(panel.n_markers, np.nan), bias.centre)
        about = {"group": group, "gene": _names(panel, reference), "reference_level": _level(panel)}
        table = pd.DataFrame(about | vars(bias.genes) | {"mean_residual": centre})
        genes.append(table.drop_duplicates("gene", keep="last"))
        about = {
            "group": group,
            "samples": bias.n_samples,
            "prior": bias.explained_prior,
            "absorbed": bias.absorbed,
        }
        types = [*reference.cell_types, "unexplained"]
        factors.append(
            pd.DataFrame(
                about
                | {
                    "cell_type": types,
                    "factor": bias.factors,
                    "apparent": np.append(bias.apparent, np.nan),
                }
            )
        )
    return {
        "cohort_genes": pd.concat(genes, ignore_index=True),
        "cohort_factors": pd.concat(factors, ignore_index=True),
    }


def open_earlier(source: Any) -> Result | None:
    """The result that `cohort_from` names."""
    earlier = Result.load(source) if isinstance(source, str | os.PathLike) else source
    if earlier is not None and not isinstance(earlier, Result):
        raise InputError("`cohort_from` must be a result of `deconvolve`, or its folder")
    if earlier is not None and "cohort_genes" not in earlier.tables:
        raise InputError(
            "the result in `cohort_from` holds no learned bias; it must come from the joint "
            "method of this version, run on two samples or more with the cohort step"
        )
    return earlier


def load_biases(earlier: Result, panel: Panel, reference: Reference) -> dict[str, Bias]:
    """The biases for this panel. A gene that the earlier samples lacked is left unestimated."""
    biases = {}
    for group, types in earlier.tables["cohort_factors"].groupby("group", sort=False):
        table = earlier.tables["cohort_genes"]
        table = table[table["group"] == group].set_index("gene").reindex(_names(panel, reference))
        is_known = table["bias"].notna().to_numpy()
        same_types = list(types["cell_type"][:-1]) == list(reference.cell_types)
        if not same_types or not np.allclose(
            table["reference_level"][is_known], _level(panel)[is_known], rtol=1e-3, atol=0
        ):
            raise InputError(
                "the bias in `cohort_from` was learned against another reference; give the same "
                "one, with the same `drop_types` and `merge_types`"
            )
        if np.average(is_known, weights=panel.weight) < 0.5 or not is_known[panel.even].any():
            raise InputError(
                "the samples of `cohort_from` had few of these samples' informative genes; give "
                "both with the same genes, or fit them together"
            )
        genes = GeneFits(
            table["bias"].fillna(0).to_numpy(),
            np.where(is_known, table["foreign"], panel.foreign[panel.rows]),
            table["noise"].fillna(np.inf).to_numpy(),
        )
        first, centre = types.iloc[0], table["mean_residual"].to_numpy()[panel.even]
        factors = types["factor"].to_numpy()
        biases[str(group)] = Bias(
            genes,
            factors,
            first["samples"],
            first["prior"],
            first["absorbed"],
            types["apparent"].to_numpy()[:-1],
            centre,
        )
    return biases


def _names(panel: Panel, reference: Reference) -> pd.Index:
    return reference.genes[panel.profiles.genes[panel.rows]]


def _level(panel: Panel) -> Any:
    return panel.mean.mean(axis=1)
