"""Tables that give the same samples in several units, as in `liver_count` and `liver_TPM`."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from celltally._utils.decisions import note
from celltally.data.bulk import Bulk

# Each measure's words and its unit, in order of preference. Counts come first, because TPM cannot
# be undone where the library did not grow with length.
_MEASURES = (
    (r"((raw|read|expected|est)[\W_]?)?counts?|(num[\W_]?)?reads|raw", "reads"),
    (r"tpm|scaled[\W_]?estimate|abundance", "tpm"),
    (r"norm(ali[sz]ed)?([\W_]?counts?)?|cpm", "reads"),
    (r"[fr]pkm([\W_]?uq)?", "tpm"),
    (r"median[\W_]length[\W_]normalized|vst|rlog|log2?([\W_]?(cpm|tpm|[fr]pkm))?", None),
)
_WORD = "|".join(f"(?P<m{number}>{words})" for number, (words, _) in enumerate(_MEASURES))
_ALONE = re.compile(f"(?i){_WORD}")
_LAST = re.compile(rf"(?i)[\W_]+(?:{_WORD})[)\]]?$")
_FIRST = re.compile(rf"(?i)^(?:{_WORD})[\W_]+")
_HINT = re.compile(r"(?i)count|read|raw|[tc]pm|pkm|norm|estimate|abundance|log|vst")
_UNNAMED = len(_MEASURES)


def unit_of_measure(name: str) -> str | None:
    """The unit that a heading such as `raw_count` or `TPM` stands for."""
    found = _ALONE.fullmatch(name)
    return _MEASURES[_measure(found)][1] if found else None


def in_one_measure(table: Bulk, unit: str | None) -> Bulk:
    """Each sample once, under its own name: in the declared unit if the table has it."""
    if not _HINT.search(" ".join(table.samples)):
        return table
    names, measures = zip(*map(_split, table.samples), strict=True)
    columns = pd.DataFrame({"name": names, "measure": measures})
    groups = {int(measure): group["name"] for measure, group in columns.groupby("measure")}
    samples = set(names)
    whole = [measure for measure, group in groups.items() if set(group) == samples]
    # One name twice, such as `a` and `a_raw`, could be two samples; two named measures are not.
    if len(whole) < 2 or (len(samples) == 1 and _UNNAMED in groups):
        return table
    units = {m: _MEASURES[m][1] if m != _UNNAMED else None for m in whole}
    wanted = "tpm" if unit == "tpm" else "reads" if unit else None
    best = min(whole, key=lambda m: (units[m] != wanted if wanted else 0, m == _UNNAMED - 1, m))
    if wanted and units[best] != wanted and _UNNAMED in whole:
        best = _UNNAMED
    kept = groups[best]
    example = table.samples[kept.index[0]]
    note(
        f"{table.name} gives its samples in {len(whole)} units; took the columns like {example!r}",
        "measure",
    )
    return replace(
        table,
        values=np.ascontiguousarray(table.values[:, kept.index]),
        samples=pd.Index(kept.to_list(), dtype=object),
        unit=units[best],
    )


def _split(column: str) -> tuple[str, int]:
    if found := _LAST.search(column) or _FIRST.search(column):
        return column[: found.start()] + column[found.end() :], _measure(found)
    return column, _UNNAMED


def _measure(found: re.Match[str]) -> int:
    return next(number for number in range(len(_MEASURES)) if found[f"m{number}"])
