"""Each feature through Python, the shell and R, small and large.

Python and R start from objects in memory. The shell's time is that of the whole process.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import anndata
import inputs
import pandas as pd
from inputs import CELLTALLY, SCRATCH
from measure import MOST_RUNS, PATIENCE, Cost, call, command

import celltally as ct

# By command: the function in Python, and its name in R.
_VERBS = {
    "deconvolve": (ct.deconvolve, "deconvolve"),
    "expression": (ct.expression, "cell_type_expression"),
    "spots": (ct.deconvolve_spots, "deconvolve_spots"),
}


@dataclass(frozen=True)
class InterfaceRow:
    HEADER: ClassVar[str] = (
        "| Job | Python, seconds | MB | Shell, seconds | MB | Times Python's | R, seconds | MB "
        "| Times Python's |\n| --- |" + 8 * " ---: |"
    )

    job: str
    python: Cost
    shell: Cost
    r: Cost

    def cells(self) -> list[str]:
        cells = [self.job, *self.python.cells()]
        for cost in (self.shell, self.r):
            cells += [*cost.cells(), f"{cost.seconds / self.python.seconds:.1f}"]
        return cells


def _flags(options: dict[str, Any]) -> Iterator[object]:
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, dict):
            for key, members in value.items():
                yield from (f"--{flag}", key, *members)
        else:
            yield from (f"--{flag}", value)


def _in_r(verb: str, data: Path, reference: Path, options: list[dict[str, Any]]) -> list[Cost]:
    jobs = {"verb": verb, "data": data, "reference": reference, "options": options}
    jobs |= {"most_runs": MOST_RUNS, "patience": PATIENCE}
    (file := SCRATCH / "jobs.json").write_text(json.dumps(jobs, default=str))
    return [Cost(*map(float, line.split())) for line in inputs.r_script("r_call.R", file)]


def _rows(name: str, data: Path, saved: Path, jobs: dict[str, Any]) -> Iterator[InterfaceRow]:
    function, name_in_r = _VERBS[name]
    in_r = _in_r(name_in_r, data, saved, list(jobs.values()))
    held = anndata.read_h5ad(data) if name == "spots" else pd.read_table(data, index_col=0)
    reference, files = ct.Reference.load(saved), ("--reference", saved, "--out", SCRATCH / name)
    for (job, options), r in zip(jobs.items(), in_r, strict=True):
        python = call(partial(function, held, reference, **options))
        shell = command(CELLTALLY, name, data, *files, *_flags(options))
        yield InterfaceRow(job, python, shell, r)


def options() -> Iterator[InterfaceRow]:
    """The default run has the checks, the cohort step, intervals and the unexplained share."""
    saved, earlier = inputs.saved_reference(inputs.KANG), SCRATCH / "earlier"
    ct.deconvolve(inputs.FINOTELLO, saved, unit="tpm").save(earlier)
    types = list(ct.Reference.load(saved).cell_types)
    profile = inputs.kept("profile.tsv", partial(inputs.foreign_profile().to_csv, sep="\t"))
    for n_samples in (10, 2000):
        shares = pd.Series(0.1, [f"s{i}" for i in range(n_samples)], name="purity")
        purity = inputs.kept(f"purity-{n_samples}.csv", shares.rename_axis("sample").to_csv)
        variants = {
            "the default": {},
            "`cohort=False`": {"cohort": False},
            "`cohort_from`": {"cohort_from": earlier},
            "intervals of `sums`": {"sums": {"first two": types[:2]}},
            "`purity`": {"purity": purity},
            "`unexplained_profile`": {"unexplained_profile": profile},
            "`verbatim`, without the checks": {"verbatim": True},
        }
        jobs = {f"{n_samples:,} samples: {job}": given for job, given in variants.items()}
        yield from _rows("deconvolve", inputs.cohort_file(n_samples), saved, jobs)


def expression_interfaces() -> Iterator[InterfaceRow]:
    for n_samples in (20, 100, 400):
        bulk, sheet = inputs.islet_files(n_samples)
        options = {"sheet": sheet, "trait": "group", "unit": "reads"}
        jobs = {f"expression: 15,000 genes, {n_samples} samples": options}
        yield from _rows("expression", bulk, inputs.saved_reference(inputs.BARON), jobs)


def spots_interfaces() -> Iterator[InterfaceRow]:
    for count in (5000, 500_000):
        saved = inputs.saved_reference(inputs.PBMC3K)
        yield from _rows("spots", inputs.bins_file(count), saved, {f"spots: {count:,} bins": {}})
