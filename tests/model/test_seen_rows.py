import numpy as np
import pandas as pd
import pytest

from hpo.cli.app import execute
from hpo.model.seen_rows import SeenRows
from tests.textbook import fitted, table


@pytest.mark.parametrize(("rows", "said"), [(slice(40, 90), "20 of"), (slice(60, 90), None)])
def test_predict_says_when_it_scores_training_rows(tmp_path, capsys, rows, said):
    X, y = table(2, 90)
    X[::7, 0] = np.nan
    frame = pd.DataFrame(X.round(4), columns=[*"abcd"]).assign(y=y)
    fitted(frame[[*"abcd"]][:60], frame["y"][:60]).model.save(tmp_path / "model.hpo")
    frame[rows].to_csv(tmp_path / "rows.csv", index=False)
    assert execute(["predict", str(tmp_path), str(tmp_path / "rows.csv")]) == 0
    text = capsys.readouterr().err
    assert "Scores on" in text
    assert ("trained on" in text) == bool(said)
    assert not said or said in text


def test_a_large_table_keeps_a_sample_that_tells_the_share():
    X = np.random.default_rng(0).integers(1000, size=(40_000, 4)).astype(float)
    seen = SeenRows.from_matrix(X[:30_000])
    found, checked = seen.count_matches(X[20_000:])
    assert len(seen.hashes) == 5_000
    assert found / checked == pytest.approx(0.5, abs=0.03)
    assert seen.count_matches(X[30_000:])[0] == 0
