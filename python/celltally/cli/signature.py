"""Choose ReDeconv's signature genes, and write their mean and std in each cell type."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally.io.output.atomic import refuse_to_overwrite, replacing_file

from .arguments import (
    add_reference_arguments,
    add_screen_arguments,
    add_threads,
    load_revised_reference,
    take,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", nargs="+", metavar="REFERENCE", help="labelled cells, or a saved reference")
    add("--out", required=True, metavar="FILE", help="the table to write, in ReDeconv's layout")
    add("--markers", metavar="FILE", help="also write each gene's type, level and rank")
    add("--verbatim", action="store_true", help="take the first sample as baseline, like ReDeconv")
    add_threads(parser)
    add_screen_arguments(parser.add_argument_group("the screen"))
    add_reference_arguments(parser)


def run(options: dict[str, Any]) -> None:
    from celltally.deconvolution.signatures import signature

    outputs, paths = take(options, "out", "markers"), options.pop("reference")
    for path in outputs.values():
        refuse_to_overwrite(path, [*paths, *options.values()])
    reference = load_revised_reference(paths, options)
    options.pop("verbatim", None)
    chosen = signature(reference, **options)
    chosen.save(outputs["out"])
    if "markers" in outputs and chosen.markers is not None:
        with replacing_file(outputs["markers"]) as draft:
            chosen.markers.to_csv(draft, sep="\t", index=False)
    note(
        f"wrote {outputs['out']}: {len(chosen.mean):,} genes for {chosen.mean.shape[1]} cell types"
    )
