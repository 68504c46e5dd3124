"""The methods. Each is a module with a dataclass `Options` and `fit(problem, options) -> Fit`."""

from dataclasses import fields
from importlib import import_module
from types import ModuleType
from typing import Any

from celltally._utils.errors import InputError, check_choice, check_kind

METHODS = {
    "joint": "a robust fit that learns the protocols' bias, with intervals",
    "redeconv": "ReDeconv: signature genes and a variance-aware fit",
    "music": "MuSiC: genes weighted by their agreement across donors",
    "nnls": "plain non-negative least squares on MuSiC's profiles",
}
DEFAULT_METHOD = "joint"


def load_method(name: str, given: dict[str, Any]) -> tuple[ModuleType, Any]:
    """A method's module, and its options filled from the user's keywords."""
    check_choice("method", name, METHODS)
    method = import_module(f".{name}", __name__)
    known = _option_types(name)
    if unknown := [option for option in given if option not in known]:
        owners = [other for other in METHODS if unknown[0] in _option_types(other)]
        own = ", ".join(f"`{option}`" for option in known) or "none"
        way_out = f"it needs `method` {owners[0]}" if owners else f"its own options are: {own}"
        raise InputError(f"method {name} has no option `{unknown[0]}`; {way_out}")
    for option, value in given.items():
        check_kind(option, value, known[option])
    return method, method.Options(**given)


def _option_types(name: str) -> dict[str, Any]:
    options = import_module(f".{name}", __name__).Options
    return {option.name: option.type for option in fields(options)}
