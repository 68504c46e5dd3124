import os
import signal
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import celltally as ct

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")

# A job started in the background inherits an ignored Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and of the original programs' outputs."""
    folder = Path(os.environ.get("CELLTALLY_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no public data in {folder}; set CELLTALLY_DATA to the folder that holds data/")
    return folder


@pytest.fixture(scope="session")
def public_reference(shared):
    """Builds each public reference once."""

    @cache
    def build(name, **options):
        cells = shared / "data" / "cells" / f"{name}.h5ad"
        return ct.Reference.from_cells(cells, cell_type="cell_type", sample="sample", **options)

    return build


@pytest.fixture(scope="session")
def toy():
    """A small simulated study. Copy its parts before changing them."""
    return ct.toy_study(n_cells=800, n_genes=500, n_samples=6)


@pytest.fixture(scope="session")
def toy_reference(toy):
    return ct.Reference.from_cells(toy.cells, cell_type="cell_type", sample="donor")
