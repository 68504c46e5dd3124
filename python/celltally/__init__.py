"""Cell type fractions in bulk RNA-seq, from a labelled single-cell reference."""

from importlib import import_module
from typing import Any

# Each name's module loads at first use, so that `celltally --help` answers at once.
_EXPORTS = {
    "Association": "analysis.association",
    "CelltallyWarning": "errors",
    "InputError": "errors",
    "Reference": "reference",
    "Result": "result",
    "Score": "analysis.scoring",
    "Signature": "signatures",
    "Simulation": "analysis.simulation",
    "Validation": "analysis.validation",
    "associate": "analysis.association",
    "clts_factors": "normalization",
    "compare_normalizations": "analysis.flips",
    "deconvolve": "deconvolution",
    "differential_expression": "analysis.differential",
    "normalize": "normalization",
    "score": "analysis.scoring",
    "signature": "signatures",
    "simulate_bulk": "analysis.simulation",
    "toy_study": "toy",
    "validate": "analysis.validation",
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
