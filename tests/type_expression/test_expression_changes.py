"""The test finds known changes, and nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from expression_cases import calls, cohort, planted, reference, study

import celltally as ct

# With about 100 calls at a rate of 0.05, chance gives more than a tenth wrong once in 100 runs.
MOST_WRONG, LEAST_POWER = 0.1, 0.65


def assert_finds(table, change):
    called = calls(table, change)
    assert 1 - called["right"].mean() <= MOST_WRONG
    assert called["right"].sum() >= LEAST_POWER * np.count_nonzero(change)
    right = called[called["right"]]
    assert np.median(right["log2_fold_change"] / right["truth"]) == pytest.approx(1, abs=0.15)
    assert right["truth"].between(right["lower"], right["upper"]).mean() >= 0.85


def count_calls(found):
    return (found.differential["p_adjusted"] < 0.05).sum() + len(found.unassigned)


def test_changes_are_found_in_their_type_beside_a_change_of_composition():
    change = planted()
    found = cohort(change=change, more_macrophages=1.5).run()
    assert_finds(found.differential, change)
    assert set(found.differential["level"]) == {"treated"}


def test_a_change_of_composition_is_no_change_of_expression_even_with_poor_fractions():
    made = cohort(more_macrophages=3)
    result = ct.deconvolve(made.bulk, reference(), unit="umi")
    poor = made.rna**0.7 * np.random.default_rng(0).lognormal(0, 0.15, made.rna.shape)
    poor["Macrophage"] /= 2
    poor = poor.div(poor.sum(axis=1), axis=0)
    assert count_calls(made.run(result=result)) <= 2
    result = replace(result, rna_fractions=poor, total_rna_fractions=None)
    assert count_calls(made.run(result=result)) <= 2


def test_a_number_gives_the_change_for_one_unit():
    dose, change = np.random.default_rng(1).uniform(20, 60, 60), planted(1) / 25
    made = cohort(change=change, dose=dose - 40)
    found = made.run(sheet=made.sheet.assign(dose=dose), trait="dose")
    assert_finds(found.differential, change)
    assert "level" not in found.differential


def test_each_group_is_compared_with_the_control():
    groups, change = np.resize(["a", "b", "c"], 90), planted(2)
    made = cohort(90, change, dose=groups == "a")
    table = made.run(sheet=made.sheet.assign(group=groups), control="b").differential
    assert_finds(table[table["level"] == "a"], change)
    assert len(calls(table[table["level"] == "c"], change)) <= 2


def test_a_batch_that_leans_to_one_group_is_adjusted_for():
    made, random = cohort(), np.random.default_rng(3)
    late = random.random(60) < np.where(made.sheet["group"] == "treated", 0.85, 0.15)
    shift = random.normal(0, 0.7, len(made.bulk)) * (random.random(len(made.bulk)) < 0.2)
    made.bulk = (made.bulk * np.exp(np.outer(shift, late))).round()
    made.sheet["run"] = late + 1
    assert count_calls(made.run()) > 20
    assert count_calls(made.run(batch="run")) <= 2


def test_a_change_that_fits_several_types_alike_gets_no_type():
    change, means = planted(), study().expression.T
    # Fibroblasts and macrophages supply these genes alike, and keep one ratio in all samples.
    apart = np.log(means["Fibroblast"] / means["Macrophage"]).abs()
    alike = apart[(change == 0).all(axis=1) & (means["Macrophage"] > 1)].nsmallest(20).index
    change.loc[alike[::2], "Fibroblast"] = change.loc[alike[1::2], "Macrophage"] = 1.5
    found = cohort(30, change, tied=True).run()
    called = calls(found.differential, change).index.get_level_values("gene")
    assert alike.isin(found.unassigned["gene"]).sum() > alike.isin(called).sum()
    assert not found.unassigned["gene"].isin(called).any()


def test_a_tumours_genes_are_not_given_to_the_other_cells():
    change, random = planted(), np.random.default_rng(4)
    made = cohort(change=change)
    treated = (made.sheet["group"] == "treated").to_numpy()
    purity = 1 / (1 + np.exp(random.normal(0.4 - 0.8 * treated, 0.6)))
    shares = made.bulk / made.bulk.sum()
    profile = shares.mean(axis=1) * random.lognormal(0, 1, len(shares))
    own = [f"KRT{number}" for number in range(20)]
    profile = pd.concat([profile, pd.Series(profile.mean(), own)])
    tumour = np.outer(profile / profile.sum(), purity) * random.lognormal(
        0, 0.15, (len(profile), 60)
    )
    tumour[-5:] *= 3.0**treated
    mixed = shares.reindex(profile.index, fill_value=0) * (1 - purity) + tumour
    bulk = pd.DataFrame(random.poisson(4e6 * mixed), mixed.index, mixed.columns)
    total = made.rna.mul(1 - purity, axis=0).assign(unexplained=purity)
    result = ct.deconvolve(made.bulk, reference(), unit="umi")
    found = made.run(bulk=bulk, result=replace(result, total_rna_fractions=total))

    called = calls(found.differential, change)
    assert len(called) >= 30
    assert 1 - called["right"].mean() <= MOST_WRONG
    assert not called.index.get_level_values("gene").isin(own).any()
    supplied = found.means.set_index(["cell_type", "gene"])["rna_share"]["unexplained"]
    assert supplied[own].min() > 0.8
    assert (found.unassigned.set_index("gene")["unexplained_probability"][own[-5:]] > 0.9).all()


def test_means_and_values_follow_the_truth_and_say_what_cannot_be_known():
    made = cohort(100)
    found = made.run(sheet=None, trait=None)
    assert found.differential is None
    assert found.unassigned is None
    truth = pd.DataFrame({name: table.mean() for name, table in made.values.items()})
    truth = truth.loc[found.means["gene"].unique()].pipe(lambda x: 1e6 * x / x.sum()).stack()
    means = found.means.set_index(["gene", "cell_type"]).loc[truth.index]
    assert truth.between(means["lower"], means["upper"]).mean() >= 0.85
    supplied = truth.mul(made.rna.mean(), level=1)
    supplied /= supplied.groupby(level=0).transform("sum")
    assert means["data_share"][supplied > 0.8].median() > 0.9
    assert means["data_share"][supplied < 0.005].median() < 0.1
    assert means["unknowable"][supplied < 0.002].mean() > 0.8
    assert not means["unknowable"][supplied > 0.2].any()

    values, own = found.values["Epithelial"], made.values["Epithelial"]
    as_bulk = (made.bulk / made.bulk.sum()).T.corrwith(own).mean()
    assert values.corrwith(own).mean() > as_bulk
