"""From a bulk cohort and a reference to a result."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Unpack

import numpy as np
import pandas as pd

from celltally import __version__
from celltally._utils.arrays import Floats, PathLike
from celltally._utils.decisions import Decision, Record, recording, warn
from celltally._utils.errors import listing
from celltally._utils.options import (
    BulkUnit,
    Conditions,
    File,
    LabelColumn,
    Table,
    TypeGroups,
    Types,
    check_options,
    options_of,
    passes_on,
)
from celltally._utils.threads import using_threads
from celltally.reference.opening import LABEL_OPTIONS, reference_or_built
from celltally.reference.reference import Reference, source_name
from celltally.results.estimates import long_table
from celltally.results.provenance import describe_record, describe_settings
from celltally.results.result import Result

from .methods import DEFAULT_METHOD, METHOD_OPTIONS, Method, MethodOptions, load_method
from .methods.base import FEW_GENES, NOT_LINEAR, Fit
from .methods.tissue_check import with_verdicts
from .preparation import prepare
from .problem import Problem


@passes_on({f"With method {name}": options for name, options in METHOD_OPTIONS.items()})
def deconvolve(
    bulk: Any,
    reference: Any,
    *,
    method: Method = DEFAULT_METHOD,
    unit: BulkUnit | None = None,
    gene_lengths: File = None,
    transcript_map: File = None,
    orthologs: Table = None,
    undo_log: Annotated[Any, "BASE"] = None,
    genes: Iterable[str] | PathLike | None = None,
    exclude_genes: Iterable[str] | PathLike | None = None,
    cell_type: LabelColumn | None = None,
    sample: LabelColumn | None = None,
    cell_labels: Table = None,
    layer: str | Sequence[str] | None = None,
    where: Conditions | None = None,
    drop_types: Types | None = None,
    merge_types: TypeGroups | None = None,
    auto_merge: bool = False,
    cell_sizes: Table = None,
    verbatim: bool = False,
    threads: int | None = None,
    **options: Unpack[MethodOptions],
) -> Result:
    """Estimate the share of each cell type in each bulk sample.

    Args:
        bulk: A file, a list of files, a DataFrame of genes by samples, a Series or an AnnData.
        reference: A Reference, the file that one was saved to, or labelled cells.
        method: How to fit: celltally's own method, ReDeconv, MuSiC or plain least squares.
        unit: The bulk's unit. By default it is inferred from the data.
        gene_lengths: A table or GTF, in place of the file's own lengths and the bundled ones.
        transcript_map: A table or GTF that gives each transcript's gene.
        orthologs: A table that pairs the bulk's genes with those of the reference's species.
        undo_log: The bulk's values are log(1 + x) in this base: 2, e or 10.
        genes: The only genes to use, as a list or as a file with one a line.
        exclude_genes: Genes to leave out, as a list or as a file with one a line.
        cell_type: With cells as the reference, the column of cell type or cluster labels.
        sample: The cells' column of donors or libraries. Without it they are one sample.
        cell_labels: A table of labels by cell name, for cells that carry none.
        layer: Where the cells' counts are. By default they are looked for.
        where: Use only cells that meet conditions such as "tissue=lung" or "disease!=normal".
        drop_types: Cell types to leave out of the reference.
        merge_types: Cell types to pool before the fit, listed under each new name.
        auto_merge: Pool types that have too few cells or cannot be told apart, as proposed.
        cell_sizes: Each type's relative RNA content, in place of the reference's own.
        verbatim: Take the inputs as the original programs do: exact names, no length correction.
        threads: By default, the cores that the process is allowed.
    """
    settings = {name: value for name, value in locals().items() if name not in _NOT_SETTINGS}
    check_options(options_of(deconvolve), settings)
    return solve(bulk, reference, settings, options)[1]


def solve(bulk: Any, reference: Any, given: dict[str, Any], options: Any) -> tuple[Problem, Result]:
    """`deconvolve` with some of its settings, for what goes on to use the matched bulk."""
    own = options_of(deconvolve).items()
    of_methods = {name for names in METHOD_OPTIONS.values() for name in names}
    settings = {name: option.default for name, option in own if name not in of_methods} | given
    method, verbatim, threads = settings["method"], settings["verbatim"], settings["threads"]
    module, method_options = load_method(method, options)
    building = (*LABEL_OPTIONS, "where", "cell_sizes", "verbatim", "threads")
    reference = reference_or_built(reference, **{name: settings[name] for name in building})
    with using_threads(threads), recording() as record:
        reference = reference.revised(**{name: settings[name] for name in _REVISIONS})
        reference.check_has_two_types()
        passed = {name: settings[name] for name in options_of(prepare)}
        force = getattr(method_options, "force", False)
        problem = prepare(bulk, reference, force, method == "joint", **passed)
        settings["unit"] = problem.unit
        fit = module.fit(problem, method_options)
        if method != "joint" and not verbatim:
            fit = with_verdicts(problem, fit)
        samples = _sample_table(problem, fit)
    earlier = [Decision("note", line, "reference", {}) for line in reference.decisions]
    run = {
        "version": __version__,
        "settings": describe_settings(settings | vars(method_options)),
        "inputs": _describe_inputs(bulk, problem),
        **describe_record(Record([*earlier, *record.entries])),
    }
    return problem, _assemble(problem, fit, samples, run)


_REVISIONS = ("drop_types", "merge_types", "auto_merge", "cell_sizes")
_NOT_SETTINGS = ("bulk", "reference", "options")


def _sample_table(problem: Problem, fit: Fit) -> pd.DataFrame:
    first = {"status": "ok", "unexplained": np.nan}
    fitted = pd.DataFrame(first | fit.diagnostics, problem.samples)
    unanswered = ~(fit.amounts.sum(axis=1) > 0) & fitted["status"].isin(["ok", "not converged"])
    if unanswered.any():
        fitted.loc[unanswered, "status"] = FEW_GENES
        warn(
            f"no fractions for {listing(fitted.index[unanswered])}: too few informative genes",
            "few_genes",
        )
    if (stalled := fitted["status"] == "not converged").any():
        warn(f"the fit of {listing(fitted.index[stalled])} did not converge", "not_converged")
    # An empty sample's row must not turn flags and counts into objects or floats.
    blanks: dict[str, Any] = {"b": False, "i": 0}
    fill = {
        name: blanks[dtype.kind] for name, dtype in fitted.dtypes.items() if dtype.kind in blanks
    }
    fill["status"] = "empty"
    names = problem.bulk.samples.rename("sample")
    table = {
        name: column.reindex(names, fill_value=fill.get(name, np.nan))
        for name, column in fitted.items()
    }
    table["status"].iloc[list(problem.not_linear)] = NOT_LINEAR
    return pd.DataFrame(table).assign(missing_genes=problem.missing)


def _assemble(problem: Problem, fit: Fit, samples: pd.DataFrame, run: dict[str, Any]) -> Result:
    types = problem.reference.cell_types

    def for_all_samples(values: Floats) -> Floats:
        table = np.full((len(samples), len(types)), np.nan)
        table[problem.columns] = values
        return table

    def shares(amounts: Floats) -> pd.DataFrame:
        with np.errstate(invalid="ignore"):
            table = for_all_samples(amounts / amounts.sum(axis=1, keepdims=True))
        return pd.DataFrame(table, samples.index, types)

    def intervals(fractions: pd.DataFrame | None, bounds: Any) -> pd.DataFrame | None:
        if fractions is None or bounds is None:
            return None
        lower, upper = map(for_all_samples, bounds)
        return long_table(samples.index, types, fraction=fractions, lower=lower, upper=upper)

    rna, unexplained = shares(fit.amounts * fit.sizes), samples["unexplained"]
    cells = shares(fit.amounts) if problem.reference.knows_sizes else None
    total = None
    if unexplained.notna().any():
        parts = [rna.mul(1 - unexplained, axis=0), unexplained.where(rna.notna().all(axis=1))]
        total = pd.concat(parts, axis=1).rename_axis(columns=types.name)
    of_cells, of_rna = intervals(cells, fit.bounds), intervals(rna, fit.rna_bounds)
    return Result(rna, cells, samples, of_cells, run, fit.tables, of_rna, total)


def _describe_inputs(bulk: Any, problem: Problem) -> dict[str, Any]:
    return {
        "bulk": {
            "source": source_name(bulk),
            "samples": len(problem.bulk.samples),
            "genes": len(problem.bulk.genes),
        },
        "reference": describe_reference(problem.reference),
        "shared_genes": len(problem.genes),
    }


def describe_reference(reference: Reference) -> dict[str, Any]:
    """The reference as run.json records it."""
    return {
        "source": reference.name,
        "kind": reference.moments.kind,
        "unit": reference.unit,
        "samples": len(reference.samples),
        "genes": len(reference.genes),
        "clts": asdict(reference.settings) | {"baseline": reference.clts.baseline},
        "given_cell_sizes": reference.cell_sizes is not None,
        "cell_types": describe_settings(reference.summary().to_dict("index")),
    }
