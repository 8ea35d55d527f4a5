import optuna
import pytest

import hpo

SPACE = {
    "kind": ["a", "b"],
    "n": hpo.When("kind", "a", hpo.Integer(1, 4)),
    "x": hpo.LogUniform(0.1, 10),
    "fixed": 3,
}


def result(seed=0):
    def f(params):
        return params["x"] / (params.get("n", 2) - 1)

    return hpo.minimize(f, SPACE, optimizer="random", budget=20, seed=seed)


def test_every_trial_arrives_and_nothing_is_replaced(tmp_path):
    ours, file = result(), tmp_path / "my runs.db"
    ours.to_optuna(file)
    ours.to_optuna(file)
    with pytest.raises(hpo.InputError, match="other trials"):
        result(seed=1).to_optuna(file)
    study = optuna.load_study(study_name="random", storage=f"sqlite:///{file}")
    assert study.best_params | {"fixed": 3} == ours.best_params
    failed = [trial.state.name == "FAIL" for trial in study.trials]
    assert failed == list(ours.trials["state"] == "failed")
    assert any(failed)


def test_a_file_of_another_kind_is_refused(tmp_path):
    (file := tmp_path / "table.csv").write_text("a,b\n" * 100)
    with pytest.raises(hpo.InputError, match="cannot open"):
        result().to_optuna(file)
    assert file.read_text() == "a,b\n" * 100


def test_a_comparison_exports_a_study_a_run(tmp_path):
    file = tmp_path / "runs.db"
    space = {"x": hpo.Uniform(0, 1)}
    runs = hpo.compare(
        lambda p: p["x"], space=space, optimizers="random", budget=3, repeats=2, optuna=file
    ).runs
    found = optuna.get_all_study_summaries(f"sqlite:///{file}")
    assert {study.study_name: study.best_trial.value for study in found} == {
        f"objective / random / {run.repeat}": run.best_value for run in runs.itertuples()
    }
