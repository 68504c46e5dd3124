"""Spatial spots from files and objects: their counts, places and tissue images."""
