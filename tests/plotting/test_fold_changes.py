import numpy as np
import pandas as pd

import celltally as ct
from celltally.cli import main


def test_infinite_fold_changes_stay_in_the_tables_and_the_figure(tmp_path):
    folds = {"only_first": np.inf, "only_second": -np.inf, "both": 2.0}
    test = pd.DataFrame({"log2_fold": folds, "p_value": 1e-9, "p_adjusted": 1e-8})
    genes = ct.compare_normalizations(test, test)
    calls = {"only_first": "up", "only_second": "down", "both": "up"}
    assert genes.set_index("gene")["call_clts"].to_dict() == calls

    [axes] = ct.plotting.fold_changes(genes).axes
    [ends] = [line for line in axes.lines if line.get_marker() == "^" and len(line.get_xdata())]
    low, high = sorted(ends.get_ydata())
    assert axes.get_ylim()[0] < low < -2 and 2 < high < axes.get_ylim()[1]

    genes.to_csv(tmp_path / "genes.tsv", sep="\t", index=False)
    files = [f"{tmp_path}/genes.tsv", f"--out={tmp_path}/a.png", f"--data={tmp_path}/a.tsv"]
    assert main(["plot", "fold_changes", *files]) == 0
    assert pd.read_table(tmp_path / "a.tsv", index_col="gene")["log2_fold_clts"].to_dict() == folds
