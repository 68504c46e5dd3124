"""How well a reference reads mixtures of cells that it has not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note, recording, warn
from celltally._utils.errors import InputError, check_choice, listing
from celltally._utils.options import (
    CltsModel,
    Conditions,
    LabelColumn,
    Sample,
    Table,
    TypeGroups,
    Types,
    as_names,
)
from celltally._utils.progress import progress
from celltally._utils.threads import using_threads
from celltally.data.bulk import Bulk
from celltally.deconvolution.methods import DEFAULT_METHOD, METHODS, Method
from celltally.deconvolution.pipeline import deconvolve
from celltally.reference.clts import CltsSettings
from celltally.reference.counting.pool import Pool
from celltally.reference.reference import Reference
from celltally.reference.sources import open_single_cells
from celltally.results.estimates import tidy
from celltally.results.saved import Outcome

from .folds import Fold, has_one_donor, in_halves, plan_folds
from .mixing import Mixtures, check_room, random_shares, whole_number
from .scoring import as_points, errors_by_type, in_points, overall_errors
from .verdict import graded, sentences

_FEWEST_PER_DONOR = 3
# From one donor's mixtures the cohort step would learn that donor, as no real cohort lets it.
_OWN_OPTIONS: dict[str, dict[str, Any]] = {"joint": {"cohort": False}}


@dataclass(frozen=True, repr=False)
class Validation(Outcome):
    """Shares and errors run from 0 to 1."""

    command: ClassVar[str] = "validate"

    pairs: pd.DataFrame  # method, donor, sample, cell_type, truth, estimate
    types: pd.DataFrame  # method, the columns of Score.types, explained, confused_with, verdict
    overall: pd.DataFrame  # method, samples, rmse, mad, r
    confusion: pd.DataFrame  # method, cell_type, read_as, share: how a pure sample is read
    verdict: str  # a few plain sentences on the first method

    def _view(self) -> tuple[Any, ...]:
        tables = map(as_points, (self.overall, self._first_method()))
        return "Errors on donors left out, in percentage points", *tables, self.verdict

    def __repr__(self) -> str:
        return f"{in_points(self.overall)}\n\n{in_points(self._first_method())}\n\n{self.verdict}"

    def _first_method(self) -> pd.DataFrame:
        first = self.types[self.types["method"] == self.overall["method"].iloc[0]]
        return first[["method", "cell_type", "rmse", "bias", "r", "confused_with", "verdict"]]


def validate(
    cells: Any,
    *,
    cell_type: LabelColumn | None = None,
    sample: LabelColumn | None = None,
    cell_labels: Table = None,
    layer: str | Sequence[str] | None = None,
    where: Conditions | None = None,
    methods: Iterable[Method] | None = None,
    n_mixtures: int = 80,
    n_cells: int = 500,
    max_donors: int = 12,
    cell_sizes: Table = None,
    drop_types: Types | None = None,
    merge_types: TypeGroups | None = None,
    same_scale: bool = False,
    model: CltsModel = "proportional",
    baseline: Sample | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Validation:
    """Leave each donor out in turn, and deconvolve random mixtures of its cells with the rest.

    The cells of a single donor are split in halves instead. The cells are read twice, in blocks.

    Args:
        cells: An AnnData, a file or folder, or a list of them (shards or studies).
        cell_type: The column of cell type or cluster labels.
        sample: The column of donors. Without it the cells are one sample.
        cell_labels: A table of labels by cell name, for cells that carry none.
        layer: Where the counts are. By default they are looked for.
        where: Use only cells that meet conditions such as "tissue=lung" or "disease!=normal".
        methods: The methods to try; the verdict is on the first. By default all that can run.
        n_mixtures: Mixtures in all, shared among the donors, with at least three each.
        n_cells: Cells in a mixture, drawn with replacement.
        max_donors: Hold out at most this many donors, chosen to cover the types.
        cell_sizes: Each type's relative RNA content, which the mixed cells are then given too.
        drop_types: Cell types to leave out of the reference and the mixtures.
        merge_types: Cell types to pool, listed under each new name.
        same_scale: Declare that the samples were sequenced to one depth.
        model: The CLTS model, "proportional" or "affine".
        baseline: The sample whose scale the others take. By default the best connected.
        seed: The same seed gives the same mixtures.
        threads: By default, the cores that the process is allowed.
    """
    settings = dict(locals())
    for method in (named := as_names(methods)):
        check_choice("methods", method, METHODS)
    sizes = whole_number("n_mixtures", n_mixtures), whole_number("n_cells", n_cells)
    max_donors = whole_number("max_donors", max_donors)
    random = np.random.default_rng(whole_number("seed", seed, 0))
    labels = {"cell_type": cell_type, "sample": sample, "cell_labels": cell_labels, "layer": layer}
    with using_threads(threads), recording() as record:
        opened = open_single_cells(cells, all_genes=True, where=where, **labels)
        if split := has_one_donor(opened):
            note("one sample: each half of its cells is tested on the other, which is optimistic")
            opened, baseline, same_scale = in_halves(opened, random), None, True
        pool = Pool.count(opened)
        # Mixtures and reference are the same kind of counts, so their unit plays no part.
        clts = CltsSettings(model, baseline, same_scale)
        reference = Reference(pool.moments, unit="umi", cell_sizes=cell_sizes, settings=clts)
        reference = reference.revised(drop_types=drop_types, merge_types=merge_types)
        reference.check_has_two_types()
        pool = pool.regrouped(reference.moments, as_names(drop_types), merge_types or {})

        folds = plan_folds(pool.cell_counts, max_donors, random)
        trials = _mix(pool, reference, folds, *sizes, random)
        tried = named or list(dict.fromkeys([DEFAULT_METHOD, *METHODS]))
        estimates = _deconvolve_folds(reference, folds, trials, tried, insist=bool(named))
        scored = [_tables(method, found, trials) for method, found in estimates.items()]
    pairs, types, overall, confusion = (
        pd.concat(parts, ignore_index=True) for parts in zip(*scored, strict=True)
    )
    run, verdict = Validation.describe(settings, record), sentences(types, overall, split=split)
    return Validation(run, pairs, types, overall, confusion, verdict)


@dataclass(frozen=True)
class _Trials:
    """The held-out donors' random mixtures, followed by a pure sample of each of their types."""

    donors: pd.Series  # by sample name
    cells: pd.DataFrame  # samples by types
    expression: Floats  # samples by genes
    n_random: int


