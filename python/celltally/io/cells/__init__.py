"""Labelled single cells from files and objects."""
