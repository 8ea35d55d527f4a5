import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.reports import style
from hpo.results.ecdf import compute_ecdf
from hpo.search.curve import Curve


def test_the_shares_equal_a_count_by_hand():
    curves = {
        # Errors of 500, 9 and 0 reach none, 6 and all of the 51 targets.
        ("f", "a", 0): Curve([1, 4, 7, 10], [0] * 4, [800, 309, 300, 300], 1),
        ("f", "a", 1): Curve([1, 2, 10], [0] * 3, [np.nan, 399, 399], 1),
        ("f", "b", 0): Curve([3, 10], [0] * 2, [300, 300], 1),
        ("unknown", "b", 0): Curve([5, 10], [0] * 2, [0, 0], 1),
    }
    rows = [(*key, "finished") for key in curves] + [("f", "b", 1, "failed")]
    runs = pd.DataFrame(rows, columns=["dataset", "optimizer", "repeat", "state"])
    ecdf = compute_ecdf(runs, curves, {"f": 300})
    assert list(ecdf.index) == [1, 2, 3, 4, 7, 10]
    assert list(ecdf["a"] * 102) == pytest.approx([0, 1, 1, 7, 52, 52])
    assert list(ecdf["b"]) == [0, 0, 0.5, 0.5, 0.5, 0.5]


def test_a_study_draws_and_writes_its_ecdf(tmp_path, monkeypatch):
    comparison = hpo.compare(
        ["function:bbob-f1:2", "function:branin"], optimizers="simplex,random", repeats=2
    )
    errors = comparison.runs["best_value"] - np.repeat([79.48, 0.39788735773], 4)
    shares = errors.map(lambda error: np.mean(error <= np.logspace(2, -8, 51)))
    expected = shares.groupby(comparison.runs["optimizer"], sort=False).mean()
    assert list(comparison.ecdf.iloc[-1]) == pytest.approx(list(expected))
    lines = comparison.plot_ecdf(ax=style.create_axes()).lines
    assert [line.get_ydata()[-1] for line in lines] == pytest.approx(list(expected))
    monkeypatch.setattr("hpo.reports.comparison.report._add_dataset", lambda *arguments: None)
    comparison.write(tmp_path)
    written = pd.read_csv(tmp_path / "ecdf.csv", index_col="trials")
    pd.testing.assert_frame_equal(written, comparison.ecdf)
    assert (tmp_path / "ecdf.pdf").exists()


def test_without_a_known_minimum_there_is_no_ecdf():
    space = {"x": hpo.Uniform(0, 1)}
    comparison = hpo.compare(lambda p: p["x"], space=space, optimizers="random", repeats=1)
    assert comparison.ecdf.empty
    with pytest.raises(hpo.InputError, match="known minimum"):
        comparison.plot_ecdf()
