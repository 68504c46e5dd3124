"""The page's form: one field for each option, under the option's own name."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from celltally._utils.errors import InputError, check_choice, with_flags
from celltally._utils.options import options_of
from celltally.data.bulk import UNIT_NAMES
from celltally.deconvolution.methods import DEFAULT_METHOD, METHODS
from celltally.deconvolution.pipeline import deconvolve
from celltally.reference.opening import REFERENCE_OPTIONS


@dataclass(frozen=True)
class Field:
    """A "list" is filled from the uploaded files; a "choice" has fixed choices."""

    kind: str  # file, files, choice, list, switch, number, lines, types or columns
    label: str
    help: str = ""
    choices: dict[str, str] = field(default_factory=dict)  # "" leaves the option to its default
    sets: bool = True  # the value of a switch that is on


_OPTIONS = REFERENCE_OPTIONS | options_of(deconvolve)
_KINDS = {os.PathLike: "file", bool: "switch", int: "number", float: "number", str: "list"}
_INFER = "Work it out from the data"
_CHOICE_LABELS = UNIT_NAMES | {"tpm": "TPM or FPKM", "reads": "Read counts or CPM"} | METHODS
_LOGARITHMS = {"": "No", "2": "log2(1 + x)", "e": "ln(1 + x)", "10": "log10(1 + x)"}


def _fields(**shown: Field | str | tuple[str, str]) -> dict[str, Field]:
    """Fields from the options' labels. A list or a choice also needs words for its default."""
    return {name: _field(name, given) for name, given in shown.items()}


def _field(name: str, given: Field | str | tuple[str, str]) -> Field:
    if isinstance(given, Field):
        return given
    option, (label, unset) = _OPTIONS[name], (given, "") if isinstance(given, str) else given
    others = {key: _CHOICE_LABELS.get(key, key) for key in option.choices if key != option.default}
    kind = "choice" if others else _KINDS.get(option.kind, "types")
    text = re.sub(r"`([a-z_]+)`", lambda found: found[1].replace("_", " "), option.help)
    if kind == "number" and option.default is not None:
        text += f" Default: {option.default:g}."
    elif kind in ("list", "choice") or option.default is True:  # the label and entries say it
        text = ""
    return Field(kind, label, text, {"": unset} | others, option.default is not True)


STEPS = {
    "Bulk samples": _fields(
        bulk=Field("files", "Bulk files", "A table of genes by samples, or a file per sample."),
        unit=("Unit of the bulk", _INFER),
    ),
    "Single-cell reference": _fields(
        cells=Field(
            "files",
            "Reference files",
            "Raw counts: .h5ad, 10x, a text matrix, or a saved reference.",
        ),
        cell_labels="Label table",
        cell_type=("Cell type column", "Choose…"),
        sample=("Donor column", "None: all one sample"),
    ),
}
MORE = {
    "The bulk and its genes": _fields(
        undo_log=Field("choice", "Undo a logarithm", choices=_LOGARITHMS),
        gene_lengths="Gene lengths",
        transcript_map="Transcript map",
        orthologs="Ortholog table",
        genes="Genes to use",
        exclude_genes="Genes to leave out",
        verbatim="Verbatim",
    ),
    "The reference": _fields(
        where=Field(
            "lines", "Cells to use", "A condition a line: tissue=lung, or disease!=normal."
        ),
        reference_unit=("Unit of the reference", _INFER),
        layer=("Layer with the counts", _INFER),
        cell_sizes="Cell sizes",
        baseline=("Baseline donor", "The best connected"),
        same_scale="Same scale",
        profiles="Sorted profiles",
        auto_merge="Pool types as proposed",
        drop_types="Leave out",
        merge_types="Pool under the name",
    ),
    "The fit": _fields(
        method=("Method", f"{DEFAULT_METHOD} (recommended)"),
        min_fold="Least fold change (ReDeconv)",
        sample_sheet="Sample sheet",
        batch=("Batch column", "Find batches from the data"),
        known_fractions="Known fractions",
        purity="Tumour purity",
        unexplained_profile="Profile of the missing type",
        cohort="Fit each sample alone",
        adjust_sizes="Take counts per cell as the cell sizes",
        force="Estimate refused samples",
    ),
}
RUN_FIELDS = {name: spec for group in (STEPS | MORE).values() for name, spec in group.items()}
COMPARISON = _fields(
    sheet=Field("file", "Sheet of groups", "A table with a row per sample and a column per trait."),
    trait=Field("list", "Column to compare by", "Groups, or a number.", {"": "Choose…"}),
    control=Field("list", "Control group", choices={"": "By its name, or the first"}),
    subject=Field(
        "list", "Subject column", "For several samples of one person or animal.", {"": "None"}
    ),
    compositional=Field(
        "switch",
        "Compare log ratios",
        "A rise in one type then does not count as a fall in others.",
    ),
    covariates=Field("columns", "Adjust for"),
    categorical=Field("columns", "Its numbers name groups"),
)
FIELDS = RUN_FIELDS | COMPARISON
FILE_FIELDS = [name for name, spec in FIELDS.items() if spec.kind in ("file", "files")]


def read_form(form: Any, fields: dict[str, Field]) -> dict[str, Any]:
    """The options that the page set. No text of the form is ever taken as a path."""
    if not isinstance(form, dict):
        raise InputError("the form did not arrive whole; reload the page")
    return {name: _value(name, value, fields) for name, value in form.items() if value}


def _value(name: str, value: Any, fields: dict[str, Field]) -> Any:
    match fields[name].kind if name in fields else None, value:
        case "switch", True:
            return fields[name].sets
        case "list", str():
            return value
        case "choice", _:
            check_choice(name, value, fields[name].choices)
            return value
        case "number", str() if re.fullmatch(r"\d*\.?\d+", value):
            return float(value)
        case "lines", str():
            return [line for line in value.splitlines() if line.strip()]
        case "columns", list():
            return list(map(str, value))
        case "types", list() if name == "drop_types":
            return list(map(str, value))
        case "types", dict() if name == "merge_types" and all(map(_is_list, value.values())):
            return {new: list(map(str, old)) for new, old in value.items()}
    raise InputError(f"`{name}` cannot be set to {value!r} on this page")


def _is_list(value: Any) -> bool:
    return isinstance(value, list)


def message_parts(message: str) -> list[dict[str, str]]:
    """A message in pieces, where each option that it names has become its field's label."""
    pieces = re.split(r"`([a-z_]+)`", message)
    parts = [{"text": piece} for piece in pieces]
    for part in parts[1::2]:
        if (name := part["text"]) in FIELDS:
            part |= {"text": f"“{FIELDS[name].label}”", "field": name}
        else:
            part["text"] = with_flags(f"`{name}` (on the command line)")
    return parts


def with_labels(message: str) -> str:
    return "".join(part["text"] for part in message_parts(message))
