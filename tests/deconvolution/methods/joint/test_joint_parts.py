"""Each part of the joint model, on simulated data that defeats the fit without it."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import celltally as ct
from celltally._utils.decisions import recording
from celltally.deconvolution.methods.joint.constants import CONSTANTS
from celltally.deconvolution.methods.joint.estimate import Given, estimate
from celltally.deconvolution.methods.joint.excess import Excess
from celltally.deconvolution.methods.joint.model import shares_of
from celltally.deconvolution.preparation import prepare
from celltally.genes.catalog import bundled_numbers, load_catalog

JOINT = "celltally.deconvolution.methods.joint"
N_TYPES, N_GENES = 4, 1200
GENES = pd.Index([f"G{number}" for number in range(N_GENES)])
MARKS = np.arange(N_GENES) // 60  # the first four blocks mark the types; the rest are even


class World:
    """Profiles, and 20 samples' shares of RNA. A test bends the bulk or the reference."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.level = self.random.lognormal(0, 0.5, (N_GENES, 1))
        own = MARKS[:, None] == np.arange(N_TYPES)
        self.profiles = self.level * np.where(own, 3, np.where(MARKS[:, None] < N_TYPES, 0.01, 1))
        self.profiles *= self.random.lognormal(0, 0.05, self.profiles.shape)
        self.shares = self.random.dirichlet(np.full(N_TYPES, 2), 20)
        self.lengths = None

    def mixed(self, profiles=None, noise=0.1):
        profiles = shares_of((self.profiles if profiles is None else profiles).T)
        values = self.shares @ profiles[: self.shares.shape[1]]
        return values * self.random.lognormal(0, noise, values.shape)

    def reference(self, cells=(100,) * N_TYPES, depth=20_000):
        types = np.repeat(np.arange(N_TYPES), cells)
        counts = self.random.poisson(depth * shares_of(self.profiles.T)[types])
        labels = pd.DataFrame({"cell_type": types.astype(str)}).rename(str)
        return ct.Reference.from_cells(
            AnnData(counts, labels, pd.DataFrame(index=GENES)), cell_type="cell_type", unit="umi"
        )

    def error(self, bulk, reference, cohort=False, purity=np.nan, **constants):
        """In points, over the shares of all RNA."""
        with recording(silent=True):
            problem = prepare(pd.DataFrame(1e6 * bulk.T, GENES), reference, verbatim=True)
            problem = replace(problem, lengths=self.lengths)
            found = estimate(
                problem, Given(cohort, purity=purity, constants=replace(CONSTANTS, **constants))
            )
        truth = np.pad(self.shares, ((0, 0), (0, N_TYPES + 1 - self.shares.shape[1])))
        return 100 * np.sqrt(np.mean((shares_of(found.amounts) - truth) ** 2))

    def assert_needed(self, bulk, reference=None, cohort=False, given=None, **without):
        """The part must cut the error by a quarter or more."""
        reference, given = reference or self.reference(), given or {}
        assert self.error(bulk, reference, cohort, **given) < (
            3 / 4 * self.error(bulk, reference, cohort, **(given | without))
        )


@pytest.fixture
def world():
    return World()


def test_heavy_tails_forgive_markers_that_are_switched_off(world):
    bulk = world.mixed()
    bulk[:, :12] *= 0.02
    world.assert_needed(bulk, degrees_of_freedom=1e3)


def test_clean_markers_outweigh_weak_ones(world):
    world.profiles[:40, 1:] = 0.4 * world.profiles[:40, :1]
    bulk = world.mixed()
    bulk[:, :40] *= 0.6
    world.assert_needed(bulk, contrast_power=0)


def test_abundant_markers_outweigh_faint_ones(world):
    world.profiles[:40] *= 0.01
    bulk = world.mixed()
    bulk[:, :40] *= 0.5
    world.assert_needed(bulk, world.reference(depth=200_000), ample_level=0)


