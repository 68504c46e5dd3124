"""The published methods answer for any tissue, so the joint method's screen is run beside them."""

from dataclasses import replace

from celltally._utils.decisions import recording, warn
from celltally._utils.errors import InputError, listing
from celltally.deconvolution.problem import Problem

from . import joint
from .base import POOR_FIT

_MOST_SAMPLES = 32


def warn_of_wrong_tissue(problem: Problem) -> None:
    """Screen a few samples, chosen by name so that their order does not matter."""
    step = -(-len(problem.samples) // _MOST_SAMPLES)
    some = replace(problem, columns=problem.columns[problem.samples.argsort()[::step]])
    try:
        with recording(silent=True):
            status = joint.fit(some, joint.Options(cohort=False)).diagnostics["status"]
    except InputError:  # too few markers to judge by
        return
    if len(refused := some.samples[status == POOR_FIT]):
        warn(
            f"distrust the fractions: no mixture of the reference's types fits {len(refused)} of "
            f"{len(some.samples)} samples checked ({listing(refused, 3)}), as with another tissue",
            "poor_fit",
            samples=refused,
        )
