"""What a pipeline around the command relies on: exit codes, early refusals and any console."""

import io
import re
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import celltally as ct
from celltally.cli import COMMANDS, build_parser, main

WRITERS = [command for command in COMMANDS if command != "serve"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def without_inputs(command):
    """The shortest command line. Its inputs do not exist, so any work ends in another error."""
    (commands,) = build_parser(command)._subparsers._group_actions
    words = [command]
    for action in commands.choices[command]._actions:
        if action.required and action.dest != "out":
            words += [*action.option_strings[:1], next(iter(action.choices or ["absent"]))]
    return words


@pytest.mark.parametrize("command", WRITERS)
def test_every_command_refuses_a_bad_output_before_any_work(command, capsys, monkeypatch):
    Path("taken").write_text("a file")
    monkeypatch.setattr(import_module(f"celltally.cli.{command}"), "run", pytest.fail)
    for out, cause in [("taken/out", "taken is a file"), ("x" * 300, "too long"), ("", "is empty")]:
        assert main([*without_inputs(command), "--out", out]) == 1
        assert re.fullmatch(f"error: .*{cause}.*\n", capsys.readouterr().err)
    assert [file.name for file in Path().iterdir()] == ["taken"]


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        ("deconvolve", "--out .", "'samples.tsv', which celltally did not write"),
        ("deconvolve", "--out samples.tsv", "is a file"),
        ("associate", "--out result", "output of another command"),
        ("reference", "--out result", "not a regular file"),
        ("signature", "--out a.tsv --markers samples.tsv/b.tsv", "samples.tsv is a file"),
        ("signature", "--out a.tsv --markers ./a.tsv", "name one file"),
        ("plot", "--out figure.doc", "format of figure.doc"),
        ("normalize", "--out a.h5ad --diagnostics result", "output of another command"),
    ],
)
def test_an_output_that_would_be_refused_later_is_refused_first(command, flags, cause, capsys):
    Path("samples.tsv").write_text("my sheet")
    ct.Result.save(ct.Result(*[pd.DataFrame({"a": [1.0]})] * 3, None, {}), "result")
    assert main([*without_inputs(command), *flags.split()]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(("fitted", "status"), [(0, 3), (1, 0)])
def test_the_run_fails_only_if_every_sample_is_refused(toy, toy_reference, capsys, fitted, status):
    toy_reference.save("reference.h5ad")
    bulk = toy.bulk.iloc[:, :2].copy()
    bulk.iloc[2:, fitted:] = float("nan")
    bulk.to_csv("bulk.tsv", sep="\t")
    command = "deconvolve bulk.tsv --reference reference.h5ad --unit tpm --report --out out"
    assert main(command.split()) == status
    assert ("error: no sample has fractions" in capsys.readouterr().err) == bool(status)
    assert len(ct.Result.load("out").fractions.dropna()) == fitted


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_console_that_lacks_a_letter_does_not_stop_the_command(toy, monkeypatch, encoding):
    name = "\N{GREEK SMALL LETTER BETA} cell"
    toy.truth.rename(columns={"B cell": name}).to_csv("fractions.tsv", sep="\t")
    toy.sheet.to_csv("sheet.tsv", sep="\t")
    console = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert main(["associate", "fractions.tsv", "--sheet", "sheet.tsv", "--trait", "group"]) == 0
    assert rb"\u03b2 cell" in console.buffer.getvalue()
