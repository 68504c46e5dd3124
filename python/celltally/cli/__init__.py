"""The command line: arguments in, files and an exit code out.

Each command is a module with `add_arguments(parser)` and `run(options)`.
"""

import argparse
import io
import json
import logging
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from celltally import __version__
from celltally._utils.decisions import logger
from celltally._utils.errors import TABLE_ROW, CelltallyWarning, InputError, with_flags

from .outcomes import NoFractionsError

COMMANDS = {
    "deconvolve": "estimate the cell type fractions of bulk samples",
    "spots": "estimate the cell type fractions of spatial spots",
    "reference": "summarize labelled cells into a small reference file",
    "normalize": "put the samples of single-cell data on one scale (CLTS)",
    "signature": "choose ReDeconv's signature genes",
    "validate": "test whether a reference can resolve its cell types",
    "simulate": "make bulk samples of known composition from single cells",
    "score": "compare fractions with a table of known ones",
    "associate": "test fractions against the groups or traits of a sample sheet",
    "expression": "find the genes that change within each cell type of bulk samples",
    "differential": "compare cell types with each other in single cells, under CLTS and CP10K",
    "plot": "draw a figure for print",
    "report": "write the report of a saved result",
    "serve": "open a web page on this machine, to run without programming",
    "demo": "run on a simulated study, and show the estimate beside the truth",
}
SAVED_HELP = Path(__file__).with_name("help.json")  # written by scripts/make_help.py


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see '{self.prog} --help'\n")


def build_parser(chosen: str | None = None, *, only_help: bool = False) -> argparse.ArgumentParser:
    """Only the `chosen` command is imported and given its arguments, which keeps start-up quick.

    With `only_help` not even that one is imported, and the parser can do nothing but print help.
    """
    parser = _Parser(
        prog="celltally",
        description="Cell type fractions in bulk RNA-seq, from a labelled single-cell reference.",
        epilog="To see it work: celltally demo --out demo",
    )
    parser.add_argument("--version", action="version", version=f"celltally {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # An option that is not given is not passed on, so every default lives in the Python API.
        command = commands.add_parser(
            name, help=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        if name != chosen:
            continue
        (_add_saved_help if only_help else _add_command)(name, command)
        command.add_argument("--quiet", action="store_true", help="print only warnings and errors")
    return parser


def _add_command(name: str, parser: argparse.ArgumentParser) -> None:
    from .destinations import check_destinations

    module = import_module(f".{name}", __name__)
    parser.description = module.__doc__
    module.add_arguments(parser)
    parser.set_defaults(run=module.run, check=partial(check_destinations, name, parser))


def _add_saved_help(name: str, parser: argparse.ArgumentParser) -> None:
    saved = json.loads(SAVED_HELP.read_bytes())[name]
    parser.description, parser.epilog = saved["description"], saved["epilog"]
    if parser.epilog:  # a table
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
    groups = {title: parser.add_argument_group(title, on) for title, on in saved["groups"].items()}
    for settings in saved["arguments"]:
        if isinstance(settings.get("metavar"), list):
            settings["metavar"] = tuple(settings["metavar"])
        group = groups.get(settings.pop("group", None), parser)
        group.add_argument(*settings.pop("names"), **settings)


def main(
    arguments: Sequence[str] | None = None, *, loaded: Callable[[], None] = lambda: None
) -> int:
    """Run a command and return its exit status. `loaded` is called once its libraries are."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        # A name may hold letters that the console's encoding lacks, as is usual on Windows.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    only_help = list(arguments) in ([chosen, "--help"], [chosen, "-h"])
    try:
        options = vars(build_parser(chosen, only_help=only_help).parse_args(arguments))
    except KeyboardInterrupt:  # while the command's libraries load
        _report("error", "interrupted")
        return 130
    finally:
        loaded()
    check, run = options.pop("check"), options.pop("run")
    level = logger.level
    if options.pop("quiet", False):
        logger.setLevel(logging.WARNING)
    # A scheduler's TERM unwinds like Ctrl-C, so that no half-written file stays behind.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    logger.addFilter(_name_flags)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", CelltallyWarning)
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            check(options)
            run(options)
    except NoFractionsError as fault:
        _report("error", fault)
        return 3
    except (InputError, OSError) as fault:
        _report("error", fault)
        return 1
    except MemoryError:
        _report("error", "out of memory")
        return 1
    except KeyboardInterrupt:
        _report("error", "interrupted")
        return 130
    finally:
        logger.setLevel(level)
        logger.removeFilter(_name_flags)
        signal.signal(signal.SIGTERM, handler)
    return 0


def _report(severity: str, message: object) -> None:
    # A message is one line, but for the indented rows of a table after it.
    lines = (" ".join(part.splitlines()) for part in str(message).split(TABLE_ROW))
    print(f"{severity}: {with_flags(TABLE_ROW.join(lines))}", file=sys.stderr)


def _name_flags(record: logging.LogRecord) -> bool:
    record.msg = with_flags(record.msg)
    return True
