"""The cohorts of known composition, read once so that the joint method can be scored many times.

They are the cases of the public folder, and the other pairings of the same data in
other_cases.json, whose groups of labels are model-labelled. Three of those have no error: they are
scored by one type's `share_of` the cells, by a false difference with `treated` samples, or by the
statuses of the first few `samples`.
"""

import json
import runpy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from inputs import LABELS, SHARED

import celltally as ct
from celltally._utils.decisions import recording
from celltally.deconvolution.methods import joint
from celltally.deconvolution.methods.base import POOR_FIT, Fit
from celltally.deconvolution.methods.joint.constants import Constants
from celltally.deconvolution.preparation import prepare
from celltally.deconvolution.problem import Problem
from celltally.results.estimates import long_table

DATA = SHARED / "data"
ACCURACY = runpy.run_path(str(SHARED / "accuracy" / "score.py"))
UNEXPLAINED = runpy.run_path(str(SHARED / "unexplained" / "score.py"))
# Bulk cohorts, and cells that are summed into bulk, that come from one study.
_STUDIES = {"holik": "holik", "cells9": "tian", "rnamix": "tian", "kang": "kang", "baron": "baron"}
_TREATED = "treated "
_MOST_DRIFTING = 0.8  # the scorer counts the drift of samples with no more foreign RNA than this


@dataclass(frozen=True)
class Case:
    about: dict[str, Any]
    problem: Problem
    truth: Any  # samples by types, or each sample's unexplained share
    clean: Problem | None = None  # the same samples, with nothing foreign and no type left out

    @property
    def study(self) -> str:
        """The study that the bulk is from."""
        path = Path(self.about.get("bulk") or self.about["cells"])
        name = path.parent.name if "bulk" in self.about else path.stem
        return next((study for part, study in _STUDIES.items() if part in name), name)

    def scores(self, constants: Constants) -> dict[str, Any]:
        row = {key: self.about[key] for key in ("suite", "name")} | {"study": self.study}
        try:
            fit = _fit(self.problem, constants)
        except ct.InputError:  # these constants leave a type without markers
            return row | {"error": np.inf}
        status = fit.diagnostics["status"]
        row["refused"] = np.mean(status == POOR_FIT)
        if "samples" in self.about:
            return row | {"ok": np.mean(status == "ok")}
        if "share_of" in self.about:
            shares = _shares(self.problem, fit.amounts)
            return row | {"share": 100 * shares[self.about["share_of"]].mean()}
        if "treated" in self.about:
            return row | {"difference": self._false_difference(fit)}
        if "groups" in self.about:
            return row | {"ok": np.mean(status == "ok")} | self._score_fractions(fit)
        return row | self._score_unexplained(fit, constants)

    def _score_fractions(self, fit: Fit) -> dict[str, float]:
        is_rna = self.about["measures"] == "rna"
        shares = _shares(self.problem, fit.amounts * fit.sizes if is_rna else fit.amounts)
        scores = ACCURACY["accuracy"](shares, self.truth, self.about)
        if any(len(group["reference"]) == 1 for group in self.about["groups"].values()):
            lower, upper = fit.rna_bounds if is_rna else fit.bounds
            table = long_table(*shares.axes, fraction=shares, lower=lower, upper=upper)
            table = table.set_index(["sample", "cell_type"])
            scores |= ACCURACY["interval_quality"](table, self.truth, self.about)
        return scores

    def _false_difference(self, fit: Fit) -> float:
        """The most by which a type's mean error differs between treated and untreated samples."""
        found = ACCURACY["grouped"](_shares(self.problem, fit.amounts), self.about, "reference")
        errors = found - ACCURACY["grouped"](self.truth, self.about, "truth")
        return 100 * errors.groupby(errors.index.str.startswith(_TREATED)).mean().diff().abs().max(
            axis=None
        )

    def _score_unexplained(self, fit: Fit, constants: Constants) -> dict[str, float]:
        found, truth = pd.DataFrame(fit.diagnostics, self.problem.samples), self.truth
        judged = (truth > 0.5) | (self.clean is None)
        scores = {
            "error": 100 * np.sqrt(((found["unexplained"].fillna(1) - truth) ** 2).mean()),
            "coverage": truth.between(
                found["unexplained_lower"], found["unexplained_upper"]
            ).mean(),
            "width": 100 * (found["unexplained_upper"] - found["unexplained_lower"]).mean(),
            "ok": (found["status"] == "ok")[judged].mean(),
        }
        if self.clean is not None:
            clean = _fit(self.clean, constants)
            after = _shares(self.problem, fit.amounts * fit.sizes)
            before = _shares(self.clean, clean.amounts * clean.sizes)[after.columns]
            moved = after.fillna(1 / after.shape[1]) - before.div(before.sum(axis=1), axis=0)
            scores["r"] = found["unexplained"].corr(truth) if found["unexplained"].std() else 0
            scores["drift"] = 100 * np.sqrt((moved[truth <= _MOST_DRIFTING] ** 2).mean(axis=None))
        return scores


def load_cases() -> list[Case]:
    files = [*sorted(SHARED.glob("accuracy/*cases.json")), SHARED / "unexplained" / "cases.json"]
    files.append(Path(__file__).with_name("other_cases.json"))
    with recording(silent=True):
        return [_load(about) for file in files for about in json.loads(file.read_text())]


def _load(about: dict[str, Any]) -> Case:
    reference, unit = _reference(about["reference"]), about["unit"]
    if "treated" in about:
        treated = about["treated"]
        bulk = _table(about["bulk"]).join(_table(treated["bulk"]).add_prefix(_TREATED), how="outer")
        truth = pd.concat(
            [_table(about["truth"]), _table(treated["truth"]).add_prefix(_TREATED, axis=0)]
        )
        return Case(about, prepare(bulk.fillna(0), reference, unit=unit), truth)
    if about.keys() & {"groups", "share_of", "samples"}:
        bulk = _table(about["bulk"]).iloc[:, : about.get("samples")]
        problem = prepare(bulk, reference, unit=unit)
        return Case(about, problem, _table(about["truth"]) if "truth" in about else None)
    clean, bulk, truth = UNEXPLAINED["build"](about, DATA.joinpath, 0)
    problem = prepare(bulk, reference.revised(drop_types=about.get("drop")), unit=unit)
    return Case(
        about, problem, truth, prepare(clean, reference, unit=unit) if truth.any() else None
    )


@cache
def _table(path: str) -> pd.DataFrame:
    return pd.read_csv(DATA / path, sep="\t", index_col=0)


@cache
def _reference(path: str) -> ct.Reference:
    if path.endswith(".h5ad"):
        return ct.Reference.from_cells(DATA / path, **LABELS)
    sizes = DATA / path.replace(".tsv.gz", ".sizes.tsv")
    return ct.Reference.from_profiles(
        DATA / path, unit="umi", cell_sizes=sizes if sizes.exists() else None
    )


def _fit(problem: Problem, constants: Constants) -> Fit:
    with recording(silent=True):
        return joint.fit(problem, joint.Options(force=True), constants)


def _shares(problem: Problem, amounts: Any) -> pd.DataFrame:
    table = pd.DataFrame(amounts, problem.samples, problem.reference.cell_types)
    return table.div(table.sum(axis=1), axis=0)
