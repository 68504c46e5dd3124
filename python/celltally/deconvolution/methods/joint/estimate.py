"""Each sample's amounts of RNA: fitted alone, and then with the bias of its group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from celltally._utils.arrays import Flags, Floats, Integers
from celltally._utils.decisions import note
from celltally._utils.errors import listing
from celltally._utils.progress import progress
from celltally._utils.threads import serial_blas
from celltally.deconvolution.problem import Problem
from celltally.results.result import Result

from .cohort import Bias, apply_bias, learn_bias
from .constants import CONSTANTS, Constants
from .excess import Excess, find_excess
from .groups import find_groups, nearest
from .model import Model, Samples, runs_of, sample_model, shares_of
from .panel import Panel, choose_panel
from .saved import load_biases
from .screening import Screened, even_residuals, screen_samples

_MOST_TRAINING_SAMPLES = 200  # this many settle a gene's bias, and bound the cost of learning it
ALONE = -1


@dataclass(frozen=True)
class Given:
    """The user's options, read and aligned with the problem."""

    cohort: bool = True
    earlier: Result | None = None  # whose biases are applied
    batches: pd.Series | None = None
    purity: Floats | float = np.nan
    foreign: Floats | None = None  # per shared gene
    force: bool = False
    constants: Constants = CONSTANTS


@dataclass(frozen=True)
class Estimate:
    panel: Panel
    model: Model  # of a sample on its own
    first: Screened
    biases: dict[str, Bias]
    groups: Integers  # per sample: its place in `biases`, or -1 if it was fitted alone
    amounts: Floats  # samples by the types and the unexplained RNA
    excess: Excess
    converged: Flags
    answered: Flags  # accepted, or fitted all the same because the user insists


def estimate(problem: Problem, given: Given) -> Estimate:
    panel = choose_panel(problem, given.constants)
    with serial_blas(panel.mean.size * len(problem.samples)):
        return _estimate_on(panel, problem, given)


def _estimate_on(panel: Panel, problem: Problem, given: Given) -> Estimate:
    foreign = panel.foreign if given.foreign is None else _comparable(panel, given.foreign)
    model = sample_model(panel, foreign)
    first = screen_samples(problem, panel, model, given.purity * np.ones(len(problem.samples)))

    biases: dict[str, Bias] = {}
    if given.earlier is not None:
        biases = load_biases(given.earlier, panel, problem.reference)
    elif given.cohort:
        training = _training_groups(panel, first, given.batches)
        biases = {name: learn_bias(panel, model, first, rows) for name, rows in training.items()}
    groups = _assign(panel, first, biases, given.batches)
    _note_groups(problem, given, biases, groups, first.accepted)

    amounts, converged = first.fits.amounts.copy(), first.fits.converged.copy()
    with progress("fitting with the cohort", (groups != ALONE).sum()) as advance:
        for code, bias in enumerate(biases.values()):
            for rows in runs_of(np.flatnonzero(groups == code), len(panel.rows)):
                amounts[rows], converged[rows] = apply_bias(model, bias, first, rows, advance)
    excess = find_excess(problem, panel, foreign, first, amounts)
    explained = amounts[:, :-1].sum(axis=1)
    answered = explained > 0
    rna = amounts[answered, :-1] * excess.rna_per_amount[answered]
    amounts[answered, :-1] = shares_of(rna) * explained[answered, None]
    answered &= given.force | first.accepted
    return Estimate(panel, model, first, biases, groups, amounts, excess, converged, answered)


def _comparable(panel: Panel, of_shared: Floats) -> Floats:
    """The user's profile without its trend in the even genes, and with the known types' total."""
    profile, rows = np.full(len(panel.is_shared), np.nan), panel.rows[panel.even]
    profile[panel.is_shared] = of_shared
    mean = panel.mean[panel.even].mean(axis=1, keepdims=True)
    model = Model(panel.constants, mean, panel.trends[rows], np.ones(len(rows)))
    slopes = model.fit(Samples(profile[None, rows], np.zeros(1), np.full(1, np.nan))).effects[0]
    level = profile * np.exp(panel.trends @ -slopes)
    is_given = ~np.isnan(level)
    scale = panel.profiles.mean[is_given].sum(axis=0).mean() / level[is_given].sum()
    return np.where(is_given, scale * level + panel.profiles.mean.min(), panel.foreign)


def _training_groups(
    panel: Panel, first: Screened, batches: pd.Series | None
) -> dict[str, Integers]:
    """The samples to learn from, in groups of two or more that share a bias."""
    rows = np.flatnonzero(first.accepted)
    if batches is None:
        rows = _fair_subset(first, rows)
        unexplained = shares_of(first.fits.amounts[rows])[:, -1]
        found = find_groups(even_residuals(panel, first, rows), unexplained, panel.constants)
        groups = {str(number): rows[members] for number, members in enumerate(found, 1)}
    else:
        members = pd.Series(rows).groupby(batches.to_numpy()[rows]).indices
        groups = {str(name): _fair_subset(first, rows[some]) for name, some in members.items()}
    return {name: rows for name, rows in groups.items() if len(rows) > 1}


def _fair_subset(first: Screened, rows: Integers) -> Integers:
    """Spread evenly by residual error, so that the samples' order and names do not matter."""
    count = min(len(rows), _MOST_TRAINING_SAMPLES)
    ranks = (np.arange(count) + 0.5) * len(rows) / max(count, 1)
    return rows[np.argsort(first.fits.misfit[rows], kind="stable")[ranks.astype(int)]]


def _assign(
    panel: Panel, first: Screened, biases: dict[str, Bias], batches: pd.Series | None
) -> Integers:
    """Each sample's batch, or else the nearest group that it could belong to."""
    groups = np.full(len(first.accepted), ALONE)
    if batches is not None:
        groups = pd.Index(list(biases), dtype=object).get_indexer(batches.astype(str))
    elif biases:
        centres = [bias.centre for bias in biases.values()]
        for rows in runs_of(np.flatnonzero(first.accepted), len(panel.rows)):
            groups[rows] = nearest(even_residuals(panel, first, rows), centres)
    return np.where(first.accepted, groups, ALONE)


def _note_groups(
    problem: Problem, given: Given, biases: dict[str, Bias], groups: Integers, accepted: Flags
) -> None:
    if not biases:
        return
    if given.earlier is not None:
        note("applied each gene's bias as learned in `cohort_from`", "saved_cohort_bias")
    else:
        note(
            "learned each gene's bias from the cohort, so a sample's result depends on the others",
            "cohort_bias",
        )
        if len(biases) > 1 and given.batches is None:
            sizes = np.bincount(groups[groups != ALONE], minlength=len(biases)).tolist()
            note(
                f"the samples fall into {len(biases)} groups that differ in many genes, as from "
                "different laboratories, and each got its own bias; see the column `bias_group`",
                "bias_groups",
                sizes=sizes,
            )
    if len(alone := problem.samples[accepted & (groups == ALONE)]):
        note(f"fitted {listing(alone)} alone: no group of samples shares the bias", "fitted_alone")