def test_a_long_list_of_markers_counts_little_more_than_its_best(world):
    weaker = slice(300, 700)
    world.profiles[weaker, 1:] *= 0.15
    bulk = world.mixed()
    bulk[:, weaker] *= 1.8
    world.assert_needed(bulk, markers_per_type=10_000)


def test_chance_counts_in_a_thin_type_are_not_its_markers(world):
    world.profiles[240:900] *= 0.15
    world.profiles[10:60] = world.level[10:60]
    reference = world.reference((3, 300, 300, 300), depth=600)
    world.assert_needed(world.mixed(), reference, given={"sampling_penalty": 0}, shrinkage=0)
    world.assert_needed(world.mixed(), reference, given={"shrinkage": 0}, sampling_penalty=0)


def test_each_sample_has_its_own_trend_in_length(world):
    lengths = world.random.lognormal(7.5, 0.7, N_GENES) * np.where(MARKS == 0, 3, 1)
    bulk = world.mixed() * (lengths / 2000) ** world.random.uniform(-1, 1, (20, 1))
    reference = world.reference()
    blind = world.error(bulk, reference)
    world.lengths = lengths
    assert world.error(bulk, reference) < 1 < blind / 3


@pytest.mark.parametrize(("slope", "curvature"), [(-0.5, 0), (0, -0.6)])
def test_each_sample_has_its_own_trend_in_gc_content(world, slope, curvature):
    """Real genes, of which the richest in G and C are made the markers of one type."""
    table = pd.DataFrame(index=load_catalog("human").column("symbol")[:N_GENES].to_pylist())
    gc = pd.Series(np.log(bundled_numbers(table, ["gc"])[:, 0]), table.index)
    richest = gc.nlargest(200).index[::3][:60]
    gc = pd.concat([gc[richest], gc.drop(richest)])
    x = ((gc - gc.median()) / 0.2).fillna(0).to_numpy()
    shifts = world.random.uniform(0.5, 1.5, (20, 1)) * (slope * x + curvature * x**2 / 2)
    bulk = pd.DataFrame(1e6 * (world.mixed() * np.exp(shifts)).T, gc.index)
    profiles = pd.DataFrame(1e6 * shares_of(world.profiles.T).T, gc.index, list("abcd"))
    errors = []
    for names in (gc.index, GENES):
        reference = ct.Reference.from_profiles(profiles.set_axis(names), unit="umi")
        result = ct.deconvolve(bulk.set_axis(names), reference, unit="umi", cohort=False)
        errors.append(100 * np.sqrt(np.mean((result.rna_fractions.to_numpy() - world.shares) ** 2)))
    assert errors[0] < 1 < errors[1] / 3


def with_foreign_type(world, foreign, n_samples):
    foreign[-40:] *= 4
    world.shares = world.random.dirichlet([2, 2, 2, 2, 3], n_samples)
    return world.mixed(np.column_stack([world.profiles, foreign]))


def test_foreign_rna_is_a_term_of_the_model(world):
    bulk = with_foreign_type(world, world.profiles.min(axis=1), 20)
    world.assert_needed(bulk, purity=0)


def test_scatter_alone_is_not_taken_for_foreign_rna(world):
    world.profiles[15:60], world.profiles[75:120] = world.level[15:60], world.level[75:120]
    bulk = world.mixed(noise=0.3)
    bulk[:, MARKS < N_TYPES] *= 0.9
    world.assert_needed(bulk, explained_prior=0)


def test_the_cohort_learns_the_profile_of_a_missing_relative(world):
    relative = world.profiles.min(axis=1)
    relative[40:60], relative[100:120] = world.profiles[40:60, 0], world.profiles[100:120, 1]
    world.assert_needed(with_foreign_type(world, relative, 80), cohort=True, foreign_sd=1e-4)


