"""Settings and inputs as run.json records them."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from celltally.deconvolution.problem import Problem
from celltally.reference.reference import source_name

_LONGEST_LIST = 1000


def describe_settings(value: Any) -> Any:
    """`value` in JSON's types. A table or a long list is recorded by its kind and length."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return str(value)
    if hasattr(value, "__len__") and len(value) > _LONGEST_LIST:
        return f"{type(value).__name__} of length {len(value)}"
    if isinstance(value, Mapping | pd.Series):
        return {str(key): describe_settings(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | np.ndarray | pd.Index):
        return [describe_settings(item) for item in value]
    return type(value).__name__


def describe_inputs(bulk: Any, problem: Problem) -> dict[str, Any]:
    reference = problem.reference
    return {
        "bulk": {
            "source": source_name(bulk),
            "samples": len(problem.bulk.samples),
            "genes": len(problem.bulk.genes),
        },
        "reference": {
            "source": reference.name,
            "kind": reference.moments.kind,
            "unit": reference.unit,
            "samples": len(reference.samples),
            "genes": len(reference.genes),
            "clts": asdict(reference.settings) | {"baseline": reference.clts.baseline},
            "given_cell_sizes": reference.cell_sizes is not None,
            "cell_types": describe_settings(reference.summary().to_dict("index")),
        },
        "shared_genes": len(problem.genes),
    }
