"""Values on their way between R and Python.

Tables come from R as extract.R describes them, and go back in a like form. A dataclass crosses as
its fields, so R can keep it in an .rds file and hand it back in another session. Its tag is its
public name in lower case, which does not change when the class moves to another module.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, asdict, fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

import celltally
from celltally._utils.decisions import recording
from celltally._utils.errors import InputError
from celltally.data.moments import Moments
from celltally.io.r.objects import RObject, as_table
from celltally.reference.clts import CltsSettings
from celltally.reference.file import FORMAT_VERSION
from celltally.reference.reference import Reference
from celltally.results.saved import Outcome


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(decode, value))
    if not isinstance(value, dict):
        return value
    match value["kind"]:
        case "mapping":
            return dict(zip(value["names"], decode(value["items"]), strict=True))
        case "table":
            return as_table(value)
        case "object":
            return RObject(_refusing(value["cells"]), _refusing(value["bulk"]), value["class"])
    return _rebuild(value["tag"], decode(value["fields"]))


def _refusing(describe: Callable[..., Any]) -> Callable[..., Any]:
    def described(*arguments: Any) -> Any:
        description = describe(*arguments)
        if "refusal" in description:
            raise InputError(description["refusal"])
        return description

    return described


def _rebuild(tag: str, given: dict[str, Any]) -> Any:
    classes = {name.lower(): name for name in dir(celltally) if name[0].isupper()}
    if tag not in classes:
        raise InputError(f"this version of celltally does not know a celltally_{tag}; upgrade")
    kind = getattr(celltally, classes[tag])
    if kind is Reference:
        return _rebuild_reference(given)
    if "fractions" in given and tag == "result":
        given["cell_fractions"] = given["fractions"]
    return _from_fields(kind, given)


def _from_fields(kind: Any, given: dict[str, Any]) -> Any:
    """A field that was added after the object was saved takes its default."""
    known = [
        field.name
        for field in fields(kind)
        if field.name in given or field.default is field.default_factory is MISSING
    ]
    return kind(**{name: given.get(name) for name in known})


def _rebuild_reference(given: dict[str, Any]) -> Reference:
    if given["format_version"] > FORMAT_VERSION:
        raise InputError(f"the reference has format version {given['format_version']}; upgrade")
    parts = given["moments"]
    shape = (len(parts["groups"]), len(parts["genes"]))
    for key, dtype in (("sums", float), ("squares", float), ("measured", bool)):
        if parts[key] is not None:
            parts[key] = np.ascontiguousarray(parts[key].to_numpy().T, dtype)
            if parts[key].shape != shape:
                raise InputError("the reference's parts do not fit each other; build it again")
    with recording(silent=True):
        return Reference(
            _from_fields(Moments, parts),
            unit=given["unit"],
            cell_sizes=given["cell_sizes"],
            settings=_from_fields(CltsSettings, given["settings"]),
            name=given["name"],
            decisions=given["decisions"],
        )


def _reference_fields(reference: Reference) -> dict[str, Any]:
    moments, sizes = reference.moments, reference.cell_sizes
    parts = {field.name: getattr(moments, field.name) for field in fields(moments)}
    for key in ("sums", "squares", "measured"):
        if parts[key] is not None:
            parts[key] = parts[key].T  # genes by groups, as R lays a matrix out
    return {
        "cell_types": reference.summary(),
        "samples": list(reference.samples),
        "unit": reference.unit,
        "species": reference.species,
        "assay": reference.assay,
        "suspension": reference.suspension,
        "clts": {"baseline": reference.clts.baseline, **reference.clts.tables()},
        "cell_sizes": None if sizes is None else sizes.to_dict(),
        "settings": asdict(reference.settings),
        "decisions": reference.decisions,
        "name": reference.name,
        "moments": parts,
        "format_version": FORMAT_VERSION,
    }


def encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        return str(value)
    if isinstance(value, bytes):
        return bytearray(value)  # a raw vector in R
    if type(value) is int and abs(value) >= 2**31:
        return float(value)
    if value is None or isinstance(value, str | int | float | np.ndarray):
        return value
    if isinstance(value, pd.DataFrame):
        return _encode_table(value)
    if isinstance(value, Mapping | pd.Series):
        items = [encode(item) for _, item in value.items()]
        return {"kind": "mapping", "names": list(map(str, value.keys())), "items": tuple(items)}
    if isinstance(value, Reference) or is_dataclass(value):
        return _encode_record(value)
    return {"kind": "sequence", "items": tuple(map(encode, value))}


def _encode_record(value: Any) -> dict[str, Any]:
    if isinstance(value, Reference):
        given = _reference_fields(value)
    else:
        given = {field.name: getattr(value, field.name) for field in fields(value)}
    if "cell_fractions" in given:
        given = {"fractions": given.pop("cell_fractions"), **given}
    tag = type(value).__name__.lower()
    text = repr(value) if isinstance(value, Outcome) else None
    return {"kind": "record", "tag": tag, "fields": encode(given), "text": text}


def _encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """A table of like numbers with named rows becomes a matrix, any other a data frame."""
    named = table.index.dtype.kind not in "iu" or table.index.name is not None
    described = {
        "kind": "table",
        "rows": len(table),
        "names": list(map(str, table.columns)),
        "index": list(map(str, table.index)) if named else None,
        "axes": [str(axis.name or "") for axis in table.axes],
    }
    if named and {dtype.kind for dtype in table.dtypes} in ({"f"}, {"i"}):
        return described | {"values": table.to_numpy(float)}
    return described | {"columns": tuple(_encode_column(column) for _, column in table.items())}


def _encode_column(column: pd.Series) -> dict[str, Any]:
    column = column.infer_objects()
    if column.dtype.kind in "biuf":
        kind = {"b": "flags", "f": "numbers"}.get(column.dtype.kind, "integers")
        return {"kind": kind, "values": column.to_numpy(float, na_value=np.nan)}
    text = pd.Categorical(column)
    return {
        "kind": "factor" if column.dtype == "category" else "text",
        "levels": list(map(str, text.categories)),
        "values": text.codes + 1.0,
    }
