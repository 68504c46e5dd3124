"""Choose ReDeconv's signature genes, and write their mean and std in each cell type."""

import argparse
from typing import Any

from celltally._utils.decisions import note
from celltally._utils.options import take
from celltally.deconvolution.signatures import signature
from celltally.io.output.atomic import refuse_to_overwrite, replacing_file

from .arguments import (
    add_options,
    add_reference_arguments,
    load_revised_reference,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("reference", nargs="+", metavar="REFERENCE", help="labelled cells, or a saved reference")
    add("--out", required=True, metavar="FILE", help="the table to write, in ReDeconv's layout")
    add("--markers", metavar="FILE", help="also write each gene's type, level and rank")
    add_options(parser, signature)
    add_reference_arguments(parser)


def run(options: dict[str, Any]) -> None:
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
