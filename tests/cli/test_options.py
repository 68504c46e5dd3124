import argparse
import inspect
import pydoc
from typing import Annotated, Literal, get_args, get_type_hints

import pytest

import celltally as ct
from celltally._utils.options import Table, TypeGroups, Types, options_of
from celltally.cli import COMMANDS, build_parser
from celltally.cli.arguments import add_options
from celltally.deconvolution.methods import METHOD_OPTIONS, METHODS, Method, MethodOptions


def example(
    data,
    *,
    trait: Annotated[str, "COLUMN"],
    rounds: int = 3,
    cohort: bool = True,
    robust: bool = False,
    solver: Literal["a", "b"] = "a",
    sheet: Table = None,
    drop: Types | None = None,
    sums: TypeGroups | None = None,
):
    """An example.

    Args:
        rounds: At most 100% of
            `drop_types`.
        cohort: Pool the samples.
    """


def test_a_signature_and_its_docstring_become_flags():
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    add_options(parser, example)
    line = "--trait age --rounds 2 --no-cohort --robust --solver b --drop A B --drop C --sums T x y"
    assert vars(parser.parse_args(line.split())) == {
        "trait": "age",
        "rounds": 2,
        "cohort": False,
        "robust": True,
        "solver": "b",
        "drop": ["A", "B", "C"],
        "sums": {"T": ["x", "y"]},
    }
    shown = " ".join(parser.format_help().split())
    assert "--rounds N At most 100% of --drop-types. Default: 3." in shown
    assert "--no-cohort Do not pool the samples." in shown
    assert "--sheet TABLE" in shown
    for refused in ("--rounds 2", "--trait age --solver c", "--trait age --rounds 1.5"):
        with pytest.raises(SystemExit):
            parser.parse_args(refused.split())


def test_type_checkers_are_told_of_every_method_and_option():
    assert set(get_args(Method)) == set(METHODS)

    def bare(annotation):
        return get_type_hints(type("Holder", (), {"__annotations__": {"x": annotation}}))["x"]

    declared = {name: o for options in METHOD_OPTIONS.values() for name, o in options.items()}
    assert get_type_hints(MethodOptions) == {n: bare(o.annotation) for n, o in declared.items()}


def test_help_shows_each_method_option_with_its_default():
    shown = pydoc.render_doc(ct.deconvolve, renderer=pydoc.plaintext)
    assert "**options" not in shown
    assert "min_fold: The smallest ratio of means" in shown
    assert inspect.signature(ct.deconvolve).parameters["genes_per_type"].default == 133
    assert "model" in options_of(ct.clts_factors)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_has_help(command):
    parser = build_parser(command)._subparsers._group_actions[0].choices[command]
    bare = [a.dest for a in parser._actions if not (a.help or "").split("Default:")[0].strip()]
    assert not bare, "describe these options in their function's or dataclass's docstring"
