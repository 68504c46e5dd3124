"""A user's script, which mypy and pyright check against the installed package. It is not run.

Each `type: ignore` marks a mistake that they must catch: an unneeded one is an error.
"""

# pyright: reportUnnecessaryTypeIgnoreComment=error
from typing import assert_type

import pandas as pd

import celltally as ct

reference = ct.Reference.from_cells("cells.h5ad", cell_type="cell_type", sample="donor")
result = ct.deconvolve("bulk.tsv", reference, method="music", max_rounds=10)
assert_type(result, ct.Result)
assert_type(result.fractions, pd.DataFrame)
assert_type(ct.validate("cells.h5ad", methods=["joint"]), ct.Validation)

wrong: int = result.fractions  # type: ignore
ct.deconvolve("bulk.tsv", reference, method="jiont")  # type: ignore
ct.deconvolve("bulk.tsv", reference, unit="fpkm")  # type: ignore
ct.deconvolve("bulk.tsv", reference, max_rounds="ten")  # type: ignore
ct.Reference.from_cells("cells.h5ad", model="afine")  # type: ignore
ct.plotting.composition(result, colours={})  # type: ignore
ct.deconvolute("bulk.tsv", reference)  # type: ignore
