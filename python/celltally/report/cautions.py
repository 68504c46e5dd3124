"""What a reader of the report should distrust, beyond the run's own warnings."""

from typing import Any

from celltally._utils.errors import listing
from celltally.deconvolution.methods.base import FEW_GENES, POOR_FIT
from celltally.results.result import Result

_MOST_ROWS = 10
_NOTABLE_UNEXPLAINED, _NOTABLE_CORRELATION = 0.1, -0.3
_MEANINGS = {
    "empty": "All values are zero or missing.",
    "not converged": "The fit stopped before it settled, so the fractions are rough.",
    POOR_FIT: "It may be another tissue, or hold types the reference lacks.",
    FEW_GENES: "Too few of the genes that tell the types apart were measured.",
}


def flagged_samples(result: Result) -> list[dict[str, Any]]:
    """For each status but "ok": what it means, and which samples have it."""
    status = result.samples["status"]
    return [
        {"status": name, "meaning": _MEANINGS.get(name, "")}
        | {"count": len(members), "names": listing(members.index, 12)}
        for name, members in status[status != "ok"].groupby(status)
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


def unexplained_genes(result: Result) -> list[dict[str, Any]]:
    """The samples with most RNA that no type accounts for, and the genes behind it."""
    if (table := result.tables.get("unexplained_genes")) is None:
        return []
    unexplained = result.samples["unexplained"]
    worst = unexplained[unexplained >= _NOTABLE_UNEXPLAINED].nlargest(_MOST_ROWS)
    return [
        {
            "sample": name,
            "share": share,
            "genes": table["gene"][table["sample"] == name][:6].tolist(),
        }
        for name, share in worst.items()
    ]


def standing_cautions(result: Result) -> list[str]:
    """The limits that follow from the method and the kind of reference."""
    cautions = [
        "Shares add up to 100% over the reference's types. A type that the reference lacks is "
        "counted as others, and a rise in one type lowers the rest."
    ]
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
    if "misfit" not in result.samples:
        cautions.append(
            "This method gives no intervals, and returns fractions even for the wrong tissue."
        )
    return cautions
