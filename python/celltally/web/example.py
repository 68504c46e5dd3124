"""The demo's simulated study, for those who want to see the page work before they upload."""

from celltally.datasets.toy import toy_study

from .uploads import Uploads

FILES = {"bulk": "example_bulk.tsv", "cells": "example_cells.h5ad", "sheet": "example_sheet.tsv"}
OPTIONS = {"unit": "tpm"}  # its genes have no lengths to infer the unit from


def write_example(uploads: Uploads) -> None:
    study = toy_study()
    paths = {field: uploads.root / field / name for field, name in FILES.items()}
    study.bulk.to_csv(paths["bulk"], sep="\t", float_format="%.6g")
    study.sheet.to_csv(paths["sheet"], sep="\t")
    study.cells.write_h5ad(paths["cells"])
