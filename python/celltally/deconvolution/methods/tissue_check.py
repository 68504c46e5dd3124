"""The published methods answer for any tissue, so the joint method judges their samples."""

from dataclasses import replace

import numpy as np

from celltally._utils.decisions import note, recording
from celltally._utils.errors import InputError
from celltally.deconvolution.problem import Problem

from .base import Fit
from .joint.estimate import Given, estimate
from .joint.unexplained import find_unexplained, warn_of_statuses


def with_verdicts(problem: Problem, fit: Fit) -> Fit:
    """The fit with the joint method's statuses and unexplained shares. Its fractions all stay."""
    try:
        with recording(silent=True):
            found = estimate(problem, Given(force=True))
    except InputError as fault:
        note(f"did not check that the reference suits the samples: {fault}", "unchecked_fit")
        return fit
    unexplained = find_unexplained(problem, found)
    verdict = np.where(found.first.lacks_genes, "ok", unexplained.status)
    warn_of_statuses(problem, verdict, unexplained, keeps_fractions=True)
    status = np.where(verdict == "ok", fit.diagnostics.get("status", "ok"), verdict)
    diagnostics = unexplained.columns | fit.diagnostics | {"status": status}
    return replace(fit, diagnostics=diagnostics, tables=fit.tables | unexplained.tables)
