import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from hpo import InputError
from hpo.data.reading.load import load_dataset


def written(path, columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, columns)).round(3))
    frame.iloc[3, 5] = np.nan
    frame.add_prefix("gene").assign(label=["ill", "well"] * 6).to_csv(path, index=False)
    return frame


def test_a_wide_file_is_read_cell_for_cell_and_a_short_row_is_named(tmp_path):
    frame = written(path := tmp_path / "wide.csv", 2_100)
    np.testing.assert_array_equal(np.asarray(load_dataset(path).X), frame)
    path.write_text(path.read_text().replace(",,", ","))
    with pytest.raises(InputError, match="line 5"):
        load_dataset(path)


def test_a_column_costs_the_parser_little_memory(tmp_path):
    written(path := tmp_path / "wide.csv", 10_000)
    script = (
        "import sys, pyarrow; from hpo.data.formats.delimited import read; "
        "list(read(open(sys.argv[1]))); print(pyarrow.default_memory_pool().max_memory())"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", script, path]))
    assert peak < 10 * path.stat().st_size
