"""The methods. Each is a module with a dataclass `Options` and `fit(problem, options) -> Fit`."""

from dataclasses import fields
from importlib import import_module
from types import ModuleType
from typing import Any

from ..errors import InputError, check_choice, check_kind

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
    known = {option.name: option.type for option in fields(method.Options)}
    if unknown := [option for option in given if option not in known]:
        own = ", ".join(f"`{option}`" for option in known) or "none"
        raise InputError(f"method {name} has no option `{unknown[0]}`; its own options are: {own}")
    for option, value in given.items():
        check_kind(option, value, known[option])
    return method, method.Options(**given)
