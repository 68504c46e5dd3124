import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import celltally as ct
from celltally import report
from celltally._utils.decisions import recording
from celltally.cli import main
from celltally.report.methods import describe_methods
from celltally.results.estimates import tidy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # as when a layout fails
MARKUP = "<script>alert('试样')</script>"


@pytest.fixture(scope="module")
def result(toy, toy_reference):
    bulk = toy.bulk.rename(columns={"S01": MARKUP}).assign(nothing=0.0)
    with pytest.warns(ct.CelltallyWarning):
        return ct.deconvolve(bulk, toy_reference, unit="tpm", sums={"<i>": ["B cell", "T cell"]})


def test_the_report_is_whole_and_alike_from_a_saved_result(result, tmp_path):
    result.save(tmp_path / "result", report=True)
    page = (tmp_path / "result" / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<i>" not in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^#].*?)"', page)} == {"data:"}
    text = html.unescape(page).lower()
    for line in (MARKUP, *result.run["decisions"], *result.run["warnings"]):
        assert line.lower() in text
    first = result.intervals.iloc[0, 2:] * 100
    assert "{:.1f}<small>{:.1f}\N{EN DASH}{:.1f}".format(*first) in page
    assert "1 of 7 samples got no estimate" in page

    assert main(["report", str(tmp_path / "result"), "--out", str(tmp_path / "again.html")]) == 0
    again = (tmp_path / "again.html").read_text(encoding="utf-8")
    assert re.sub('src=".*?"', "", again) == re.sub('src=".*?"', "", page)
    result.save(tmp_path / "result")
    assert not (tmp_path / "result" / "report.html").exists()  # it would show the earlier result


def test_a_failed_report_leaves_the_earlier_result(result, tmp_path, monkeypatch):
    result.save(tmp_path)
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    monkeypatch.setattr(report, "render", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        replace(result, cell_fractions=result.fractions / 2).save(tmp_path, report=True)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_the_shell_writes_a_report_that_names_no_folder(toy, toy_reference, tmp_path):
    toy_reference.save(tmp_path / "reference.h5ad")
    toy.bulk.iloc[:, :1].to_csv(tmp_path / "bulk.tsv", sep="\t")
    inputs = [str(tmp_path / "bulk.tsv"), "--reference", str(tmp_path / "reference.h5ad")]
    options = ["--unit", "tpm", "--method", "redeconv", "--report", "--out", str(tmp_path / "out")]
    assert main(["deconvolve", *inputs, *options]) == 0
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Bulk: bulk.tsv" in page and str(tmp_path) not in page


def test_the_report_of_20000_samples_is_small(result):
    names = pd.Index([f"sample {number}" for number in range(20_000)], name="sample")
    table = pd.DataFrame(
        np.random.default_rng(0).dirichlet([2] * 5, 20_000), names, result.fractions.columns
    )
    samples = result.samples.iloc[np.arange(20_000) % 7].set_axis(names)
    bounds = tidy(fraction=table, lower=table / 2, upper=table * 1.2)
    page = report.render(ct.Result(table, table, samples, bounds, result.run))
    assert len(page) < 500_000 and "the first 100 of 20,000 samples" in page


def test_a_result_without_fractions_still_has_a_report(result):
    blank = result.fractions * np.nan
    page = report.render(replace(result, cell_fractions=blank, rna_fractions=blank))
    assert "<h1>No estimate for 7 samples</h1>" in page


def words_of(result):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", report.render(result))).split())


def test_the_report_counts_and_names_flagged_samples_and_their_foreign_genes(result):
    unexplained = pd.Series([0.02, 0.9, 0.7, 0.3, 0.95, 0.0, np.nan], result.samples.index)
    largely, poor = "largely unexplained", "does not fit the reference"
    samples = result.samples.assign(
        status=["ok", largely, largely, "ok", poor, "ok", "empty"],
        unexplained=unexplained,
        unexplained_lower=unexplained / 2,
        unexplained_upper=unexplained + 0.04,
    )
    tables = {
        "unexplained_genes": pd.DataFrame({"sample": "S02", "gene": ["KRT19", "EPCAM"]}),
        "unexplained_profile": pd.DataFrame({"gene": ["KRT8", "<b>KRT18"]}),
    }
    total = result.rna_fractions.mul(1 - unexplained, axis=0).assign(unexplained=unexplained)
    text = words_of(replace(result, samples=samples, tables=tables, total_rna_fractions=total))
    for expected in (
        "1 of 7 samples got no estimate",
        f"2 of 7 samples have fractions, but the status “{largely}”",
        f"1 of 7 samples has fractions, but the status “{poor}”",
        "The fractions leave those out. S02, S03 ",
        "4 of 7 samples have 10% or more",
        f"S02 {largely} 90.0 45.0\N{EN DASH}94.0 KRT19, EPCAM",
        f"S02 {largely} {' '.join(f'{100 * share:.1f}' for share in total.loc['S02'])}",
        "most telling genes are KRT8, <b>KRT18",
        "Shares of all the RNA in each sample",
    ):
        assert expected in text


def test_a_result_of_the_first_release_is_described_as_it_was_made():
    saved = ct.Result.load(Path(__file__).parents[1] / "saved" / "version1" / "result")
    saved.run["settings"] |= {"method": "joint", "batch": None}
    saved.samples["unexplained"] = 0.3
    text = words_of(saved)
    assert "only a rough index" in text
    assert "variance between donors" in text and "lacks is counted as others" in text
    assert "gene span" not in text and "Shares of all" not in text


def test_without_cell_sizes_the_report_has_the_intervals_of_rna(result):
    shares = result.rna_fractions
    bounds = tidy(fraction=shares, lower=shares / 2, upper=shares + 0.01)
    text = words_of(ct.Result(shares, None, result.samples, None, result.run, rna_intervals=bounds))
    assert "Percent of RNA, with 90% intervals" in text
    assert "{:.1f} {:.1f}\N{EN DASH}{:.1f}".format(*100 * bounds.iloc[0, 2:]) in text


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({}, ["joint method", "CLTS", "estimated from the cohort", "TPM, with no length"], []),
        ({"cohort": False}, ["on its own"], ["cohort"]),
        ({"purity": {"S01": 0.2}}, ["held at the supplied value", "left a median of"], []),
        ({"unit": "reads"}, ["read counts and divided by transcript length"], []),
        ({"drop_types": "B cell"}, ["left out: B cell", "of 4 types"], []),
        ({"method": "redeconv", "solver": "likelihood"}, ["maximum likelihood"], ["Wang", "90%"]),
        (
            {"method": "music", "tree": "auto"},
            ["MuSiC", "clustering", "separate fit"],
            ["CLTS", "Lu "],
        ),
        ({"method": "nnls", "verbatim": True}, ["exact name"], ["weighted", "unexplained"]),
    ],
)
def test_the_methods_paragraph_follows_the_run(toy, toy_reference, options, said, unsaid):
    given = {"unit": "tpm", "gene_lengths": pd.Series(1000.0, toy.bulk.index)} | options
    with recording(silent=True):
        result = ct.deconvolve(toy.bulk, toy_reference, **given)
    paragraph, citations = describe_methods(result.run, result)
    assert [words for words in said if words not in paragraph] == []
    assert [words for words in unsaid if words in paragraph + "".join(citations)] == []
    assert len(citations) == len(set(re.findall(r"\w+ et al\. \d{4}", paragraph)))
