"""R's options are Python's. These tests read the R package's text, and need no R."""

import inspect
import re
import runpy
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import pytest

import celltally as ct
from celltally._utils.options import options_of

script = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "scripts/make_r_options.py"))
ONLY_IN_R = {"...", "assay", "reference"}  # the last is a method's self


def test_the_r_help_lists_the_options_of_today():
    assert script.MACROS.read_text("utf-8") == script.macros(), "run scripts/make_r_options.py"


@pytest.mark.parametrize("name", script.TWINS)
def test_an_r_function_has_pythons_arguments_and_no_defaults_of_its_own(name):
    arguments = script.arguments_in_r(name)
    assert arguments.keys() - ONLY_IN_R <= inspect.signature(script.TWINS[name]).parameters.keys()
    assert {default.strip() for default in arguments.values()} <= {"", "NULL"}
    assert "..." in arguments


def test_r_offers_every_public_function():
    exported = re.findall(r"export\((\w+)\)", (script.PACKAGE / "NAMESPACE").read_text())
    assert set(script.TWINS) <= set(exported)
    functions = [value for name in ct.__all__ if inspect.isfunction(value := getattr(ct, name))]
    lacking = {one.__name__ for one in functions if one not in script.TWINS.values()}
    assert lacking - set(exported) == {"clts_factors"}  # normalize_clts() applies them


def test_r_knows_which_options_are_lists_of_names():
    code = (script.PACKAGE / "R" / "bridge.R").read_text()
    known = set(re.findall(r"\w+", re.search(r"lists_of_names <- c\(([^)]*)", code)[1]))
    options = [option for twin in script.TWINS.values() for option in options_of(twin).values()]
    lists = {option.name for option in options if option.kind is Iterable}
    lists.remove("where")  # its names are columns
    assert lists <= known, "add it to lists_of_names in r-wrapper/R/bridge.R"
