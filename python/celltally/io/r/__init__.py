"""R's objects and files."""
