"""Arguments that several commands share."""

import argparse
from functools import partial
from typing import TYPE_CHECKING, Any

from celltally._utils.errors import InputError

if TYPE_CHECKING:
    from celltally.reference.reference import Reference

LABEL_OPTIONS = ("cell_type", "sample", "cell_labels", "layer")
CLTS_OPTIONS = ("same_scale", "model", "baseline", "min_correlation")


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


def take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove the given ones of `names` from `options` and return them."""
    return {name: options.pop(name) for name in names if name in options}


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="default: the allowed cores")


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    about = "with several sources, give each flag once for all or once for each"
    add = partial(
        parser.add_argument_group("labels of the cells", about).add_argument, action=OneOrEach
    )
    add("--cell-type", metavar="COLUMN", help="the column of cell type or cluster labels")
    add("--sample", metavar="COLUMN", help="the column of donors; without it, one sample")
    add("--cell-labels", metavar="TABLE", help="labels by cell name, for cells that carry none")
    add("--layer", metavar="NAME", help="where the counts are; by default they are looked for")


def add_clts_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("CLTS: one scale for the samples").add_argument
    add("--model", choices=("proportional", "affine"), help="default: proportional")
    add("--baseline", metavar="SAMPLE", help="default: the sample that shares most with the rest")
    add("--min-correlation", type=float, metavar="R", help="leave out samples that agree less")
    add("--same-scale", action="store_true", help="the samples were sequenced to one depth")


def add_reference_arguments(parser: argparse.ArgumentParser) -> None:
    """What `load_reference` consumes, apart from the files themselves."""
    add_label_arguments(parser)
    add = parser.add_argument_group("the reference").add_argument
    add(
        "--reference-unit",
        choices=("umi", "reads"),
        help="reads for a full-length protocol; by default read off the counts",
    )
    add("--profiles", action="store_true", help="it is a table of sorted bulk profiles, not cells")
    add("--cell-sizes", metavar="TABLE", help="each type's relative RNA content: type, size")
    add("--drop-types", nargs="+", action="extend", metavar="TYPE", help="leave these types out")
    add(
        "--merge-types",
        nargs="+",
        action=NamedLists,
        metavar=("NEW", "TYPE"),
        help="pool types under a new name; repeat the flag for each new type",
    )
    add("--client", metavar="ADDRESS", help="sum the cells on this Dask scheduler's workers")
    add_clts_arguments(parser)


def load_reference(paths: list[str], options: dict[str, Any]) -> "Reference":
    """Build or open the reference, consuming its options except `drop_types` and `merge_types`."""
    from celltally.reference.file import is_reference_file
    from celltally.reference.reference import Reference

    source = paths[0] if len(paths) == 1 else paths
    given = take(options, *LABEL_OPTIONS, *CLTS_OPTIONS, "client", "cell_sizes")
    if "reference_unit" in options:
        given["unit"] = options.pop("reference_unit")
    if options.pop("profiles", False):
        _refuse(given, ("layer", "client", *CLTS_OPTIONS), "sorted profiles")
        return Reference.from_profiles(source, **given, threads=options.get("threads"))
    if not any(map(is_reference_file, paths)):
        shared = {name: options[name] for name in ("verbatim", "threads") if name in options}
        return Reference.from_cells(source, **given, **shared)

    if len(paths) > 1:
        raise InputError("a saved reference must be given alone; to join studies, give their cells")
    saved = Reference.load(paths[0])
    # The label flags are harmless here, so one command line serves cells and a saved reference.
    _refuse(given, CLTS_OPTIONS, "a saved reference, whose scale is settled")
    if given.get("unit", saved.unit) != saved.unit:
        raise InputError(f"{paths[0]} was saved with the unit {saved.unit}; build it again")
    return saved.revised(cell_sizes=given.get("cell_sizes"))


def load_revised_reference(paths: list[str], options: dict[str, Any]) -> "Reference":
    """As `load_reference`, with types dropped and merged as asked."""
    return load_reference(paths, options).revised(**take(options, "drop_types", "merge_types"))


def _refuse(given: dict[str, Any], names: tuple[str, ...], what: str) -> None:
    if misplaced := [name for name in names if name in given]:
        raise InputError(f"`{misplaced[0]}` does not apply to {what}")


def add_screen_arguments(parser: Any) -> None:
    add = parser.add_argument
    add("--genes-per-type", type=int, metavar="N", help="signature genes to keep (default: 133)")
    add("--max-level", type=int, metavar="N", help="types a gene may fail to separate (default: 2)")
    add("--max-p", type=float, metavar="P", help="of Welch's test (default: 0.05)")
    add("--min-fold", type=float, metavar="X", help="between two types' means (default: 2)")
    add("--against-rest", action="store_true", help="test against all other cells pooled")
