"""Errors, limits, threads, progress and decisions."""
