import json
import re

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import celltally as ct
from celltally.cli import main

LABELS = ["--cell-type", "cell_type", "--sample", "donor"]
DECONVOLVE = ["deconvolve", "bulk.tsv", "--unit", "tpm", "--out", "out", "--reference"]


@pytest.fixture(autouse=True)
def files(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.cells.write_h5ad("cells.h5ad")
    toy.bulk.to_csv("bulk.tsv", sep="\t")


def read(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def test_the_demo_shows_a_good_estimate_beside_the_truth(capsys):
    assert main(["demo", "--out", "demo"]) == 0
    error = ((read("demo/result/fractions.tsv") - read("demo/truth.tsv")) ** 2).mean(
        axis=None
    ) ** 0.5
    assert error < 0.025
    assert f"error: {100 * error:.1f} points" in capsys.readouterr().out
    assert main(["demo", "--out", "demo"]) == 0


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (
            ["--method", "redeconv", "--solver", "likelihood"],
            {"method": "redeconv", "solver": "likelihood"},
        ),
        (
            ["--method", "music", "--covariance", "--tree", "auto"],
            {"method": "music", "covariance": True, "tree": "auto"},
        ),
        (
            ["--merge-types", "L", "B cell", "T cell", "--threads", "1"],
            {"merge_types": {"L": ["B cell", "T cell"]}},
        ),
    ],
)
def test_cells_and_a_saved_reference_give_pythons_numbers(toy, toy_reference, flags, options):
    expected = ct.deconvolve(toy.bulk, toy_reference, unit="tpm", **options)
    assert main(["reference", "cells.h5ad", *LABELS, "--out", "reference.h5ad"]) == 0
    for source in (["cells.h5ad", *LABELS], ["reference.h5ad"]):
        assert main([*DECONVOLVE, *source, *flags]) == 0
        assert read("out/fractions.tsv").index.name == "sample"
        assert_allclose(read("out/fractions.tsv"), expected.fractions, atol=1e-9)
        assert_allclose(read("out/rna_fractions.tsv"), expected.rna_fractions, atol=1e-9)


def test_a_written_signature_gives_the_same_fractions():
    assert main(["signature", "cells.h5ad", *LABELS, "--out", "s.tsv", "--markers", "m.tsv"]) == 0
    assert set(read("m.tsv").index) == set(read("s.tsv").index)
    command = [*DECONVOLVE, "cells.h5ad", *LABELS, "--method", "redeconv"]
    main(command)
    expected = read("out/fractions.tsv")
    assert main([*command, "--signature", "s.tsv"]) == 0
    assert_allclose(read("out/fractions.tsv"), expected, atol=1e-9)


def test_decisions_are_printed_and_kept(toy, tmp_path, capsys):
    toy.bulk.mask(toy.bulk == toy.bulk.max(axis=None)).to_csv("bulk.tsv", sep="\t")
    main([*DECONVOLVE, "cells.h5ad", *LABELS])
    decisions = json.loads((tmp_path / "out" / "run.json").read_text())["decisions"]
    assert any("1 missing value" in line for line in decisions)
    assert "1 missing value" in capsys.readouterr().err
    main([*DECONVOLVE, "cells.h5ad", *LABELS, "--quiet"])
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cells.h5ad", "--cell-type", "kind"], "'kind'.*--cell-type.*'cell_type'"),
        (["absent.h5ad", *LABELS], r"absent\.h5ad"),
        (["cells.h5ad", *LABELS, "--method", "nnls", "--covariance"], "no option --covariance"),
        (["cells.h5ad", *LABELS, "--genes", "absent.txt"], r"absent\.txt"),
    ],
)
def test_an_error_is_one_line_and_keeps_the_earlier_result(tmp_path, capsys, arguments, message):
    main([*DECONVOLVE, "cells.h5ad", *LABELS])
    before = {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    capsys.readouterr()
    assert main([*DECONVOLVE, *arguments]) == 1
    assert re.fullmatch(f"error: .*{message}.*\n", capsys.readouterr().err)
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("command", ["reference", "signature"])
def test_an_input_is_never_overwritten(command, capsys):
    assert main([command, "cells.h5ad", *LABELS, "--out", "./cells.h5ad"]) == 1
    assert "would replace the input" in capsys.readouterr().err
