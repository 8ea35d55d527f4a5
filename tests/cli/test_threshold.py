import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute


@pytest.mark.parametrize(
    ("edges", "named", "positive"),
    [([0.6], [], "b"), ([-0.6], [], "a"), ([-1, 1], ["--positive", "c"], "c")],
)
def test_predictions_and_scores_follow_the_threshold(edges, named, positive, tmp_path, capsys):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["u", "v"])
    y = pd.Series(
        np.array(list("abc"))[np.digitize(X["u"] + rng.normal(size=200), edges)], name="y"
    )
    model = hpo.tune(X, y, optimizer="random", budget=5).model
    model.save(tmp_path / "model.hpo")
    X.assign(y=y).to_csv(rows := tmp_path / "rows.csv", index=False)
    command = ["predict", str(tmp_path), str(rows), "--out", str(tmp_path / "out.csv"), "--proba"]
    assert execute([*command, "--threshold", "0.2", *named]) == 0
    found = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(found.iloc[:, 1:], model.predict_proba(X))
    assert ((found["prediction"] == positive) == (found[f"probability_{positive}"] >= 0.2)).all()
    assert (found["prediction"] != model.predict(X)).any()
    assert f"accuracy {(found['prediction'] == y).mean():g}" in capsys.readouterr().out
    assert execute([*command, "--threshold", "20"]) == 1
    assert execute([*command, "--threshold", "0.2"]) == bool(named)
