"""The page's form: one field for each option, under the option's own name."""

import re
from dataclasses import dataclass, field
from typing import Any

from celltally._utils.errors import InputError, check_choice
from celltally.deconvolution.methods import DEFAULT_METHOD, METHODS


@dataclass(frozen=True)
class Field:
    """A "list" is filled from the uploaded files; a "choice" has fixed choices."""

    kind: str  # file, files, choice, list, switch, number or types
    label: str
    help: str = ""
    choices: dict[str, str] = field(default_factory=dict)  # "" leaves the option to its default


_FIND = {"": "Work it out from the data"}
_READS, _UMI = {"reads": "Read counts or CPM"}, {"umi": "UMI counts"}
_OTHER_METHODS = {name: text for name, text in METHODS.items() if name != DEFAULT_METHOD}

STEPS = {
    "Bulk samples": {
        "bulk": Field("files", "Bulk files", "A table of genes by samples, or a file per sample."),
        "unit": Field(
            "choice", "Unit of the bulk", "", _FIND | {"tpm": "TPM or FPKM"} | _READS | _UMI
        ),
    },
    "Single-cell reference": {
        "cells": Field(
            "files",
            "Reference files",
            "Raw counts: .h5ad, 10x, a text matrix, or a saved reference.",
        ),
        "cell_labels": Field("file", "Label table", "Only for cells that carry no labels."),
        "cell_type": Field("list", "Cell type column", choices={"": "Choose…"}),
        "sample": Field("list", "Donor column", choices={"": "None: all one sample"}),
    },
}
MORE = {
    "The bulk and its genes": {
        "undo_log": Field(
            "choice",
            "Undo a logarithm",
            choices={"": "No", "2": "log2(1 + x)", "e": "ln(1 + x)", "10": "log10(1 + x)"},
        ),
        "gene_lengths": Field(
            "file", "Gene lengths", "A table or GTF. Human and mouse are built in."
        ),
        "transcript_map": Field(
            "file", "Transcript map", "A table or GTF: each transcript's gene."
        ),
        "orthologs": Field("file", "Ortholog table", "Pairs the genes of two species."),
        "genes": Field("file", "Genes to use", "One a line."),
        "exclude_genes": Field("file", "Genes to leave out", "One a line."),
        "verbatim": Field("switch", "Verbatim", "Exact gene names and no length correction."),
    },
    "The reference": {
        "reference_unit": Field("choice", "Unit of the reference", "", _FIND | _UMI | _READS),
        "layer": Field("list", "Layer with the counts", choices=_FIND),
        "cell_sizes": Field("file", "Cell sizes", "A table of each type's relative RNA content."),
        "baseline": Field("list", "Baseline donor", choices={"": "The best connected"}),
        "same_scale": Field("switch", "Same scale", "The donors were sequenced to one depth."),
        "profiles": Field("switch", "Sorted profiles", "The reference is bulk of sorted cells."),
        "drop_types": Field("types", "Leave out"),
        "merge_types": Field("types", "Pool under the name"),
    },
    "The fit": {
        "method": Field(
            "choice", "Method", "", {"": f"{DEFAULT_METHOD} (recommended)"} | _OTHER_METHODS
        ),
        "min_fold": Field(
            "number", "Least fold change", "Of a signature gene, for ReDeconv. Default: 2."
        ),
        "sample_sheet": Field("file", "Sample sheet", "Only to give batches."),
        "batch": Field("list", "Batch column", choices={"": "None: all one batch"}),
        "known_fractions": Field("file", "Known fractions", "Measured shares for some samples."),
        "alone": Field("switch", "Fit each sample alone", "Learn nothing from the cohort."),
        "force": Field("switch", "Insist", "Estimate even the samples that do not fit."),
    },
}
FIELDS = {name: spec for group in (STEPS | MORE).values() for name, spec in group.items()}
FILE_FIELDS = [name for name, spec in FIELDS.items() if spec.kind in ("file", "files")]
_FIELD_OF = {name: name for name in FIELDS} | {"cohort": "alone"}


def read_form(form: Any) -> dict[str, Any]:
    """The options that the page set. No text of the form is ever taken as a path."""
    if not isinstance(form, dict):
        raise InputError("the form did not arrive whole; reload the page")
    options = {name: _value(name, value) for name, value in form.items() if value}
    if options.pop("alone", False):
        options["cohort"] = False
    return options


def _value(name: str, value: Any) -> Any:
    match FIELDS[name].kind if name in FIELDS else None, value:
        case "switch", True:
            return True
        case "list", str():
            return value
        case "choice", _:
            check_choice(name, value, FIELDS[name].choices)
            return value
        case "number", str() if re.fullmatch(r"\d*\.?\d+", value):
            return float(value)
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
        if name := _FIELD_OF.get(part["text"]):
            part |= {"text": f"“{FIELDS[name].label}”", "field": name}
        else:
            part["text"] = f"--{part['text'].replace('_', '-')} (on the command line)"
    return parts


def with_labels(message: str) -> str:
    return "".join(part["text"] for part in message_parts(message))
