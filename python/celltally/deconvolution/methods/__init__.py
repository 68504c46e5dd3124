"""The methods, which turn a matched bulk and reference into amounts of cells.

Each is a module with a dataclass `Options` and `fit(problem, options) -> Fit`.
"""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

from celltally._utils.errors import InputError
from celltally._utils.options import Table, TypeGroups, check_options, options_of
from celltally.deconvolution.signatures import ScreenOptions

Method = Literal["joint", "redeconv", "music", "nnls"]
METHODS: dict[Method, str] = {
    "joint": "a robust fit that learns the protocols' bias, with intervals",
    "redeconv": "ReDeconv: signature genes and a variance-aware fit",
    "music": "MuSiC: genes weighted by their agreement across donors",
    "nnls": "plain non-negative least squares on MuSiC's profiles",
}
DEFAULT_METHOD: Method = "joint"
_MODULES = {name: import_module(f".{name}", __name__) for name in METHODS}
METHOD_OPTIONS = {name: options_of(module.Options) for name, module in _MODULES.items()}


class MethodOptions(ScreenOptions, total=False):
    """The fields of every method's `Options`, as type checkers need them. A test compares them."""

    cohort: bool
    cohort_from: Any
    batch: Any
    sample_sheet: Table
    adjust_sizes: bool
    known_fractions: Table
    purity: Table
    unexplained_profile: Table
    sums: TypeGroups | None
    force: bool

    solver: Literal["reweighted", "likelihood"]
    signature: Table

    max_rounds: int
    tolerance: float
    nu: float
    covariance: bool
    tree: Any
    tree_markers: Mapping[str, Any] | None
    sample_weights: bool


def load_method(name: Method, given: Mapping[str, Any]) -> tuple[ModuleType, Any]:
    """A method's module, and its options filled from the user's keywords."""
    known = METHOD_OPTIONS[name]
    if unknown := [option for option in given if option not in known]:
        owners = [other for other in METHODS if unknown[0] in METHOD_OPTIONS[other]]
        own = ", ".join(f"`{option}`" for option in known) or "none"
        way_out = f"it needs `method` {owners[0]}" if owners else f"its own options are: {own}"
        raise InputError(f"method {name} has no option `{unknown[0]}`; {way_out}")
    check_options(known, given)
    return _MODULES[name], _MODULES[name].Options(**given)
