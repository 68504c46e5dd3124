"""What a reader of the report should distrust, beyond the run's own warnings."""

from typing import Any

from celltally.deconvolution.methods.base import FEW_GENES, NOT_LINEAR, POOR_FIT
from celltally.plotting.parts.sources import share_intervals
from celltally.results.result import Result

from .spots import SPOT_CAUTIONS
from .unexplained import measures_unexplained

_MOST_ROWS, _MOST_NAMES = 10, 30
_NOTABLE_CORRELATION = -0.3
_MEANINGS = {
    "empty": "All values are zero or missing.",
    "few counts": "So few molecules were counted that the fractions lean on those around.",
    "not converged": "The fit stopped before it settled, so the fractions are rough.",
    "largely unexplained": (
        "Much of the RNA is from cells that the reference lacks. The fractions leave those out."
    ),
    NOT_LINEAR: "Its values are compressed, as by a logarithm, a root or ranks.",
    POOR_FIT: "It may be another tissue. Any fractions given for it mean little.",
    FEW_GENES: "Too few of the genes that tell the types apart were measured.",
}
_UNEXPLAINED_LIMITS = [
    "A missing type that is close to one of the reference's is partly counted as that type, so a "
    "small unexplained share does not prove that the reference is complete.",
    "Cells in another state, as after culture or stimulation, and differences between protocols "
    "can also read as unexplained RNA. It is a share of RNA, not of cells.",
]


def flagged_samples(result: Result) -> list[dict[str, Any]]:
    """For each status but "ok": what it means, which samples have it, and how many kept numbers."""
    status, estimated = result.samples["status"], result.rna_fractions.notna().any(axis=1)
    return [
        {"status": name, "meaning": _MEANINGS.get(name, ""), "names": members.index[:_MOST_NAMES]}
        | {"count": len(members), "estimated": members.sum()}
        for name, members in estimated[status != "ok"].groupby(status)
    ]


def confused_pairs(result: Result) -> list[dict[str, Any]]:
    """The pairs of types whose estimates trade off most, each pair once."""
    if (table := result.tables.get("confusions")) is None:
        return []
    table = table[table["correlation"] <= _NOTABLE_CORRELATION].sort_values("correlation")
    pairs = [
        frozenset(pair) for pair in zip(table["cell_type"], table["confused_with"], strict=True)
    ]
    return table.assign(pair=pairs).drop_duplicates("pair").head(_MOST_ROWS).to_dict("records")


def standing_cautions(result: Result) -> list[str]:
    """The limits that follow from the method and the kind of reference."""
    cautions = [
        "Fractions add up to 100% over the reference's types, so a rise in one lowers the rest."
    ]
    if measures_unexplained(result):
        cautions += _UNEXPLAINED_LIMITS
    else:
        cautions.append("A type that the reference lacks is counted as others.")
        if "unexplained" in result.samples and result.samples["unexplained"].notna().any():
            cautions.append("In this older result, unexplained RNA is only a rough index.")
    if result.cell_fractions is None:
        cautions.append(
            "These are shares of RNA, not of cells: sorted profiles do not tell how much RNA a "
            "cell holds. Give `cell_sizes` for shares of cells."
        )
    else:
        cautions.append(
            "Differences between samples in one type are usually surer than its level, which "
            "depends on how much RNA a cell of that type is taken to hold."
        )
    if result.run["inputs"]["reference"]["samples"] == 1:
        cautions.append("The reference is one sample, so it cannot show how donors differ.")
    if share_intervals(result) is None:
        cautions.append("These estimates come without intervals.")
    if result.run.get("command") == "spots":
        cautions += SPOT_CAUTIONS
    elif result.run["settings"]["method"] != "joint":
        cautions.append(
            "This method gives all the RNA to the reference's types, so unexplained RNA distorts "
            "its fractions, and it returns them even for the wrong tissue."
        )
    elif result.facts("cohort_bias"):
        cautions.append(
            "A sample's estimate depends on the others in its run, so compare samples that were "
            "run together, or with `cohort_from`."
        )
    return cautions
