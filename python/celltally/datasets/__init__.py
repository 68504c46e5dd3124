"""Data to try celltally on."""
