"""Runs the R package's extraction code in an R that rpy2 starts. The package is not needed."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from celltally import _core
from celltally._utils.errors import InputError

# R's errors come back as values, since rpy2 would print them as well as raise them.
_ATTEMPT = """function(f, ...) tryCatch(
    suppressPackageStartupMessages(f(...)),
    error = function(error) errorCondition(conditionMessage(error), class = "celltally_failure")
)"""


def open_in_r(source: Any) -> tuple[Any, ...]:
    """The fields of an RObject, for an .rds file or a live rpy2 object."""
    path = str(source) if isinstance(source, str | os.PathLike) else None
    if path and not Path(path).expanduser().is_file():
        raise InputError(f"{path} does not exist")
    r, code = _start_r()
    if path:
        damaged = f"{path} is damaged, or was not written by saveRDS"
        source = _attempt(damaged, r.baseenv["readRDS"], path)
    kind = r.baseenv["class"](source)[0]
    call, share = partial(_call, path or f"the {kind} object"), r.baseenv["identity"]
    return (
        lambda layer: call(code["describe_cells"], source, layer or r.NULL, share),
        lambda unit: call(code["describe_bulk"], source, unit or r.NULL, share),
        kind,
        path,
    )


@cache
def _start_r() -> tuple[Any, Any]:
    """rpy2's low-level interface, and an R environment with the extraction code."""
    try:
        from rpy2 import rinterface

        rinterface.initr()
    except (ImportError, OSError, RuntimeError, ValueError) as fault:
        raise InputError(
            f"reading R objects needs R and rpy2 ({' '.join(str(fault).split())}); install R and "
            "run 'pip install rpy2', or build the reference with celltally's R package"
        ) from None
    base = rinterface.baseenv
    code = base["new.env"](parent=base)
    for file in ("extract.R", "extract_spots.R"):
        base["sys.source"](str(Path(_core.__file__).with_name(file)), code)
    code["attempt"] = rinterface.evalr(_ATTEMPT, envir=code)
    return rinterface, code


def _attempt(context: str, function: Any, *arguments: Any) -> Any:
    r, code = _start_r()
    value = code["attempt"](function, *arguments)
    if "celltally_failure" in r.baseenv["class"](value):
        raise InputError(f"{context}: {' '.join(value[0][0].split())}")
    return value


def _call(name: str, function: Any, *arguments: Any) -> Any:
    return _from_r(name, _attempt(name, function, *arguments))


def _from_r(name: str, value: Any, key: str | None = None) -> Any:
    """A description in the Python types that reticulate gives it."""
    r, _ = _start_r()
    if isinstance(value, r.SexpClosure):
        return partial(_call, name, value)
    if isinstance(value, r.ListSexpVector):
        return _list_from_r(value, partial(_from_r, name))
    if key in ("values", "indices", "offsets", "codes"):
        return np.asarray(_Memory(value))
    return None if value.typeof == r.RTYPES.NILSXP else value[0]


def _list_from_r(value: Any, convert: Callable[..., Any]) -> Any:
    r, _ = _start_r()
    names = r.baseenv["names"](value)
    if names.typeof != r.RTYPES.NILSXP:
        return {key: convert(item, key) for key, item in zip(names, value, strict=True)}
    if len(value) and isinstance(value[0], r.StrSexpVector):
        return list(r.baseenv["unlist"](value))  # ten times as fast as one name at a time
    return list(map(convert, value))


class _Memory:
    """Shows NumPy an R vector's memory, flat and read-only, and keeps the vector alive."""

    def __init__(self, vector: Any) -> None:
        self.vector = vector
        flat = np.asarray(vector.memoryview()).ravel("K") if len(vector) else np.empty(0, np.int32)
        flat.flags.writeable = False
        self.__array_interface__ = flat.__array_interface__
