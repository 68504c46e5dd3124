"""Figures for print. Each is a function of this package that returns a Matplotlib figure."""

from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

from celltally._utils.errors import InputError, check_choice

if TYPE_CHECKING:
    from .canvas import Plot

# Name: its module, and what it shows. Matplotlib loads with the first figure, not with this table.
_TABLE = {
    "composition": ("bars", "each sample's cell types as stacked bars"),
    "intervals": ("ranges", "fractions with their 90% intervals"),
    "diagnostics": ("fits", "how well each sample fits the reference"),
    "by_group": ("associations", "fractions compared between the groups of a sample sheet"),
    "by_trait": ("associations", "fractions against a continuous trait of a sample sheet"),
    "association": ("associations", "by_group or by_trait, for tests that are already made"),
    "against_truth": ("accuracy", "estimates against known fractions"),
    "confusion": ("accuracy", "how validation read a pure sample of each type"),
    "clts_scatter": ("references", "each sample's cell sizes against the baseline's"),
    "clts_correlation": ("references", "the correlation of cell sizes between samples"),
    "signature_heatmap": ("references", "the signature genes in each type"),
    "type_tree": ("references", "the types, joined by the likeness of their profiles"),
    "fold_changes": ("expression", "fold changes under CLTS against those under CP10K"),
}
FIGURES = {name: summary for name, (_, summary) in _TABLE.items()}
_MODULES = {name: module for name, (module, _) in _TABLE.items()} | {"palette": "colors"}
__all__ = ["FIGURES", "plot", *_MODULES]


def plot(name: str, source: Any, **options: Any) -> "Plot":
    """Draw a figure by name, as R and the shell do.

    Args:
        name: One of `FIGURES`.
        source: What the figure's own function takes first, such as a result or a reference.
        **options: That function's options.
    """
    check_choice("name", name, FIGURES)
    draw = __getattr__(name)
    _, *known = signature(draw).parameters.values()
    if unknown := options.keys() - {option.name for option in known}:
        own = ", ".join(f"`{option.name}`" for option in known) or "none"
        raise InputError(f"{name} has no option `{min(unknown)}`; its options are: {own}")
    for option in known:
        if option.default is option.empty and option.name not in options:
            raise InputError(f"the figure {name} needs `{option.name}`")
    return draw(source, **options)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'celltally.plotting' has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
