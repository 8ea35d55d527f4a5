"""Any scikit-learn estimator takes part in a comparison, as an object or as FILE.py:NAME."""

import json

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import hpo
from hpo.cli.app import execute

MODELS = """
import hpo
from sklearn.neighbors import KNeighborsClassifier

Near = KNeighborsClassifier(3)
knn = KNeighborsClassifier(), {"n_neighbors": hpo.Integer(7, 9)}
number = 3

def broken():
    return 1 / 0
"""
SMALL = {"optimizers": "random", "budget": 2, "cv": 2, "repeats": 1}


@pytest.fixture
def models(tmp_path):
    (tmp_path / "Mine.py").write_text(MODELS)
    return tmp_path / "Mine.py"


def test_an_estimator_is_the_same_rival_in_every_form(table, models):
    rivals = [f"{models}:Near", KNeighborsClassifier(3), "sklearn.svm:SVC", "RF"]
    found = hpo.compare(*table, rivals=rivals, **SMALL)
    labels = [f"untuned ({name})" for name in ("Near", "KNeighborsClassifier", "SVC", "rf")]
    assert found.optimizers == ["random", *labels, "untuned"]
    predicted = found.predictions.pivot(index="row", columns="optimizer", values="prediction")
    assert predicted[labels[0]].equals(predicted[labels[1]])


def test_a_study_file_tunes_an_estimator_beside_it(models, tmp_path, no_figures):
    study = 'data = "sklearn:iris"\noptimizers = "grid"\nbudget = 3\nrepeats = 1\ncv = 2\n'
    (tmp_path / "study.toml").write_text(study + 'rivals = ["Mine.py:knn:grid", "Mine.py:knn"]')
    command = ["run", str(tmp_path / "study.toml"), "--jobs", "1", "--out", str(tmp_path / "out")]
    assert execute(command) == execute(command) == 0
    params = pd.read_csv(tmp_path / "out/runs.csv", index_col="optimizer")["best_params"]
    assert json.loads(params["grid (knn)"])["n_neighbors"] in (7, 8, 9)
    assert json.loads(params["untuned (knn)"]) == {}


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("", "names no estimator"),
        (".missing.py:knn", "There is no file"),
        (":near", "Near"),
        (":number", "not a scikit-learn estimator"),
        (":broken", "Mine.py, line 10: ZeroDivisionError"),
        (":Near:pso", "has no space to search"),
    ],
)
def test_a_bad_rival_is_refused_with_the_remedy(table, models, ending, message):
    with pytest.raises(hpo.InputError, match=message):
        hpo.compare(*table, rivals=f"{models}{ending}", **SMALL)
