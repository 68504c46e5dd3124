"""What the program loads, by the modules' names, and how it ends."""

import os
import subprocess
import sys

import pytest

import celltally as ct
from celltally.cli import COMMANDS, build_parser, main

DECONVOLVE = ["deconvolve", "bulk.tsv", "--unit", "tpm", "--out", "out", "--reference"]
LABELS = ["--cell-type", "cell_type", "--sample", "donor"]
FOR_OTHER_JOBS = {"anndata", "dask", "jinja2", "matplotlib", "statsmodels", "tqdm", "xlsxwriter"}


@pytest.fixture(autouse=True)
def files(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.bulk.to_csv("bulk.tsv", sep="\t")


def program(*arguments, python=(), **settings):
    command = [sys.executable, *python, "-m", "celltally", *arguments]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    return subprocess.run(command, text=True, env=buffered, check=False, **settings)


def modules_of(*arguments):
    run = program(*arguments, python=["-v"])
    assert run.returncode == 0, run.stderr[-2000:]
    loaded = {line.split("'")[1] for line in run.stderr.splitlines() if line.startswith("import '")}
    assert "celltally.cli" in loaded
    return loaded


@pytest.mark.parametrize("command", COMMANDS)
def test_the_saved_help_is_that_of_the_command(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        build_parser(command).parse_args([command, "--help"])
    declared = capsys.readouterr().out
    assert f"usage: celltally {command}" in declared
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert capsys.readouterr().out == declared, "run scripts/make_help.py"


@pytest.mark.parametrize("arguments", [["--help"], ["deconvolve", "--help"], ["spots", "-h"]])
def test_help_loads_no_library(arguments):
    assert not modules_of(*arguments) & {"numpy", "pandas", "celltally._core"}


def test_a_run_on_cells_loads_only_what_it_uses(toy):
    toy.cells.write_h5ad("cells.h5ad")
    heavy = FOR_OTHER_JOBS | {"scipy.linalg", "scipy.optimize", "scipy.stats"}
    assert not modules_of(*DECONVOLVE, "cells.h5ad", *LABELS) & heavy


def test_a_run_on_a_saved_reference_loads_nothing_that_reads_cells(toy):
    ct.Reference.from_cells(toy.cells, cell_type="cell_type", sample="donor").save("saved.h5ad")
    heavy = FOR_OTHER_JOBS | {
        "hdf5plugin",
        "psutil",
        "scipy",
        "celltally.reference.counting.assembly",
    }
    assert not modules_of(*DECONVOLVE, "saved.h5ad") & heavy


def test_the_program_ends_with_its_status_its_output_and_the_exit_handlers():
    script = """
import atexit, gc, celltally.__main__, celltally.cli
def main(loaded):
    loaded()
    atexit.register(print, "handler", end="")
    print("collects:", gc.isenabled(), end=", ")
    return 3
celltally.cli.main = main
celltally.__main__.run()
"""
    run = program(python=["-c", script])
    assert (run.returncode, run.stdout) == (3, "collects: True, handler")