def _mix(
    pool: Pool,
    reference: Reference,
    folds: list[Fold],
    n_mixtures: int,
    n_cells: int,
    random: np.random.Generator,
) -> _Trials:
    mixable = pd.concat([fold.mixable for fold in folds])
    n_random = max(n_mixtures, _FEWEST_PER_DONOR * len(mixable))
    check_room(pool, n_random + int(mixable.to_numpy().sum()), n_cells)
    allowed = mixable.iloc[np.sort(np.arange(n_random) % len(mixable))]
    shares = random_shares(random, allowed.to_numpy())
    drawn = Mixtures.drawn(pool, allowed.index, shares, n_cells, random)

    moments = pool.moments
    is_mixable = mixable.reindex(moments.samples, fill_value=False).to_numpy()
    groups = np.flatnonzero(is_mixable[moments.sample_codes, moments.type_codes])
    scale = None if reference.cell_sizes is None else reference.clts.scale
    donors = pd.Series([*allowed.index, *moments.groups["sample"].iloc[groups]])
    names = pd.Index(donors + " mix " + (donors.groupby(donors).cumcount() + 1).astype(str))
    pure_cells = np.eye(len(moments.cell_types))[moments.type_codes[groups]]
    cells = np.vstack([drawn.by_type(), pure_cells * moments.cells[groups, None]])
    expression = np.vstack([drawn.expression(scale), moments.sums[groups]])
    if moments.measured is not None:  # a mixture lacks the genes that its donor's study does
        measured = pd.DataFrame(moments.measured).groupby(moments.groups["sample"]).all()
        expression[~measured.loc[donors].to_numpy()] = np.nan
    return _Trials(
        donors.set_axis(names), pd.DataFrame(cells, names, moments.cell_types), expression, n_random
    )


