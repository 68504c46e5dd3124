"""Flags, derived from the options of the Python functions."""

import argparse
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from celltally._utils.errors import with_flags
from celltally._utils.options import options_of, take
from celltally.reference.opening import (
    CLTS_OPTIONS,
    LABEL_OPTIONS,
    REFERENCE_OPTIONS,
    load_reference,
)
from celltally.reference.reference import Reference

_REQUIRED = inspect.Parameter.empty


class NamedLists(argparse.Action):
    """Collects each `--flag NAME A B ...` into {NAME: [A, B, ...]}."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        if len(values) < 2:
            parser.error(f"{option} takes a new name and then its members")
        vars(namespace).setdefault(self.dest, {}).setdefault(values[0], []).extend(values[1:])


class OneOrEach(argparse.Action):
    """One value for all the sources, or, if the flag is repeated, a list of one for each."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        if (earlier := vars(namespace).get(self.dest)) is not None:
            values = [*(earlier if isinstance(earlier, list) else [earlier]), values]
        setattr(namespace, self.dest, values)


def add_options(parser: Any, source: Any, *names: str, each: bool = False) -> None:
    """Add flags for the options of `source`: those named, or all that the parser lacks so far.

    Args:
        parser: A parser, or a group of its arguments.
        source: A function, a dataclass, or a mapping of options by name.
        names: The options to add.
        each: The flags may be repeated, once for each source of cells.
    """
    options = source if isinstance(source, Mapping) else options_of(source)
    present = {action.dest for action in parser._actions}
    for option in (options[name] for name in names or options if name not in present):
        flag, text = option.name.replace("_", "-"), with_flags(option.help).replace("%", "%%")
        settings: dict[str, Any] = {"dest": option.name, "required": option.default is _REQUIRED}
        if option.kind is bool:
            settings["action"] = "store_false" if option.default else "store_true"
            if option.default:
                flag, text = f"no-{flag}", f"Do not {text[:1].lower()}{text[1:]}"
        elif option.kind is Mapping:
            settings |= {
                "nargs": "+",
                "action": NamedLists,
                "metavar": ("NAME", option.placeholder),
            }
            text += " Repeat the flag for each name."
        else:
            choices = option.choices or None
            settings |= {"choices": choices, "metavar": None if choices else option.placeholder}
            if each:
                settings["action"] = OneOrEach
            elif option.kind is Iterable:
                settings |= {"nargs": "+", "action": "extend"}
            elif option.kind in (int, float):
                settings["type"] = option.kind
            if isinstance(option.default, str | int | float):
                text += f" Default: {option.default}."
        parser.add_argument(f"--{flag}", help=text, **settings)


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    about = "With several sources, give each flag once for all or once for each."
    group = parser.add_argument_group("labels of the cells", about)
    add_options(group, REFERENCE_OPTIONS, *LABEL_OPTIONS, each=True)


def add_threads(parser: argparse.ArgumentParser) -> None:
    add_options(parser, REFERENCE_OPTIONS, "threads")


def add_reference_arguments(parser: argparse.ArgumentParser) -> None:
    """What `load_revised_reference` consumes, apart from the files themselves."""
    add_threads(parser)
    add_label_arguments(parser)
    group = parser.add_argument_group("the reference")
    clts = parser.add_argument_group("CLTS: one scale for the samples")
    add_options(clts, REFERENCE_OPTIONS, *CLTS_OPTIONS)
    add_options(group, REFERENCE_OPTIONS)
    add_options(group, Reference.revised)


def load_revised_reference(paths: list[str], options: dict[str, Any]) -> Reference:
    """As `load_reference`, with types dropped and merged as asked."""
    return load_reference(paths, options).revised(**take(options, *options_of(Reference.revised)))
