"""From validation's errors to an answer: can this reference resolve these types?"""

import numpy as np
import pandas as pd

from celltally._utils.errors import listing

# The least share of the truth's variance that the estimate must explain. Two types that are
# known only as a sum reach at most a half.
_GRADES = {"unresolved": -np.inf, "rough": 0.5, "resolved": 0.8}
_NOTABLE_CONFUSION = 0.1
_MOST_NAMED = 10


def graded(types: pd.DataFrame, pairs: pd.DataFrame, confusion: pd.DataFrame) -> pd.DataFrame:
    """One method's scores by type, with the columns explained, confused_with and verdict."""
    variance = types["cell_type"].map(pairs.groupby("cell_type")["truth"].var(ddof=0))
    explained = 1 - types["rmse"] ** 2 / variance.where(variance > 0)
    verdict = pd.cut(explained, [*_GRADES.values(), np.inf], labels=list(_GRADES), right=False)
    mistakes = confusion[confusion["cell_type"] != confusion["read_as"]]
    notable = mistakes[mistakes["share"] >= _NOTABLE_CONFUSION].sort_values("share")
    worst = dict(zip(notable["cell_type"], notable["read_as"], strict=True))
    return types.assign(
        explained=explained,
        confused_with=types["cell_type"].map(worst).astype(object),
        verdict=verdict.astype(object).where(explained.notna(), "untested"),
    )


def sentences(types: pd.DataFrame, overall: pd.DataFrame, *, split: bool) -> str:
    """The verdict on the first method, a sentence a line."""
    method, rmse = overall["method"].iloc[0], overall["rmse"].iloc[0]
    types = types[types["method"] == method].sort_values("rmse", ascending=False)
    by_verdict = dict(list(types.groupby("verdict")))
    resolved = len(by_verdict.get("resolved", ()))
    count = {0: "none", len(types): "all"}.get(resolved, resolved)
    lines = [
        f"With {method}, this reference resolves {count} of its {len(types)} types; "
        f"the error is {100 * rmse:.1f} percentage points."
    ]
    for verdict, opening in (("unresolved", "Not resolved"), ("rough", "Only rough")):
        if verdict in by_verdict:
            faults = [_fault(row) for _, row in by_verdict[verdict].iterrows()]
            more = f"; and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
            lines.append(f"{opening}: {'; '.join(faults[:_MOST_NAMED])}{more}.")
    if types.loc[types["verdict"] != "resolved", "confused_with"].notna().any():
        lines.append("Types that are read as one another are safer merged, or reported as a sum.")
    if "untested" in by_verdict:
        names = listing(by_verdict["untested"]["cell_type"], _MOST_NAMED)
        lines.append(f"Not tested, for lack of cells to hold out: {names}.")
    differs = "in donor and in protocol" if split else "in protocol"
    lines.append(f"Real bulk also differs from these cells {differs}, so expect larger errors.")
    return "\n".join(lines)


def _fault(row: pd.Series) -> str:
    details = [f"error {100 * row['rmse']:.1f}"]
    if abs(row["bias"]) > row["rmse"] / 2:
        details.append("too high" if row["bias"] > 0 else "too low")
    if pd.notna(row["confused_with"]):
        details.append(f"partly read as {row['confused_with']!r}")
    return f"{row['cell_type']!r} ({', '.join(details)})"
