import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Numbers of several sizes and signs, and three classes."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "mass": rng.normal(1500, 600, 40).round(2),
            "acid": rng.normal(0, 2, 40).round(3),
            "count": rng.integers(5, 4000, 40),
            "label": rng.integers(1, 4, 40),
        }
    )


@pytest.fixture
def saved(tmp_path):
    """Write text, bytes or a DataFrame to a new file."""

    def save(content, **csv_options):
        path = tmp_path / f"file{len(list(tmp_path.iterdir()))}.csv"
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(**{"index": False, "lineterminator": "\n"} | csv_options)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
