"""The cohorts of known composition, run in process and scored by the scorer's own functions."""

import json
import runpy
import warnings
from functools import cache

import anndata
import pandas as pd

import celltally as ct


def quietly(bulk, reference, **options):
    """A result, whatever it warns of; its warnings stay in `run`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ct.CelltallyWarning)
        return ct.deconvolve(bulk, reference, **options)


class Cases:
    def __init__(self, shared, public_reference):
        self.data, self.reference = shared / "data", public_reference
        self.scorer = runpy.run_path(str(shared / "accuracy" / "score.py"))
        files = sorted(shared.glob("accuracy/*cases.json"))
        listed = [case for file in files for case in json.loads(file.read_text())]
        self.by_name = {case["name"]: case for case in listed}
        self.peers = pd.concat(pd.read_csv(f, sep="\t") for f in shared.glob("accuracy/*peers.tsv"))
        self.table = cache(lambda path: pd.read_csv(self.data / path, sep="\t", index_col=0))
        self.cells = cache(lambda name: anndata.read_h5ad(self.data / "cells" / f"{name}.h5ad"))
        self.result = cache(self.run)

    def bulk(self, name):
        return self.table(self.by_name[name]["bulk"])

    def truth(self, name):
        return self.table(self.by_name[name]["truth"])

    def run(self, name, bulk=None, reference=None, **options):
        """A case, perhaps with its bulk or its reference exchanged."""
        options.setdefault("unit", self.by_name[name]["unit"])
        bulk = self.bulk(name) if bulk is None else bulk
        return quietly(bulk, reference or self.reference_of(name), **options)

    def reference_of(self, name):
        path = self.data / self.by_name[name]["reference"]
        if path.parent == self.data / "cells":
            return self.reference(path.stem)
        return other_reference(path)

    def grouped(self, name, fractions, side="reference"):
        return self.scorer["grouped"](fractions, self.by_name[name], side)

    def error(self, name, fractions):
        assert fractions.notna().all(axis=None)
        return self.scorer["accuracy"](fractions, self.truth(name), self.by_name[name])["error"]

    def scores(self, name):
        case, result, truth = self.by_name[name], self.result(name), self.truth(name)
        is_rna = case["measures"] == "rna"
        shares = result.rna_fractions if is_rna else result.fractions
        scores = self.scorer["accuracy"](shares, truth, case)
        if any(len(group["reference"]) == 1 for group in case["groups"].values()):
            intervals = result.rna_intervals if is_rna else result.intervals
            intervals = intervals.set_index(["sample", "cell_type"])
            scores |= self.scorer["interval_quality"](intervals, truth, case)
        return scores


@cache
def other_reference(path):
    if path.suffix == ".h5ad":
        return ct.Reference.from_cells(path, cell_type="cell_type", sample="sample")
    sizes = path.with_name(path.name.replace(".tsv.gz", ".sizes.tsv"))
    return ct.Reference.from_profiles(
        path, unit="umi", cell_sizes=sizes if sizes.exists() else None
    )


@cache
def load_cases(shared, public_reference):
    return Cases(shared, public_reference)
