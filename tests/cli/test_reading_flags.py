"""Several targets, a file's own test rows, and options that are given twice."""

import numpy as np
import pytest
from scipy.io import savemat

from hpo.model.file import load


@pytest.mark.parametrize("header", [True, False])
def test_several_targets_are_scored_under_their_names(header, curve, tuned, predicted):
    curve = curve.assign(width=np.cos(curve["x"]))
    curve.to_csv("two.csv", index=False)
    facts = tuned("two.csv --target height --target width")
    assert facts["features"] == ["x"]
    each = facts["test"]["targets"]
    assert each["width"]["rmse"] < 0.2 < 0.5 < each["height"]["rmse"] < 3
    curve.to_csv("new.csv", index=False, header=header)
    frame, summary = predicted("new.csv")
    assert list(frame) == ["prediction_height", "prediction_width"]
    rmse = np.sqrt(np.mean((frame["prediction_height"].astype(float) - curve["height"]) ** 2))
    assert f"Target 'height': RMSE {rmse:#.4g}" in summary
    curve[["x"]].to_csv("new.csv", index=False, header=header)
    assert predicted("new.csv")[0].equals(frame)


def test_the_summary_scores_each_target(curve, tuned, hpo):
    curve.assign(width=np.cos(curve["x"])).to_csv("two.csv", index=False)
    shown = hpo("tune two.csv --target height --target width --param C=1 --param sigma=1").out
    assert "Test of 'width': RMSE" in shown


def test_a_files_own_test_rows_are_used(table, tuned):
    X, y = table[["a", "b"]].to_numpy(), np.arange(90) % 3
    savemat("a.mat", {"X": X[:45], "Y": y[:45], "Xt": X[:44:-1], "Yt": y[:44:-1]})
    facts = tuned("a.mat")
    assert (facts["training_rows"], facts["test"]["rows"], facts["test"]["accuracy"]) == (45, 45, 1)


@pytest.mark.parametrize("twice", ["--groups a --groups b", "--kernel rbf --kernel=poly"])
def test_a_second_value_is_refused(twice, table, hpo):
    assert "more than once" in hpo(f"tune table.csv {twice}", status=2).err


@pytest.mark.parametrize("labels", [["+", "-", "++"], ["1.1", "1.10", "2.1"]])
def test_labels_are_predicted_as_written(labels, table, tuned, predicted):
    table.assign(label=labels * 30).to_csv("table.csv", index=False)
    tuned("table.csv")
    frame, summary = predicted("table.csv")
    assert frame["prediction"].tolist() == labels * 30
    assert "accuracy 1.000" in summary


def test_subjects_are_grouped_unless_refused(table, tuned, hpo):
    table.assign(patient=np.arange(90) // 9).to_csv("table.csv", index=False)
    tuned("table.csv --no-groups")
    again = hpo("tune table.csv --param C=10 --param sigma=2 --out run", status=1)
    assert "10 subjects" in again.out and "add --no-groups" in again.err


def test_a_model_knows_its_files_code_for_gaps_in_python_too(table, tuned):
    table.loc[:4, "c"] = -999
    table.to_csv("table.csv", index=False)
    tuned("table.csv")
    model = load("run/model.hpo")
    assert np.array_equal(model.scores(table), model.scores(table.replace(-999, np.nan)))
