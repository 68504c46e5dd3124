"""The stated limits, checked before anything large is allocated."""

from .errors import InputError

LIMITS = {
    "cells": 200_000_000,
    "genes": 500_000,
    "cell types": 1_000,
    "reference samples": 20_000,
    "bulk samples": 500_000,
    "spots": 20_000_000,
}


def check_count(what: str, count: int, source: str) -> None:
    """Refuse more of `what`, a key of LIMITS, than celltally takes."""
    if count > LIMITS[what]:
        raise InputError(f"{source} has {count:,} {what}; the limit is {LIMITS[what]:,}")


def check_memory(needed_bytes: float, purpose: str, way_out: str) -> None:
    """Refuse work that would not fit in the free memory."""
    import psutil

    free = psutil.virtual_memory().available
    if needed_bytes > free:
        raise InputError(
            f"{purpose} would need {needed_bytes / 1e9:,.1f} GB of memory and "
            f"{free / 1e9:,.1f} GB is free; {way_out}"
        )
