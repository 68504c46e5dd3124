"""A reference from whatever is given: an object, its file, or the cells to build it from."""

import os
from dataclasses import replace
from typing import Any

from celltally._utils.errors import InputError
from celltally._utils.options import Option, options_of, take

from .file import is_reference_file
from .reference import Reference

LABEL_OPTIONS = ("cell_type", "sample", "cell_labels", "layer")
CLTS_OPTIONS = ("same_scale", "model", "baseline", "min_correlation")

# What `load_reference` takes. In the shell and on the page, `unit` is the bulk's.
REFERENCE_OPTIONS = options_of(Reference.from_cells)
REFERENCE_OPTIONS["reference_unit"] = replace(REFERENCE_OPTIONS.pop("unit"), name="reference_unit")
REFERENCE_OPTIONS["profiles"] = Option(
    "profiles", bool, False, "The reference is a table of sorted bulk profiles, not of cells."
)


def as_reference(reference: Any) -> Reference:
    """A Reference as it is, or the one saved at a path."""
    if isinstance(reference, str | os.PathLike):
        return Reference.load(reference)
    if not isinstance(reference, Reference):
        raise InputError(
            f"the reference is a {type(reference).__name__}; build one with Reference.from_cells"
        )
    return reference


def reference_or_built(source: Any, **options: Any) -> Reference:
    """A Reference as it is, or else that of a file or of cells, with the options that are set."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, Reference):
        _refuse(given, given.keys() & {"where"}, "a reference that is already built")
        return source
    return load_reference(list(source) if isinstance(source, list | tuple) else [source], given)


def load_reference(paths: list[Any], options: dict[str, Any]) -> Reference:
    """Build or open the reference, consuming its options except `drop_types` and `merge_types`."""
    source = paths[0] if len(paths) == 1 else paths
    shared = {name: options[name] for name in ("verbatim", "threads") if name in options}
    given = take(options, *(name for name in REFERENCE_OPTIONS if name not in shared))
    if "reference_unit" in given:
        given["unit"] = given.pop("reference_unit")
    if given.pop("profiles", False):
        _refuse(given, given.keys() - options_of(Reference.from_profiles).keys(), "sorted profiles")
        return Reference.from_profiles(source, **given, threads=options.get("threads"))
    if not any(isinstance(path, str | os.PathLike) and is_reference_file(path) for path in paths):
        return Reference.from_cells(source, **given, **shared)

    if len(paths) > 1:
        raise InputError("a saved reference must be given alone; to join studies, give their cells")
    saved = Reference.load(paths[0])
    # The label flags are harmless here, so one command line serves cells and a saved reference.
    harmless = {*LABEL_OPTIONS, "client", "unit", "cell_sizes"}
    _refuse(given, given.keys() - harmless, "a saved reference, which is already built")
    if given.get("unit", saved.unit) != saved.unit:
        raise InputError(f"{paths[0]} was saved with the unit {saved.unit}; build it again")
    return saved.revised(cell_sizes=given.get("cell_sizes"))


def _refuse(given: dict[str, Any], names: set[str], what: str) -> None:
    if misplaced := [name for name in given if name in names]:
        raise InputError(f"`{misplaced[0]}` does not apply to {what}")
