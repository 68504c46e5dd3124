"""Write each command's flags to the file from which `celltally COMMAND --help` prints them.

The flags come from the Python functions, which cannot be imported without pandas.
"""

import argparse
import json
import re
from importlib import import_module
from typing import Any

from celltally.cli import COMMANDS, SAVED_HELP


def _argument(action: argparse.Action) -> dict[str, Any]:
    """The arguments of `add_argument` that decide how the help shows it."""
    shown = {
        "names": action.option_strings or [action.dest],
        "action": "store_true" if action.nargs == 0 else None,
        "nargs": action.nargs,
        "metavar": action.metavar,
        "choices": list(action.choices or ()),
        "required": action.required and bool(action.option_strings),
        "help": action.help,
    }
    return {key: value for key, value in shown.items() if value}


def _command(name: str) -> dict[str, Any]:
    module, parser = import_module(f"celltally.cli.{name}"), argparse.ArgumentParser(add_help=False)
    module.add_arguments(parser)
    groups = parser._action_groups[2:]  # after the two that every parser has
    titles = {action: {"group": group.title} for group in groups for action in group._group_actions}
    return {
        "description": module.__doc__,
        "epilog": parser.epilog,
        "groups": {group.title: group.description for group in groups},
        "arguments": [_argument(action) | titles.get(action, {}) for action in parser._actions],
    }


if __name__ == "__main__":
    text = json.dumps({name: _command(name) for name in COMMANDS}, indent=1)
    # A line for each flag keeps the differences between versions readable.
    SAVED_HELP.write_text(re.sub(r"\n {4,}|\n {3}(?=})", " ", text) + "\n", "utf-8")
