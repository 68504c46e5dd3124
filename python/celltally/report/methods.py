"""A methods paragraph that says what this run did, from its own record."""

from typing import Any

from celltally.data.bulk import UNIT_NAMES
from celltally.plotting.parts.sources import share_intervals
from celltally.results.result import Result

from .unexplained import measures_unexplained

_REDECONV, _MUSIC = "Lu et al. 2025", "Wang et al. 2019"
_CITATIONS = {
    _REDECONV: (
        "Lu S et al. (2025). Transcriptome size matters for single-cell RNA-seq normalization "
        "and bulk deconvolution. Nature Communications 16, 1246."
    ),
    _MUSIC: (
        "Wang X et al. (2019). Bulk tissue cell type deconvolution with multi-subject "
        "single-cell expression reference. Nature Communications 10, 380."
    ),
}

# By option of the joint method.
_GIVEN = {
    "purity": "Where it was known, the unexplained share was held at the supplied value.",
    "unexplained_profile": "The profile of the unexplained RNA was supplied.",
    "known_fractions": "A factor for each type was learned from samples of known composition.",
    "force": "Samples that failed the checks of fit were estimated all the same.",
}

Record = dict[str, Any]


def describe_methods(run: Record, result: Result) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    settings, inputs = run["settings"], run["inputs"]
    reference, bulk = inputs["reference"], counted(inputs["bulk"]["samples"], "bulk RNA-seq sample")
    sentences = [
        f"The cell type composition of {bulk} was estimated with celltally {run['version']}.",
        *describe_reference(reference, settings),
        *(_pools(merged["merges"]) for merged in result.facts("auto_merge")),
        _sizes(reference, settings),
        *_genes(inputs, settings),
        *_METHODS[settings["method"]](settings, result),
        *_unexplained(settings, result),
    ]
    if refused := int(result.rna_fractions.isna().all(axis=1).sum()):
        sentences.append(f"No estimate was given for {counted(refused, 'sample')}.")
    text = " ".join(filter(None, sentences))
    return text, [full for short, full in _CITATIONS.items() if short in text]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def describe_reference(reference: Record, settings: Record) -> list[str]:
    """What it held, and which types the run left out or pooled."""
    return [_reference(reference), *_revisions(settings)]


def _reference(reference: Record) -> str:
    types = reference["cell_types"]
    total = sum(row["cells"] for row in types.values())
    rows = counted(total, "sorted profile" if reference["kind"] == "profiles" else "single cell")
    samples = counted(reference["samples"], "sample")
    return f"The reference held {rows} of {len(types)} types from {samples}."


def _revisions(settings: Record) -> list[str]:
    dropped, merged = settings["drop_types"], settings["merge_types"] or {}
    sentences = [f"These types were left out: {_joined(dropped)}."] if dropped else []
    return [*sentences, _pools(merged)] if merged else sentences


def _pools(merged: Record) -> str:
    return " ".join(f"{new} pools {_joined(old)}." for new, old in merged.items())


def _joined(names: Any) -> str:
    *first, last = [names] if isinstance(names, str) else map(str, names)
    return f"{', '.join(first)} and {last}" if first else last


def _sizes(reference: Record, settings: Record) -> str:
    clts = reference["clts"]
    if reference["given_cell_sizes"]:
        return "Shares of RNA were converted to shares of cells with supplied cell sizes."
    if reference["kind"] == "profiles":
        return "As cell sizes were not known, the estimates are shares of RNA."
    if settings["method"] in ("music", "nnls"):
        return "A type's size was its mean total count per cell, averaged over samples."
    if reference["samples"] == 1 or clts["same_scale"]:
        return "A type's size was its mean total count per cell, with no scaling between samples."
    return (
        f"Its samples were brought to one scale by CLTS ({_REDECONV}; {clts['model']} model, "
        f"baseline {clts['baseline']}), which keeps the differences in transcriptome size between "
        "types, and these sizes converted shares of RNA to shares of cells."
    )


def _genes(inputs: Record, settings: Record) -> list[str]:
    restricted = settings["genes"] is not None or settings["exclude_genes"] is not None
    how = " through an ortholog table" if settings["orthologs"] is not None else ""
    how += ", after restriction by a supplied list" if restricted else ""
    sentences = [f"The two data sets shared {inputs['shared_genes']:,} genes{how}."]
    if settings["undo_log"] is not None:
        sentences.append(f"The bulk's logarithm (base {settings['undo_log']}) was undone.")
    if settings["verbatim"]:
        return [*sentences, "Genes were matched by exact name and not corrected for length."]
    unit, full_length = settings["unit"], inputs["reference"]["unit"] == "reads"
    if (unit == "reads") == full_length:
        return [*sentences, f"The bulk was taken as {UNIT_NAMES[unit]}, with no length correction."]
    verb, target = (
        ("multiplied", "read counts") if full_length else ("divided", "length-free values")
    )
    return [
        *sentences,
        f"The bulk was taken as {UNIT_NAMES[unit]} and {verb} by transcript length to match the "
        f"reference's {target}.",
    ]


