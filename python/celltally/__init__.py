"""Cell type fractions in bulk RNA-seq, from a labelled single-cell reference."""

from importlib import import_module
from typing import Any

# Each name's module loads at first use, so that `celltally --help` answers at once.
_EXPORTS = {
    "Association": "stats.association",
    "CelltallyWarning": "_utils.errors",
    "InputError": "_utils.errors",
    "Reference": "reference.reference",
    "Result": "results.result",
    "Score": "evaluation.scoring",
    "Signature": "deconvolution.signatures",
    "Simulation": "evaluation.simulation",
    "Validation": "evaluation.validation",
    "associate": "stats.association",
    "clts_factors": "normalization.normalized",
    "compare_normalizations": "stats.sign_changes",
    "deconvolve": "deconvolution.pipeline",
    "differential_expression": "stats.differential",
    "normalize": "normalization.normalized",
    "score": "evaluation.scoring",
    "signature": "deconvolution.signatures",
    "simulate_bulk": "evaluation.simulation",
    "toy_study": "datasets.toy",
    "validate": "evaluation.validation",
    "write_report": "report",
}

__version__ = "0.1.0"
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name == "plotting":
        return import_module(".plotting", __name__)
    if name not in _EXPORTS:
        raise AttributeError(f"module 'celltally' has no attribute {name!r}")
    return getattr(import_module(f".{_EXPORTS[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "plotting"]
