import numpy as np
import pandas as pd

from celltally.io.output.table_folder import read_tables, writing_tables


def test_numbers_read_back_to_the_last_bit(tmp_path):
    table = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 20, 2000)})
    with writing_tables(tmp_path, {"table": table}, {}):
        pass
    np.testing.assert_array_equal(read_tables(tmp_path)[0]["table"], table)
