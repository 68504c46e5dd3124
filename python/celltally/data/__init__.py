"""Plain containers for bulk samples, cells and their moments."""
