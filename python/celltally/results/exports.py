"""A Result in other forms: an AnnData, a workbook, and a notebook's view."""

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from celltally._utils.arrays import PathLike
from celltally._utils.notebook import html_view
from celltally.io.output.workbook import write_workbook

if TYPE_CHECKING:
    from anndata import AnnData

_MEANINGS = {
    "fractions": "each sample's shares of cells, from 0 to 1",
    "rna_fractions": "shares of RNA, in which a large cell weighs more",
    "total_rna_fractions": "shares of all the RNA, with the part that no type explains",
    "samples": "each sample's status and fit; a refused sample has no fractions",
    "intervals": "the 90% interval of each share of cells",
    "rna_intervals": "the 90% interval of each share of RNA",
}
_LARGEST_EXTRA_TABLE = 100_000  # cells; a method's table of genes by samples would take minutes


def as_anndata(result: Any, rna: bool) -> "AnnData":
    from anndata import AnnData

    samples, types = result.rna_fractions.index, result.rna_fractions.columns
    shares = {
        "fractions": result.cell_fractions,
        "rna_fractions": result.rna_fractions,
        "total_rna_fractions": result.total_rna_fractions,
    }
    layers = {
        name: table.iloc[:, : len(types)].to_numpy(float, copy=True)
        for name, table in shares.items()
        if table is not None
    }
    for prefix, intervals in (("", result.intervals), ("rna_", result.rna_intervals)):
        for bound in () if intervals is None else ("lower", "upper"):
            table = intervals.pivot(index="sample", columns="cell_type", values=bound)
            layers[prefix + bound] = table.reindex(index=samples, columns=types).to_numpy(float)
    main = "rna_fractions" if rna or result.cell_fractions is None else "fractions"
    known = result.run.get("inputs", {}).get("reference", {}).get("cell_types", {})
    var = pd.DataFrame.from_dict(known, orient="index", dtype=float).reindex(types)
    obs = result.samples.astype(
        {name: "category" for name, c in result.samples.items() if c.dtype.kind == "O"}
    )
    # A run holds None and lists of records, which an .h5ad file cannot.
    about = {"X": main, "run": json.dumps(result.run, ensure_ascii=False)}
    return AnnData(
        layers[main].copy(),
        obs.set_axis(samples.astype(object)),
        var.add_prefix("reference_").set_axis(types.astype(object)),
        {"celltally": about},
        layers=layers,
        obsm={"spatial": obs[["x", "y"]].to_numpy(float)} if {"x", "y"} <= set(obs) else {},
    )


def write_result_workbook(path: PathLike, tables: dict[str, pd.DataFrame], run: Any) -> None:
    """The main tables first, and those of the method's own that a spreadsheet can show."""
    main = {name: tables[name] for name in _MEANINGS if name in tables}
    extra = {name: table for name, table in tables.items() if name not in main}
    small = {name: table for name, table in extra.items() if table.size <= _LARGEST_EXTRA_TABLE}
    lines = [f"{name}: {_MEANINGS[name]}." for name in main]
    lines += [
        f"{name}: too large to include; see {name}.tsv." for name in extra if name not in small
    ]
    write_workbook(path, main | small, about_run(run, lines))


def about_run(run: dict[str, Any], lines: list[str]) -> list[str]:
    """What a workbook says of itself. It gets passed on without its run.json."""
    method = run["settings"].get("method")
    made = f"Made by celltally {run['version']}" + (f", method {method}." if method else ".")
    return [made, *lines, *(f"Warning: {text}" for text in run["warnings"])]


def result_view(result: Any) -> str:
    what, shares = "cells", result.cell_fractions
    if shares is None:
        what, shares = "RNA", result.rna_fractions
    status = result.samples["status"]
    counts = ", ".join(f"{count:,} {name}" for name, count in status.value_counts().items())
    shown = (100 * shares).round(1)
    if (status != "ok").any():
        shown.insert(0, "status", status, allow_duplicates=True)
    return html_view(
        f"Percent of {what}, by {result.run['settings']['method']}",
        f"{shares.shape[1]:,} cell types in {len(shares):,} samples: {counts}",
        shown,
        warnings=result.run["warnings"],
        decisions=result.run["decisions"],
    )
