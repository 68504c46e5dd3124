"""Draw a figure from a saved result, reference or analysis."""

import argparse
from dataclasses import replace
from typing import Any

from celltally import plotting
from celltally._utils.decisions import note
from celltally._utils.options import options_of, take
from celltally.io.output.atomic import refuse_to_overwrite, replacing_file
from celltally.plotting import FIGURES, plot
from celltally.plotting.parts.canvas import format_of

from .arguments import (
    add_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "figures:" + "".join(f"\n  {name:19}{text}" for name, text in FIGURES.items())
    add = parser.add_argument
    add("name", choices=FIGURES, metavar="NAME", help="one of the figures below")
    add("source", metavar="SOURCE", help="the folder or file that another command wrote")
    add("--out", required=True, metavar="FILE", help=".png, .pdf, .svg, .tiff or .jpg")
    add("--data", metavar="FILE", help="also write what the figure shows, as a tidy table")
    add("--dpi", type=float, metavar="N", help="dots per inch (default: 300)")
    group = parser.add_argument_group("for the figures that take them")
    colors: dict[str, Any] = {"nargs": "+", "action": "extend", "type": _color}
    group.add_argument("--colors", **colors, metavar="TYPE=COLOR", help="as in B=#0072b2")
    for name in FIGURES:
        own = options_of(getattr(plotting, name))
        add_options(group, {key: replace(option, default=None) for key, option in own.items()})


def _color(text: str) -> tuple[str, str]:
    cell_type, equals, color = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as TYPE=COLOR")
    return cell_type, color


def run(options: dict[str, Any]) -> None:
    outputs, quality = take(options, "out", "data"), take(options, "dpi")
    for path in outputs.values():
        refuse_to_overwrite(path, [options.get(name) for name in ("source", "sheet", "truth")])
    format_of(outputs["out"])
    figure = plot(**options)
    figure.save(outputs["out"], **quality)
    if "data" in outputs:
        with replacing_file(outputs["data"]) as draft:
            figure.data.to_csv(draft, sep="\t", index=False)
    note(f"wrote {' and '.join(outputs.values())}")
