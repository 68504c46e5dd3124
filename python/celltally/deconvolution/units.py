"""The bulk's unit, and the length correction that makes it comparable with the reference."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from celltally._utils.arrays import Floats, Integers
from celltally._utils.decisions import note, warn
from celltally._utils.errors import InputError, listing
from celltally.data.bulk import UNIT_NAMES, Bulk
from celltally.genes.length_trend import LengthTrend, length_trend
from celltally.io.tables.lengths import is_bundled, transcript_lengths

_LEAST_KNOWN = 0.5  # of the matched genes, to have a length
_LONGEST_MEDIAN = 12_000  # transcripts have about 2,500 bases; with introns, about 30,000

# Against UMI counts the slope is near 1 for read counts and near 0 for the other units. Where the
# line is drawn between them leans on what else is known.
_READS_ABOVE = {"a counter's file": 0.3, "counts": 0.45, "other values": 0.55}
_CLEARLY_FLAT, _CLEARLY_STEEP = 0.25, 0.75
_DIVIDED_BELOW = -0.5  # halfway to 3' counts that were divided by length, as salmon's TPM is
_OWN_SLOPE_OF_UMIS = -0.25  # or steeper, in nearly any tissue: abundant transcripts are short
_FULL_LENGTH_SLOPE = 0.75  # a full-length reference's own, which hides as much of the bulk's
_CLOSE_CALL, _LARGEST_ERROR = 0.07, 0.15


class LengthCorrection(NamedTuple):
    factors: Floats  # a multiplier for each row of the bulk
    unit: str
    lengths: Floats | None  # per row, NaN where unknown


class FoundLengths(NamedTuple):
    lengths: Floats | None  # per row of the bulk, NaN where unknown; None if most are
    origin: str


def length_factors(
    bulk: Bulk,
    positions: Integers,
    found: FoundLengths,
    profiles: Floats,
    reference_unit: str,
    *,
    unit: str | None,
    is_start: bool = False,
) -> LengthCorrection:
    """What makes the bulk comparable with the reference, and the unit that was used.

    Args:
        bulk: The samples.
        positions: Each row's gene in the reference, or -1.
        found: The lengths of the bulk's genes.
        profiles: Its genes by cell types, as shares of each type's RNA.
        reference_unit: "reads" if its counts grow with length, else "umi".
        unit: The bulk's declared unit. If None, it is inferred.
        is_start: The method fits each sample's own trend, so a wrong unit needs no warning.
    """
    lengths, origin = found
    trend = None if lengths is None else length_trend(bulk, positions, lengths, profiles)
    if trend and reference_unit == "reads":
        trend = replace(trend, slope=trend.slope + _FULL_LENGTH_SLOPE)
    is_declared = unit is not None
    if unit is None and bulk.unit != "tpm":
        unit = _infer_unit(bulk, trend, has_lengths=lengths is not None, is_start=is_start)
    else:
        unit = unit or "tpm"
        _check_unit(unit, None if is_start else trend, is_declared=is_declared)

    power = (reference_unit == "reads") - (unit == "reads")
    if unit == "tpm" and not is_declared and trend and _falls_with_length(trend):
        power += 1
        note(
            f"the bulk falls with gene length (slope {trend.slope:.2f}), as the TPM of a 3' "
            "library does, whose counts should not have been divided by length",
            "three_prime",
            slope=trend.slope,
        )
    if power == 0:
        return LengthCorrection(np.ones(len(positions)), unit, lengths)
    if lengths is None:
        raise InputError(
            f"only {'the reference' if power > 0 else 'the bulk'} holds read counts, which grow "
            "with gene length, and no lengths are known for genes such as "
            f"{listing(bulk.genes.index, 3)}; give `gene_lengths`, a table or a GTF"
        )
    matched = positions >= 0
    typical = np.nanmedian(pd.Series(lengths[matched]).groupby(positions[matched]).first())
    unknown = np.count_nonzero(np.isnan(lengths[matched]))
    note(
        f"{'multiplied' if power > 0 else 'divided'} the bulk by {origin}"
        + (f"; {unknown:,} shared genes have none and got the median" if unknown else ""),
        "length_correction",
        power=power,
        lengths=origin,
        genes_without=unknown,
    )
    return LengthCorrection(np.nan_to_num(lengths / typical, nan=1.0) ** power, unit, lengths)


def find_lengths(
    bulk: Bulk, positions: Integers, reference_genes: pd.DataFrame, gene_lengths: Any = None
) -> FoundLengths:
    """A length for most rows: from the user's table or GTF, else the file's own, else bundled."""

    def is_enough(lengths: Floats) -> bool:
        return bool(np.isfinite(lengths[positions >= 0]).mean() >= _LEAST_KNOWN)

    def are_spans(lengths: Floats) -> bool:
        return bool(np.nanmedian(lengths[positions >= 0]) > _LONGEST_MEDIAN)

    if gene_lengths is None and bulk.lengths is not None and is_enough(bulk.lengths):
        if not are_spans(bulk.lengths):
            return FoundLengths(bulk.lengths, "its own gene lengths")
        note(
            f"ignored the lengths in {bulk.name}: they are so long that they include introns",
            "ignored_lengths",
        )
    lengths = transcript_lengths(bulk.genes, gene_lengths)
    if not is_enough(lengths):  # the reference may have the identifiers that the bulk lacks
        lengths = np.append(transcript_lengths(reference_genes, gene_lengths), np.nan)[positions]
    if is_bundled(gene_lengths):
        return FoundLengths(
            lengths if is_enough(lengths) else None, "the bundled transcript lengths"
        )
    if not is_enough(lengths):
        lacking = bulk.genes.index[(positions >= 0) & np.isnan(lengths)]
        raise InputError(
            f"`gene_lengths` lacks {len(lacking):,} of the {(positions >= 0).sum():,} shared "
            f"genes, such as {listing(lacking, 3)}; give lengths under the names that the bulk uses"
        )
    if are_spans(lengths):
        raise InputError(
            f"most of `gene_lengths` are over {_LONGEST_MEDIAN:,} bases, as from a gene's start to "
            "its end; give the lengths of transcripts, without introns, or a GTF"
        )
    return FoundLengths(lengths, "the given gene lengths")


def _infer_unit(bulk: Bulk, trend: LengthTrend | None, *, has_lengths: bool, is_start: bool) -> str:
    if trend is None:
        return _unit_of_format(bulk, has_lengths)
    if bulk.unit or (trend.is_counted and bulk.lengths is not None):
        line = _READS_ABOVE["a counter's file"]
    else:
        line = _READS_ABOVE["counts" if trend.is_counted else "other values"]
    margin = abs(trend.slope - line)
    if trend.error > _LARGEST_ERROR and margin < 2 * trend.error:
        return _unit_of_format(bulk, has_lengths)
    unit = "reads" if trend.slope > line else "umi" if trend.is_whole or bulk.unit else "tpm"
    text = f"took the bulk as {UNIT_NAMES[unit]}, by its slope of {trend.slope:.2f} on gene length"
    if margin < max(_CLOSE_CALL, trend.error) and not is_start:
        warn(
            f"{text}, but that is a close call; give `unit` to settle it",
            "bulk_unit",
            unit=unit,
            slope=trend.slope,
        )
    else:
        note(text, "bulk_unit", unit=unit, slope=trend.slope)
    return unit


def _unit_of_format(bulk: Bulk, has_lengths: bool) -> str:
    if bulk.unit:
        note(
            f"took the bulk as {UNIT_NAMES[bulk.unit]}, by its format", "bulk_unit", unit=bulk.unit
        )
        return bulk.unit
    if has_lengths:
        raise InputError(
            f"{bulk.name} has too few genes to tell its unit from; give `unit` (tpm, reads or umi)"
        )
    raise InputError(
        f"cannot tell the unit of {bulk.name}, since no lengths are known for genes such as "
        f"{listing(bulk.genes.index, 3)}; give `unit` (tpm, reads or umi), "
        "and for reads also `gene_lengths`"
    )


def _falls_with_length(trend: LengthTrend) -> bool:
    """Sound TPM also falls against nuclei, whose counts rise with length, but not on its own."""
    return max(trend.slope + trend.error, trend.own_slope - _OWN_SLOPE_OF_UMIS) < _DIVIDED_BELOW


def _check_unit(unit: str, trend: LengthTrend | None, *, is_declared: bool) -> None:
    if trend is None:
        return
    if unit == "reads" and trend.slope + 2 * trend.error < _CLEARLY_FLAT:
        finding = "does not grow with gene length, as if it were TPM, UMI or 3' counts"
    elif unit != "reads" and trend.slope - 2 * trend.error > _CLEARLY_STEEP:
        finding = "grows with gene length as read counts do"
    elif unit == "tpm" and is_declared and _falls_with_length(trend):
        finding = "falls with gene length, as the TPM of a 3' library does"
    else:
        return
    text = f"took the bulk as {UNIT_NAMES[unit]}, but it {finding} (slope {trend.slope:.2f})"
    warn(f"{text}; check `unit`", "unit_conflict", unit=unit, slope=trend.slope)
