"""Settings and decisions as run.json records them."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from celltally._utils.decisions import Record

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


def describe_record(record: Record) -> dict[str, Any]:
    """The decisions and warnings as lines of text, and both as records for programs."""
    records = [describe_settings(vars(entry)) for entry in record.entries]
    return {"decisions": record.decisions, "warnings": record.warnings, "records": records}
