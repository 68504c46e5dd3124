"""Telling linear expression from logarithms and scores, and undoing a logarithm."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from celltally._utils.arrays import Floats
from celltally._utils.decisions import note
from celltally._utils.errors import InputError, listing
from celltally.data.bulk import Bulk

_BASES = {"2": 2.0, "e": math.e, "10": 10.0}
# The logarithm of a sample's largest value, from log10 of a shallow one to log2 of a deep one.
_LOG_PEAKS = (2.0, 32.0)
_FLAT_TAIL = 0.4  # linear expression has about 1, and its logarithm about 0.2
_WIDEST_LOG_RANGE = 100  # peak over median: up to about 20 in logarithms, over 150 in linear values
_JUDGED_SAMPLES = 16


def check_values(table: Bulk) -> None:
    """Refuse infinite, negative and logarithmic values."""
    peaks = _peaks(table)
    suspects = np.flatnonzero((peaks >= _LOG_PEAKS[0]) & (peaks <= _LOG_PEAKS[1]))
    suspects = suspects[np.argsort(peaks[suspects], kind="stable")]
    judged = suspects[:: max(len(suspects) // _JUDGED_SAMPLES, 1)]
    # A few weak samples among ordinary ones need more evidence than a whole table does.
    is_minority = 2 * len(suspects) < np.count_nonzero(peaks > 0)
    logged = [at for at in judged if _looks_logged(table.values[:, at], 500 if is_minority else 10)]
    if 2 * len(logged) > len(judged):
        part = f"{listing(table.samples[logged], 3)} of " if is_minority else ""
        raise InputError(
            f"the values in {part}{table.name} look like logarithms (the largest is "
            f"{peaks[logged].max():.3g}); give counts or TPM, or their base as `undo_log`"
        )


def _peaks(table: Bulk) -> Floats:
    """Each sample's largest value, having refused negative and infinite ones."""
    values = table.values
    # Read as unsigned integers, floats keep their order, with infinity, NaN and negatives on top.
    # So one pass over the table finds the peaks and the samples that need a closer look.
    peaks = values.view(f"u{values.itemsize}").max(axis=0).view(values.dtype).astype(float)
    if (unusual := ~np.isfinite(peaks) | np.signbit(peaks)).any():
        lowest, peaks = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        for sample in np.flatnonzero(unusual & ((lowest < 0) | np.isinf(peaks)))[:1]:
            _refuse_sample(table, sample)
    return peaks


def _refuse_sample(table: Bulk, sample: int) -> None:
    values = table.values[:, sample]
    row = np.argmax((values < 0) | np.isinf(values))
    place = f"{values[row]:.3g} for {table.genes.index[row]!r} in {table.samples[sample]!r}"
    if values[row] == np.inf:
        raise InputError(
            f"{table.name} has infinite values, such as {place}; correct or empty them"
        )
    raise InputError(
        f"{table.name} has negative values, such as {place}, as logarithms, z-scores and "
        "batch-corrected data do; give counts or TPM, or for logarithms the base as `undo_log`"
    )


def _looks_logged(values: Any, least_distinct: int) -> bool:
    """Whether the top values lie close together. In linear expression they differ by factors."""
    positive = np.sort(values[values > 0])
    if len(np.unique(positive)) < least_distinct:
        return False
    # Counts this low are mostly ones. Rounded logarithms are not, which many genes can show.
    if not (positive % 1).any() and (len(positive) < 2000 or (positive == 1).mean() > 0.4):
        return False
    n_top = max(len(positive) // 200, min(len(positive) // 2, 25))
    flat = _FLAT_TAIL + 0.3 * n_top / len(positive)  # a small panel's top reaches further down
    if positive[-1] > _WIDEST_LOG_RANGE * np.median(positive):
        flat = 0.85 * _FLAT_TAIL
    return bool(np.log(positive[-n_top:] / positive[-n_top - 1]).mean() < flat)


def undo_logarithm(table: Bulk, undo_log: Any) -> Bulk:
    """The linear values, less the pseudocount that was added before the logarithm."""
    name = _base_name(undo_log)
    values = table.values.astype(float)
    present = values[np.isfinite(values)]
    lowest, highest = present.min(initial=np.inf), present.max(initial=-np.inf)
    if highest * math.log2(_BASES[name]) > 1.25 * _LOG_PEAKS[1]:
        raise InputError(
            f"{table.name} reaches {highest:.3g}, too much for a logarithm of expression to base "
            f"{name}; leave out `undo_log`, or give the right base"
        )
    if lowest < 0 and _is_centred(values):
        raise InputError(
            f"the genes of {table.name} are centred, as z-scores are, and `undo_log` cannot "
            "restore their levels; give counts or TPM"
        )
    # A pseudocount under one shows as a floor below zero, on which the absent genes lie.
    has_floor = np.count_nonzero(present == lowest) > 1 and not np.isneginf(values).any()
    offset = 1.0 if lowest >= 0 else _BASES[name] ** lowest if has_floor else 0.0
    note(f"undid the logarithm as {name}^x - {offset:.3g}", "undid_logarithm", offset=offset)
    np.power(_BASES[name], values, out=values)
    return replace(table, values=np.maximum(values - offset, 0, out=values))


def _is_centred(values: Floats) -> bool:
    """Whether the genes' means differ less than their own values do."""
    complete = values[np.isfinite(values).all(axis=1)]
    if values.shape[1] < 2 or not len(complete):
        return False
    return bool(np.abs(complete.mean(axis=1)).mean() < 0.5 * complete.std(axis=1).mean())


def _base_name(undo_log: Any) -> str:
    for name, base in _BASES.items():
        is_near = isinstance(undo_log, int | float | np.number) and abs(undo_log - base) < 0.01
        if is_near or str(undo_log) == name:
            return name
    raise InputError(f"`undo_log` must be 2, 'e' or 10, not {undo_log!r}")