def _deconvolve_folds(
    reference: Reference, folds: list[Fold], trials: _Trials, methods: list[str], *, insist: bool
) -> dict[str, pd.DataFrame]:
    """Each method's fractions. If it can run on no fold, it is left out unless we `insist`."""
    found: dict[str, list[pd.DataFrame]] = {method: [] for method in methods}
    faults: dict[str, str] = {}
    with progress("validating", len(folds)) as advance:
        for fold in folds:
            for method, outcome in _try_methods(reference, fold, trials, methods):
                if isinstance(outcome, InputError):
                    # The way out that follows the cause is meant for `deconvolve`.
                    cause = str(outcome).partition("; ")[0]
                    fault = f"{method} cannot run with {listing(fold.donors)} held out: {cause}"
                    faults.setdefault(method, fault)
                else:
                    found[method].append(outcome)
            advance(1)
    for method, fault in faults.items():
        if not found[method] and (insist or not any(found.values())):
            raise InputError(f"{fault}; try other `methods`")
        (warn if found[method] else note)(fault)
    return {method: pd.concat(parts) for method, parts in found.items() if parts}


def _try_methods(
    reference: Reference, fold: Fold, trials: _Trials, methods: list[str]
) -> list[tuple[str, pd.DataFrame | InputError]]:
    moments, own = reference.moments, trials.donors.isin(fold.donors).to_numpy()
    bulk = Bulk("the mixtures", trials.expression[own].T, moments.genes, trials.donors.index[own])
    kept = moments.take(~moments.groups["sample"].isin(fold.donors).to_numpy())
    outcomes: list[tuple[str, pd.DataFrame | InputError]] = []
    rest = None
    for method in methods:
        try:
            with recording(silent=True):
                rest = rest or reference.with_moments(kept)
                options = _OWN_OPTIONS.get(method, {})
                result = deconvolve(
                    bulk, rest, method=cast(Method, method), unit="umi", verbatim=True, **options
                )
            outcomes.append((method, result.fractions))
        except InputError as fault:
            outcomes.append((method, fault))
    return outcomes


def _tables(method: str, found: pd.DataFrame, trials: _Trials) -> list[pd.DataFrame]:
    """One method's part of each table of a Validation."""
    all_types, random, pure = (
        trials.cells.columns,
        slice(trials.n_random),
        slice(trials.n_random, None),
    )
    estimate = found.reindex(index=trials.cells.index, columns=all_types)
    truth = trials.cells.div(trials.cells.sum(axis=1), axis=0)
    pairs = tidy(truth=truth[random], estimate=estimate[random]).dropna()
    pairs.insert(0, "donor", pairs["sample"].map(trials.donors))
    ran = truth.index[random].intersection(found.index)
    if refused := len(ran) - pairs["sample"].nunique():
        if pairs.empty:
            raise InputError(f"{method} refused every mixture; the donors' cells do not agree")
        warn(f"{method} gave no fractions for {refused:,} of {len(ran):,} mixtures")

    # A donor's pure sample counts by its cells, since a small one is mostly noise.
    weights = trials.cells[pure].mul(estimate[pure].notna().any(axis=1), axis=0)
    read_as = (weights.T @ estimate[pure].fillna(0)).div(weights.sum(), axis=0).dropna()
    confusion = tidy(share=read_as).set_axis(["cell_type", "read_as", "share"], axis=1)

    scores = errors_by_type(pairs, all_types)
    tables = [pairs, graded(scores, pairs, confusion), overall_errors(pairs, scores), confusion]
    return [table.assign(method=method)[["method", *table.columns]] for table in tables]
