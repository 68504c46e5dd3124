"""What the report says of the RNA that none of the reference's types explains."""

from typing import Any

import numpy as np
import pandas as pd

from celltally.genes.catalog import as_symbols
from celltally.plotting.parts.sources import NOTABLE_UNEXPLAINED, has_notable_unexplained
from celltally.results.result import Result

from .tables import rows_with_bounds

_MOST_SAMPLES, _GENES_OF_SAMPLE, _GENES_OF_COHORT = 10, 8, 15
_BOUNDS = ["unexplained_lower", "unexplained_upper"]


def measures_unexplained(result: Result) -> bool:
    """Not so for spots, with `verbatim`, or in version 0.1.0, whose column was only an index."""
    return _BOUNDS[0] in result.samples and result.samples["unexplained"].notna().any()


def all_rna(result: Result, samples: pd.Index) -> dict[str, Any] | None:
    """The first samples' shares of all RNA, if the unexplained part is not small."""
    if (total := result.total_rna_fractions) is None or not has_notable_unexplained(result):
        return None
    unexplained, table = total.iloc[:, -1], total.loc[samples]
    bounds = np.full((2, *table.shape), np.nan)
    bounds[:, :, -1] = result.samples.reindex(samples, columns=_BOUNDS).T
    return {
        "rows": rows_with_bounds(result, table, *bounds),
        "means": total.mean().tolist(),
        "highest": unexplained.max(),
        "notable": (result.samples["unexplained"] >= NOTABLE_UNEXPLAINED).sum(),
        "threshold": f"{NOTABLE_UNEXPLAINED:.0%}",
    }


def unexplained_samples(result: Result) -> list[dict[str, Any]]:
    """The samples with most of it, and the genes behind it in each."""
    samples = result.samples.reindex(columns=["status", "unexplained", *_BOUNDS])
    notable = samples[samples["unexplained"] >= NOTABLE_UNEXPLAINED]
    genes = result.tables.get("unexplained_genes", pd.DataFrame(columns=["sample", "gene"]))
    return [
        {
            "sample": name,
            "genes": as_symbols(genes["gene"][genes["sample"] == name][:_GENES_OF_SAMPLE]),
        }
        | row.to_dict()
        for name, row in notable.nlargest(_MOST_SAMPLES, "unexplained").iterrows()
    ]


def foreign_genes(result: Result) -> list[str]:
    """The most telling genes of the profile that was learned from the cohort."""
    profile = result.tables.get("unexplained_profile")
    return [] if profile is None else as_symbols(profile["gene"][:_GENES_OF_COHORT])