def test_the_cohort_learns_which_genes_are_noisy(world):
    bulk = world.mixed(noise=0.05)
    noisy = np.arange(N_GENES) % 3 > 0
    bulk[:, noisy] *= world.random.lognormal(0, 0.4, (20, noisy.sum()))
    world.assert_needed(bulk, cohort=True, prior_samples=1e6)


def test_the_cohort_step_does_not_scatter_the_levels(world):
    """Samples that are much alike tell little of the levels, so their noise must not move them."""
    reference, errors = world.reference(), []
    for _ in range(6):
        world.shares = world.random.dirichlet(np.full(N_TYPES, 12), 12)
        bulk = world.mixed(noise=0.15) * world.random.lognormal(0, 0.35, N_GENES)
        errors.append([world.error(bulk, reference, cohort) for cohort in (False, True)])
    alone, together = np.mean(errors, axis=0)
    assert together < 1.1 * alone


def test_momentum_lets_shared_genes_correct_a_types_level(world):
    world.profiles[:30, 1] = world.profiles[60:90, 0] = 3 * world.level[:30, 0]
    world.shares = world.random.dirichlet(np.full(N_TYPES, 15), 20)
    bias = world.random.lognormal(0, 0.6, N_GENES)
    bias[90:120] *= 2  # the second type's own markers
    bulk = world.mixed(noise=0.03) * bias
    world.assert_needed(bulk, cohort=True, given={"factor_sd": 1e-6}, momentum=0)


def test_a_large_cohort_does_not_trust_errors_of_the_profiles(world):
    world.profiles[:30, 1] = world.profiles[60:90, 0] = 3 * world.level[:30, 0]
    world.shares = world.random.dirichlet(np.full(N_TYPES, 3), 400)
    true = world.profiles.copy()
    true[np.r_[:30, 60:90], :2] *= [1 / 1.3, 1.3]
    bulk = world.mixed(true, noise=0.15) * world.random.lognormal(0, 0.1, N_GENES)
    world.assert_needed(bulk, cohort=True, noise_correlation=0)


def test_a_types_many_markers_do_not_outvote_its_relatives_few(world):
    world.profiles[10:60] = world.level[10:60]
    world.profiles[300:600, 2:] *= 0.01
    world.profiles[300:600, 0] *= 0.5
    bulk = world.mixed()
    bulk[:, 300:600] *= 2
    world.assert_needed(bulk, type_weight=1e3)


def test_even_genes_undo_an_error_that_a_types_markers_share(world):
    bulk = world.mixed() * world.random.lognormal(0, 0.6, N_GENES)
    bulk[:, MARKS == 0] *= 2
    world.assert_needed(bulk, cohort=True, factor_sd=1e-6)


def test_two_laboratories_are_found(world):
    bulk = world.mixed() * world.random.lognormal(0, 0.6, (2, N_GENES)).repeat(10, axis=0)
    table, reference = pd.DataFrame(bulk.T, GENES).add_prefix("S"), world.reference()
    together = ct.deconvolve(table, reference, unit="umi")
    apart = [ct.deconvolve(table.iloc[:, i : i + 10], reference, unit="umi") for i in (0, 10)]
    assert together.samples["bias_group"].value_counts().tolist() == [10, 10]
    np.testing.assert_allclose(
        together.fractions, pd.concat([result.fractions for result in apart]), atol=1e-6
    )


def test_sorted_profiles_are_converted_to_the_bulks_rna(world):
    table = pd.DataFrame(1e6 * shares_of(world.profiles.T).T, GENES, list("abcd"))
    captured = world.profiles.copy()
    captured[:8, 0] *= 4  # a few genes hold much of a type's RNA in the bulk, and not when sorted
    captured[:8] *= 12
    table.iloc[:8] *= 12
    reference = ct.Reference.from_profiles(table, unit="umi")
    bulk = world.mixed(captured)
    converted = world.error(bulk, reference)
    with patch(f"{JOINT}.estimate.find_excess", lambda *_: Excess(None, None, np.ones((20, 1)))):
        assert converted < 3 / 4 * world.error(bulk, reference)