def _joint(settings: Record, result: Result) -> list[str]:
    opening = "Fractions were fitted by celltally's joint method, a robust regression"
    sentences = [
        f"{opening} (Student's t) on the log scale, on marker genes weighted by how cleanly they "
        "separate the types, and on genes that all types express evenly. The model allows each "
        "sample a trend in transcript length, gene span and GC content, and a share of RNA from "
        "cells that the reference lacks."
        if measures_unexplained(result)
        else f"{opening} on the log scale that weights each gene by how well it separates the "
        f"types, by its stability within them (after {_REDECONV}) and by its variance between "
        f"donors (after {_MUSIC}).",
        _bias(settings, result),
    ]
    if result.facts("omitted_markers"):
        sentences.append("Markers that the bulk's table left out were taken as not expressed.")
    if result.facts("adjusted_sizes"):
        sentences.append(
            "The cell sizes were adjusted by each type's ratio of metabolic to nuclear transcripts."
        )
    sentences += [text for name, text in _GIVEN.items() if settings.get(name) not in (None, False)]
    if share_intervals(result) is not None:
        sentences.append("Intervals are at the 90% level.")
    return sentences


def _bias(settings: Record, result: Result) -> str:
    bias = "Each gene's bias between the two platforms was"
    if result.facts("saved_cohort_bias"):
        return f"{bias} taken from an earlier cohort, so the samples do not affect each other."
    if not result.facts("cohort_bias"):
        return "Each sample was fitted on its own."
    within = "each batch" if settings["batch"] is not None else "the cohort"
    for found in result.facts("bias_groups"):
        within = f"each of {len(found['sizes'])} groups of samples that were found in the data"
    return (
        f"{bias} estimated from {within}, so a sample's estimate depends on the samples that it "
        "was run with."
    )


def _unexplained(settings: Record, result: Result) -> list[str]:
    if not measures_unexplained(result):
        return []
    shares, sentences = result.samples["unexplained"].dropna(), []
    if settings["method"] != "joint":
        sentences.append(
            "The share of RNA that the reference does not explain, and each sample's status, "
            "came from a separate fit by celltally's joint method."
        )
    amount = f"{shares.median():.0%} of the RNA"
    if len(shares) > 1:
        amount = f"a median of {amount} ({shares.min():.0%} to {shares.max():.0%})"
    return [
        *sentences,
        f"Fractions are shares among the reference's types, which left {amount} unexplained.",
    ]


def _redeconv(settings: Record, result: Result) -> list[str]:
    genes = counted(result.samples["genes"].max(), "signature gene")
    if settings["signature"] is not None:
        screen = "from a supplied signature"
    else:
        others = "all other cells" if settings["against_rest"] else "the other types"
        screen = (
            f"up to {settings['genes_per_type']} a type; Welch's p ≤ {settings['max_p']:g} and at "
            f"least {settings['min_fold']:g}-fold against {others}"
        )
    solver = {
        "reweighted": "least squares reweighted by the genes' variance within types",
        "likelihood": "maximum likelihood under non-negativity",
    }[settings["solver"]]
    return [f"ReDeconv's model ({_REDECONV}) was fitted on {genes} ({screen}) by {solver}."]


def _music(settings: Record, result: Result) -> list[str]:
    spread = "variance and covariance" if settings["covariance"] else "variance"
    sentences = [
        f"Fractions were fitted by MuSiC ({_MUSIC}), non-negative least squares with genes "
        f"weighted by their {spread} across donors."
    ]
    if settings["tree"] is not None:
        origin = "found by clustering" if settings["tree"] == "auto" else "as supplied"
        sentences.append(f"Groups of similar types ({origin}) were fitted first, then split.")
    return sentences


def _nnls(settings: Record, result: Result) -> list[str]:
    return [f"Fractions were fitted by non-negative least squares on MuSiC's profiles ({_MUSIC})."]


_METHODS = {"joint": _joint, "redeconv": _redeconv, "music": _music, "nnls": _nnls}
