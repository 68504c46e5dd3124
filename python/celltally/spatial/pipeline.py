"""From spots and a reference to a result."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from celltally import __version__
from celltally._utils.arrays import Floats, PathLike
from celltally._utils.decisions import Decision, Record, note, recording, warn
from celltally._utils.errors import InputError, listing
from celltally._utils.options import (
    Column,
    Table,
    TypeGroups,
    Types,
    check_options,
    options_of,
)
from celltally._utils.threads import using_threads
from celltally.deconvolution.pipeline import describe_reference
from celltally.reference.opening import as_reference
from celltally.reference.reference import Reference, source_name
from celltally.results.provenance import describe_record, describe_settings
from celltally.results.result import Result

from .agreement import check_tissue
from .constants import Constants
from .model import SpotFit, fit_spots, learn_model
from .problem import SpotProblem, prepare

_FEW_COUNTS = 20  # in the model's genes; below this the prior makes a sixth of the answer or more


def deconvolve_spots(
    spots: Any,
    reference: Reference | PathLike,
    *,
    section: Column | None = None,
    spot_layer: str | None = None,
    orthologs: Table = None,
    genes: Iterable[str] | PathLike | None = None,
    exclude_genes: Iterable[str] | PathLike | None = None,
    drop_types: Types | None = None,
    merge_types: TypeGroups | None = None,
    auto_merge: bool = False,
    cell_sizes: Table = None,
    force: bool = False,
    threads: int | None = None,
) -> Result:
    """Estimate the share of each cell type in each spot of spatial transcriptomics.

    Args:
        spots: Raw counts: a Space Ranger folder, an AnnData or its file, or a Seurat or
            SpatialExperiment object. For several sections, a list of them or a mapping by name.
        reference: A Reference, or the file that one was saved to.
        section: The column that tells apart the sections in one object. By default it is looked
            for.
        spot_layer: Where the spots' counts are. By default they are looked for.
        orthologs: A table that pairs the spots' genes with those of the reference's species.
        genes: The only genes to use, as a list or as a file with one a line.
        exclude_genes: Genes to leave out, as a list or as a file with one a line.
        drop_types: Cell types to leave out of the reference.
        merge_types: Cell types to pool before the fit, listed under each new name.
        auto_merge: Pool types that have too few cells or cannot be told apart, as proposed.
        cell_sizes: Each type's relative RNA content in the spots, which is then used in full.
        force: Give fractions even if the reference seems to be of another tissue.
        threads: By default, the cores that the process is allowed.
    """
    settings = {name: value for name, value in locals().items() if name not in _NOT_SETTINGS}
    check_options(options_of(deconvolve_spots), settings)
    constants = Constants()
    with using_threads(threads), recording() as record:
        reference = as_reference(reference).revised(
            drop_types=drop_types,
            merge_types=merge_types,
            auto_merge=auto_merge,
            cell_sizes=cell_sizes,
        )
        reference.check_has_two_types()
        problem = prepare(spots, reference, **{key: settings[key] for key in options_of(prepare)})
        names = spot_names(problem.barcodes, problem.sections, len(problem.sources) > 1)
        model = learn_model(problem, constants)
        agreement = check_tissue(problem, model, force=force)
        deviation = model.platform.deviation
        note(
            f"fitted {len(model.genes):,} genes, whose levels differ typically "
            f"{np.exp(deviation):.1f}-fold between the spots and the reference",
            "spot_platform",
            **{"genes": len(model.genes), "deviation": deviation} | agreement,
        )
        fit = fit_spots(problem, model)
        samples = _spot_table(problem, fit, names)
    earlier = [Decision("note", line, "reference", {}) for line in reference.decisions]
    run = {
        "version": __version__,
        "command": "spots",
        "settings": describe_settings({"method": "spots"} | settings),
        "inputs": _describe_inputs(spots, problem),
        **describe_record(Record([*earlier, *record.entries])),
    }
    rna = pd.DataFrame(fit.shares, names, reference.cell_types)
    cells = None
    if reference.knows_sizes:
        cells = pd.DataFrame(cell_shares(fit.shares, reference, constants), names, rna.columns)
    sections, images = _sections(problem)
    return Result(rna, cells, samples, None, run, {"sections": sections}, images=images)


_NOT_SETTINGS = ("spots", "reference")


def cell_shares(rna_shares: Floats, reference: Reference, constants: Constants) -> Floats:
    """Sizes that the user gave count in full, and the reference's own in part."""
    given = reference.cell_sizes
    cells = rna_shares / (reference.sizes**constants.size_power if given is None else given.values)
    return cells / cells.sum(axis=1, keepdims=True)


def spot_names(barcodes: pd.Index, sections: Any, several_sources: bool) -> pd.Index:
    """The barcodes, or SECTION:BARCODE where sections may share them."""
    names = barcodes
    if several_sources or barcodes.has_duplicates:
        names = pd.Index(np.asarray(sections, object) + ":" + barcodes.to_numpy(object))
    if names.has_duplicates:
        raise InputError(
            f"several spots of one section are named {listing(barcodes[names.duplicated()], 3)}; "
            "rename them, or give the column of sections as `section`"
        )
    return names.rename("sample")


def _spot_table(problem: SpotProblem, fit: SpotFit, names: pd.Index) -> pd.DataFrame:
    faults = {
        "empty": fit.counts == 0,
        "not converged": ~fit.converged,
        "few counts": fit.counts < _FEW_COUNTS,
    }
    codes = np.select(list(faults.values()), range(len(faults)), len(faults))
    status = np.array([*faults, "ok"], object)[codes]

    def some(fault: str) -> str:
        chosen = names[status == fault]
        return f"{len(chosen):,} of {len(names):,} spots ({listing(chosen, 3)})"

    if "empty" in status:
        warn(f"no fractions for {some('empty')}: no counts in the fitted genes", "empty_samples")
    if "not converged" in status:
        warn(f"the fit of {some('not converged')} did not converge", "not_converged")
    if "few counts" in status:
        note(
            f"{some('few counts')} have under {_FEW_COUNTS} counts in the fitted genes, so their "
            "fractions lean on their surroundings",
            "few_counts",
        )
    x, y, _ = problem.coordinates.T
    columns = {"status": status, "section": np.asarray(problem.sections, object), "x": x, "y": y}
    return pd.DataFrame(columns | {"counts": problem.totals, "fitted_counts": fit.counts}, names)


def _sections(problem: SpotProblem) -> tuple[pd.DataFrame, dict[str, bytes]]:
    """A row for each section, and the tissue images by file name."""
    found = {name: image for source in problem.sources for name, image in source.images.items()}
    rows, images = [], {}
    for number, (name, spots) in enumerate(problem.sections.value_counts().items(), 1):
        row = {"section": name, "spots": spots, "image": None, "image_scale": np.nan}
        if image := found.get(name):
            row |= {"image": f"tissue_{number}.png", "image_scale": image.scale}
            images[row["image"]] = image.png
        rows.append(row)
    return pd.DataFrame(rows), images


def _describe_inputs(spots: Any, problem: SpotProblem) -> dict[str, Any]:
    return {
        "spots": {
            "source": source_name(list(spots.values()) if isinstance(spots, Mapping) else spots),
            "spots": len(problem.totals),
            "sections": len(problem.sections.categories),
        },
        "reference": describe_reference(problem.reference),
        "shared_genes": len(problem.genes),
    }
