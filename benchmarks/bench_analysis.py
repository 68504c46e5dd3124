"""What follows a deconvolution, each beside the plain run or the library that it builds on."""

from collections.abc import Iterator

import anndata
import inputs
import numpy as np
import pandas as pd
import scanpy
from bench_commands import plain_run
from inputs import CELLTALLY, FINOTELLO, KANG, LABEL_FLAGS, LABELS, SCRATCH
from measure import Row, call, command

import celltally as ct


def _scanpy_twice() -> None:
    """The tests that `differential_expression` replaces: one for each normalization."""
    for target_sum in (None, 1e4):
        cells = anndata.read_h5ad(KANG)
        scanpy.pp.normalize_total(cells, target_sum=target_sum)
        scanpy.pp.log1p(cells)
        scanpy.tl.rank_genes_groups(
            cells, "cell_type", groups=["B"], method="wilcoxon", tie_correct=True
        )


def in_python() -> Iterator[Row]:
    def run() -> object:
        return ct.deconvolve(FINOTELLO, ct.Reference.from_cells(KANG, **LABELS), unit="tpm")

    plain = "one plain run", call(run)
    yield Row(
        "validate: kang, four methods", "Python", call(lambda: ct.validate(KANG, **LABELS)), *plain
    )
    yield Row(
        "simulate: 100 mixtures of kang",
        "Python",
        call(lambda: ct.simulate_bulk(KANG, **LABELS)),
        *plain,
    )
    ours = call(lambda: ct.differential_expression(KANG, group="B", **LABELS))
    yield Row("differential: kang", "Python", ours, "Scanpy's test, twice", call(_scanpy_twice))


def in_the_shell() -> Iterator[Row]:
    plain, out = ("one plain run", plain_run()), SCRATCH / "analysis"
    yield Row(
        "validate: kang, with figures",
        "shell",
        command(CELLTALLY, "validate", KANG, *LABEL_FLAGS, "--out", out),
        *plain,
    )
    yield Row(
        "differential: kang",
        "shell",
        command(
            CELLTALLY,
            "differential",
            KANG,
            *LABEL_FLAGS,
            "--group",
            "B",
            "--out",
            out.with_suffix(".tsv"),
        ),
        *plain,
    )
    yield Row("run and report: 9 samples", "shell", plain_run(FINOTELLO, "--report"), *plain)

    bulk = inputs.cohort_file(2000)
    plain = "one plain run", plain_run(bulk)
    yield Row("run and report: 2,000 samples", "shell", plain_run(bulk, "--report"), *plain)
    ages = pd.DataFrame({"sample": [f"s{i}" for i in range(2000)], "age": np.arange(2000) % 60})
    sheet = inputs.kept("sheet.tsv", lambda path: ages.to_csv(path, sep="\t", index=False))
    out = SCRATCH / "association"
    ours = command(
        CELLTALLY, "associate", SCRATCH / "out", "--sheet", sheet, "--trait", "age", "--out", out
    )
    yield Row("associate: 2,000 samples, with figures", "shell", ours, *plain)


def analysis() -> Iterator[Row]:
    yield from in_python()
    yield from in_the_shell()
