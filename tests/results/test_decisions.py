import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import celltally as ct
from celltally import report
from celltally._utils.decisions import note, recording, warn
from celltally.results.provenance import describe_record

SAVED = Path(__file__).parents[1] / "saved" / "version1" / "result"


def test_the_lines_are_a_view_of_the_records():
    with recording(silent=True) as record:
        note("plain")
        warn("only 3 cells", "few_cells", count=3)
    assert describe_record(record) == {
        "decisions": ["plain"],
        "warnings": ["only 3 cells"],
        "records": [
            {"level": "note", "text": "plain", "kind": "other", "facts": {}},
            {
                "level": "warning",
                "text": "only 3 cells",
                "kind": "few_cells",
                "facts": {"count": 3},
            },
        ],
    }


def test_facts_are_saved_with_the_result(toy, toy_reference, tmp_path):
    bulk = toy.bulk.assign(empty=0.0).T
    with pytest.warns(ct.CelltallyWarning, match="all zero"):
        ct.deconvolve(bulk, toy_reference, unit="tpm", method="nnls").save(tmp_path / "out")
    saved = ct.Result.load(tmp_path / "out")
    assert saved.facts("samples_in_rows") and saved.facts("empty_samples")
    assert not saved.facts("orthologs")


def test_a_result_without_records_still_tells_its_report_of_the_cohort():
    old = ct.Result.load(SAVED)
    assert "records" not in old.run and not old.facts("cohort_bias")
    line = "learned each gene's bias from the cohort, so a sample's result depends on the others"
    assert replace(old, run=old.run | {"decisions": [line]}).facts("cohort_bias")
    assert "Methods" in report.render(old)


def test_an_import_keeps_the_level_that_the_user_gave_the_logger():
    script = """
import logging, celltally
logging.getLogger("celltally").setLevel(logging.ERROR)
from celltally._utils.decisions import note
note("unwanted")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def test_a_warning_points_at_the_users_line(toy, toy_reference):
    with pytest.warns(ct.CelltallyWarning, match="all zero") as caught:
        ct.deconvolve(toy.bulk.iloc[:, :2].assign(blank=0), toy_reference, unit="tpm")
    assert {warning.filename for warning in caught} == {__file__}
