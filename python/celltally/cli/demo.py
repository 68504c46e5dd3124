"""Simulate a reference and a bulk cohort, run the real pipeline, and compare with the truth."""

import argparse
from pathlib import Path
from typing import Any

from celltally import __version__
from celltally.datasets.toy import toy_study
from celltally.deconvolution.pipeline import deconvolve
from celltally.io.output.atomic import check_folder, replacing_folder
from celltally.reference.reference import Reference


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", default="demo", metavar="DIR", help="default: demo")


def run(options: dict[str, Any]) -> None:
    out = Path(options["out"])
    check_folder(out / "result", "deconvolve")
    study = toy_study()
    with replacing_folder(out, {"version": __version__, "command": "demo"}) as draft:
        study.cells.write_h5ad(draft / "cells.h5ad")
        for name, table in (("bulk", study.bulk), ("truth", study.truth), ("sheet", study.sheet)):
            table.to_csv(draft / f"{name}.tsv", sep="\t", float_format="%.6g")

    reference = Reference.from_cells(out / "cells.h5ad", cell_type="cell_type", sample="donor")
    result = deconvolve(out / "bulk.tsv", reference, unit="tpm")
    result.save(out / "result", report=True)

    estimate, truth = 100 * result.fractions, 100 * study.truth
    beside = estimate.map("{:.1f}".format) + truth.map(" ({:4.1f})".format)
    error = ((estimate - truth) ** 2).mean(axis=None) ** 0.5
    print(f"Simulated {reference}\n\nPercent of cells: estimate (truth)")
    print(beside.rename_axis(index=None, columns=None).to_string())
    print(f"\nRoot mean square error: {error:.1f} points. The results are in {out / 'result'}.")
    print(f"To see the figures, open {out / 'result' / 'report.html'} in a browser.")
    print(
        f"The same from the shell:\n  celltally deconvolve {out / 'bulk.tsv'} --reference "
        f"{out / 'cells.h5ad'} --cell-type cell_type --sample donor --unit tpm --report --out out"
    )
