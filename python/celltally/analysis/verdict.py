"""From validation's errors to an answer: can this reference resolve these types?"""

import numpy as np
import pandas as pd

from ..errors import listing

# The error as a share of the truth's standard deviation, which is the error of a constant guess.
_GRADES = {"resolved": 1 / 3, "rough": 2 / 3, "unresolved": np.inf}
_NOTABLE_CONFUSION = 0.1
_MOST_NAMED = 10


def graded(types: pd.DataFrame, pairs: pd.DataFrame, confusion: pd.DataFrame) -> pd.DataFrame:
    """One method's scores by type, with the columns confused_with and verdict."""
    spread = types["cell_type"].map(pairs.groupby("cell_type")["truth"].std(ddof=0))
    ratio = types["rmse"] / spread.where(spread > 0)
    verdict = pd.cut(ratio, [-np.inf, *_GRADES.values()], labels=list(_GRADES)).astype(object)
    mistakes = confusion[confusion["cell_type"] != confusion["read_as"]]
    notable = mistakes[mistakes["share"] >= _NOTABLE_CONFUSION].sort_values("share")
    worst = dict(zip(notable["cell_type"], notable["read_as"], strict=True))
    confused_with = pd.Series([worst.get(name) for name in types["cell_type"]], dtype=object)
    return types.assign(
        confused_with=confused_with, verdict=verdict.where(ratio.notna(), "untested")
    )


def sentences(types: pd.DataFrame, overall: pd.DataFrame, *, split: bool) -> str:
    """The verdict on the first method, a sentence a line."""
    method, rmse = overall["method"].iloc[0], overall["rmse"].iloc[0]
    types = types[types["method"] == method].sort_values("rmse", ascending=False)
    by_verdict = dict(list(types.groupby("verdict")))
    resolved = len(by_verdict.get("resolved", ()))
    count = "all" if resolved == len(types) else f"{resolved} of"
    lines = [
        f"With {method}, this reference resolves {count} its {len(types)} types; "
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
