"""Bulk expression from files and objects."""
