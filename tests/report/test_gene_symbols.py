"""A reference from CELLxGENE names its genes by identifier, which nobody can read."""

from dataclasses import replace

import pandas as pd

import celltally as ct
from celltally.deconvolution.signatures import Signature
from celltally.genes.catalog import as_symbols

INS, GCG = "ENSG00000254647", "ENSG00000115263"


def test_only_known_identifiers_are_replaced():
    others = ["CD4", "Ins2", "MARCH1", "3630", "ENSG99999999999"]
    assert as_symbols([f"{INS}.7", "ENSMUSG00000000215", *others]) == ["INS", "Ins2", *others]
    assert as_symbols([]) == []


def test_the_heatmap_shows_symbols():
    mean = pd.DataFrame({"alpha": [0.0, 9], "beta": [9.0, 0]}, [INS, GCG])
    figure = ct.plotting.signature_heatmap(Signature(mean, mean))
    assert [tick.get_text() for tick in figure.axes[0].get_xticklabels()] == ["GCG", "INS"]


def test_the_report_shows_symbols(toy, toy_reference, tmp_path):
    result = ct.deconvolve(toy.bulk, toy_reference, unit="tpm")
    tables = {
        "driving_genes": pd.DataFrame({"cell_type": "B cell", "gene": [INS, GCG]}),
        "unexplained_genes": pd.DataFrame({"sample": "S01", "gene": [GCG]}),
        "unexplained_profile": pd.DataFrame({"gene": [INS]}),
    }
    samples = result.samples.assign(unexplained=0.3)
    ct.write_report(replace(result, samples=samples, tables=tables), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "INS, GCG" in page
    assert "ENSG0" not in page
