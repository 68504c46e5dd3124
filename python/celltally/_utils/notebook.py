"""The HTML that a notebook shows for an object. All text is escaped, since much is the user's."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import pandas as pd

_MOST_ROWS, _MOST_COLUMNS, _MOST_LINES = 40, 30, 20


def html_view(
    title: str,
    *parts: str | pd.DataFrame,
    warnings: Sequence[str] = (),
    decisions: Sequence[str] = (),
) -> str:
    """A title, the warnings, paragraphs and tables, and the decisions."""
    body = [f"<p><b>{escape(title)}</b></p>", *_folded("Warnings", warnings, "open")]
    for part in parts:
        content = escape(part) if isinstance(part, str) else _table(part)
        body.append(f'<div style="margin: 0.8em 0; overflow-x: auto">{content}</div>')
    body += _folded("Decisions", decisions, "")
    # These classes keep a name with dollar signs from being set as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(body)}</div>'


def _table(table: pd.DataFrame) -> str:
    return table.rename_axis(columns=None).to_html(
        index=table.index.dtype.kind not in "iu",
        index_names=False,
        border=0,
        escape=True,
        na_rep="",
        formatters=[_formatter(column) for _, column in table.items()],
        max_rows=_MOST_ROWS,
        max_cols=_MOST_COLUMNS,
        show_dimensions="truncate",
    )


def _formatter(column: pd.Series) -> Callable[[Any], str]:
    """A rounded column keeps its decimals, so that they line up. Other numbers get three digits."""
    if column.dtype.kind != "f":
        return str
    for decimals in range(3):
        if column.round(decimals).equals(column):
            return f"{{:z,.{decimals}f}}".format
    return lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _folded(heading: str, lines: Sequence[str], state: str) -> list[str]:
    if not lines:
        return []
    shown = [*lines[:_MOST_LINES], *(["..."] if len(lines) > _MOST_LINES else [])]
    items = "".join(f"<li>{escape(line)}</li>" for line in shown)
    return [
        f"<details {state}><summary>{heading} ({len(lines):,})</summary><ul>{items}</ul></details>"
    ]
