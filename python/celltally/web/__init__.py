"""The web page: a thin front on the Python API, for people who do not program."""
