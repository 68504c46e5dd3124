"""Options are declared once: as a function's keyword arguments, or as a dataclass's fields.

The annotation gives an option's kind and the docstring its help. The shell and the page read both.
"""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from .errors import check_choice, check_kind

# The text is the value's placeholder in the shell's help.
Table = Annotated[Any, "TABLE"]  # a file, a DataFrame, a Series or a mapping
File = Annotated[Any, "FILE"]  # a file, or what it would hold
Column = Annotated[str, "COLUMN"]
Columns = Annotated[Iterable[str], "COLUMN"]
LabelColumn = Annotated[str | Sequence[str], "COLUMN"]  # one for all the sources, or one for each
Sample = Annotated[str, "SAMPLE"]
Samples = Annotated[Iterable[str], "SAMPLE"]
Types = Annotated[Iterable[str], "TYPE"]
TypeGroups = Annotated[Mapping[str, Iterable[str]], "TYPE"]
Conditions = Annotated[Iterable[str], "COLUMN=VALUE"]  # or a mapping of columns to values
BulkUnit = Literal["tpm", "reads", "umi"]
ReferenceUnit = Literal["umi", "reads"]
CltsModel = Literal["proportional", "affine"]


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any  # `inspect.Parameter.empty` if the option is required
    help: str

    @property
    def kind(self) -> Any:
        """The first of these types that the option takes. PathLike stands for any file."""
        parts = [get_origin(part) or part for part in _parts(self.annotation)]
        if "TABLE" in parts or "FILE" in parts:
            return os.PathLike
        kinds = (os.PathLike, Mapping, Iterable, bool, float, int)
        return next((kind for kind in kinds if kind in parts), str)

    @property
    def choices(self) -> list[str]:
        literals = [part for part in _parts(self.annotation) if get_origin(part) is Literal]
        return [choice for literal in literals for choice in get_args(literal)]

    @property
    def placeholder(self) -> str:
        usual = {os.PathLike: "FILE", int: "N", float: "X"}.get(self.kind, "NAME")
        return next((part for part in _parts(self.annotation) if isinstance(part, str)), usual)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) in (Annotated, Union, Iterable):
        for inner in get_args(annotation):
            yield from _parts(inner)


def options_of(owner: Callable[..., Any]) -> dict[str, Option]:
    """A function's keyword-only arguments, or a dataclass's fields."""
    text = "\n".join(inspect.getdoc(part) or "" for part in getattr(owner, "__mro__", [owner]))
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", text, re.MULTILINE)
    helps = {name: " ".join(entry.split()) for name, entry in reversed(entries)}
    return {
        name: Option(name, parameter.annotation, parameter.default, helps.get(name, ""))
        for name, parameter in inspect.signature(owner).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY or isinstance(owner, type)
    }


def check_options(options: Mapping[str, Option], given: Mapping[str, Any]) -> None:
    """Refuse a given value that is not the switch, number or choice that its option takes."""
    for name, value in given.items():
        if (option := options.get(name)) and value is not option.default:
            check_kind(name, value, option.kind)
            if option.choices and option.kind is str:
                check_choice(name, value, option.choices)


def passes_on[Function: Callable[..., Any]](
    sections: Mapping[str, Mapping[str, Option]],
) -> Callable[[Function], Function]:
    """Show in `help()`, under their headings, the options that a function takes as `**options`."""

    def show(function: Any) -> Any:
        signature, lines = inspect.signature(function), [inspect.getdoc(function) or ""]
        parameters = dict(list(signature.parameters.items())[:-1])
        for heading, options in sections.items():
            lines += [f"\n{heading}:"] if options else []
            for name, option in options.items():
                lines.append(f"    {name}: {option.help}")
                declared = {"default": option.default, "annotation": option.annotation}
                keyword = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, **declared)
                parameters.setdefault(name, keyword)
        function.__signature__ = signature.replace(parameters=list(parameters.values()))
        function.__doc__ = "\n".join(lines)
        return function

    return show


def take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove the given ones of `names` from `options` and return them."""
    return {name: options.pop(name) for name in names if name in options}


def as_names(names: Any) -> list[str]:
    """None, one name or several, as a list of distinct text."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(dict.fromkeys(map(str, names if several else [names])))
