"""What the R package calls: any public function by name, with plain data in and out."""

import ctypes
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pkgutil import resolve_name
from typing import Any

import numpy as np

from celltally._utils.decisions import recording
from celltally._utils.errors import InputError
from celltally._utils.progress import Listener, listening

from .data import decode, encode

_R_NAMES = {
    "Reference.from_cells": "build_reference()",
    "Reference.from_profiles": "build_profile_reference()",
    "a DataFrame": "a data frame",
    "a Series": "a named vector",
}


def call(name: str, arguments: dict[str, Any], listener: Listener | None) -> dict[str, Any]:
    """Run a function named as in celltally:deconvolve. Return its value or error, and its lines."""
    answer: dict[str, Any] = {}
    with (
        recording(silent=True) as record,
        warnings.catch_warnings(record=True) as caught,
        np.errstate(invalid="ignore"),  # an NA in a sparse matrix signals before it is refused
        listening(_on_this_thread(listener)) if listener else nullcontext(),
    ):
        try:
            data, options = decode(arguments["data"]), decode(arguments["options"]) or {}
            function = resolve_name(name)
            answer["value"] = encode(function(*data, **options))
        except Exception as fault:
            answer["error"] = _describe_fault(fault)
    others = dict.fromkeys(str(warning.message) for warning in caught)
    return answer | {"decisions": record.decisions, "warnings": [*record.warnings, *others]}


def _on_this_thread(listener: Listener) -> Listener:
    """A reading thread that called R would wait for R's own thread, which is waiting for it."""
    own = threading.get_ident()
    return lambda label, share: listener(label, share) if threading.get_ident() == own else None


def _describe_fault(fault: Exception) -> dict[str, Any]:
    text, is_input = str(fault), isinstance(fault, InputError | OSError)
    if isinstance(fault, TypeError) and "unexpected keyword argument" in text:
        text, is_input = "there is no option `{}`".format(text.split("'")[1]), True
    elif not is_input:
        text = f"{type(fault).__name__}: {text}"
    for python_name, r_name in _R_NAMES.items():
        text = text.replace(python_name, r_name)
    return {"message": text, "is_input": is_input, "trace": traceback.format_exc()}


def view(address: str, keeper: Callable[[], Any], is_integer: bool, length: float) -> Any:
    """An R vector's own memory, read-only, for as long as the array lives.

    reticulate would copy it, which takes longer than the whole pass over the cells.
    """
    kind: Any = ctypes.c_int if is_integer else ctypes.c_double
    if not length:
        return np.empty(0, kind)
    r = ctypes.PyDLL("R.dll" if sys.platform == "win32" else None)
    locate = r.INTEGER_RO if is_integer else r.REAL_RO
    locate.argtypes, locate.restype = [ctypes.c_void_p], ctypes.c_void_p
    memory = (kind * int(length)).from_address(locate(int(address, 16)))
    memory.keeper = keeper  # an R function that holds the vector
    values = np.frombuffer(memory, kind)
    values.flags.writeable = False
    return values
