"""Files that released versions wrote still open, and still mean the same."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute

STORED = Path(__file__).parent / "stored" / "format-1"


def new_rows(model):
    if model.name == "images":
        return np.load(STORED / "images.npy")
    return pd.read_csv(STORED / "rows.csv")


@pytest.mark.parametrize("path", sorted(STORED.glob("*.hpo")), ids=lambda path: path.stem)
def test_a_model_predicts_as_it_did(path):
    model, X = hpo.load(path), new_rows(path.with_suffix(""))
    expected = pd.read_csv(path.with_suffix(".csv"))
    if model.classes is None:
        found = np.column_stack([model.predict(X), *model.predict_interval(X)])
        np.testing.assert_allclose(found, expected, atol=1e-6)
    else:
        assert model.predict(X).tolist() == expected["prediction"].tolist()
        np.testing.assert_allclose(model.predict_proba(X), expected.iloc[:, 1:], atol=1e-4)


def test_a_run_opens_whole():
    result = hpo.load_result(STORED / "run")
    written = pd.read_csv(STORED / "run" / "trials.csv")
    assert result.status == "finished"
    assert result.best_value == written["best_so_far"].iloc[-1]
    assert result.trials["state"].tolist() == written["state"].tolist()
    columns = ["C", "sigma", "value", "selection"]
    np.testing.assert_allclose(result.trials[columns], written[columns])
    assert result.model.params == result.best_params


def test_its_model_still_lines_up_a_file(tmp_path):
    arguments = ["predict", STORED / "run", STORED / "rows.csv", "--out", tmp_path / "out.csv"]
    assert execute(list(map(str, arguments))) == 0
    assert (tmp_path / "out.csv").read_text() == (STORED / "run" / "predictions.csv").read_text()
