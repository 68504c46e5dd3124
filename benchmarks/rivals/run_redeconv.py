"""The original ReDeconv's three deconvolution steps, at its defaults: MATRIX META BULK OUT."""

import sys
from importlib import import_module
from pathlib import Path

original = import_module("redeconv.__ReDeconv_P")
matrix, meta, bulk, out = sys.argv[1:]
Path(out).mkdir(exist_ok=True)
candidates, signature, heat_map, extra, fractions = (
    f"{out}/{name}"
    for name in ("genes.tsv", "signature.tsv", "map.png", "extra.txt", "fractions.tsv")
)
original.get_initial_Signature_Candidates(meta, matrix, candidates, 0.05, 2.0, 30, 2)
original.Get_signature_gene_matrix(matrix, meta, candidates, signature, 133, heat_map, extra)
original.ReDeconv(signature, bulk, fractions)
