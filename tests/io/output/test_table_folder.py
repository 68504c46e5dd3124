import threading

import numpy as np
import pandas as pd

from celltally.io.output.table_folder import read_tables, writing_tables


def test_numbers_read_back_to_the_last_bit(tmp_path):
    table = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 20, 2000)})
    with writing_tables(tmp_path, {"table": table}, {}):
        pass
    np.testing.assert_array_equal(read_tables(tmp_path)[0]["table"], table)


def test_a_job_that_may_start_no_threads_still_replaces_its_folder(tmp_path, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    for value in (1, 2):
        with writing_tables(tmp_path / "out", {"table": pd.DataFrame({"x": [value]})}, {}):
            pass
    assert read_tables(tmp_path / "out")[0]["table"]["x"].tolist() == [2]
    assert [entry.name for entry in tmp_path.iterdir()] == ["out"]
