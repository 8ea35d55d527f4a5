"""Files that released versions wrote still open, and still mean the same."""

import json
import shutil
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
    assert result.best_value == pytest.approx(written["best_so_far"].iloc[-1], rel=1e-14)
    assert result.trials["state"].tolist() == written["state"].tolist()
    columns = ["C", "sigma", "value", "selection"]
    np.testing.assert_allclose(result.trials[columns], written[columns])
    assert result.model.params == result.best_params


def test_its_model_still_lines_up_a_file(tmp_path):
    arguments = ["predict", STORED / "run", STORED / "rows.csv", "--out", tmp_path / "out.csv"]
    assert execute(list(map(str, arguments))) == 0
    assert (tmp_path / "out.csv").read_text() == (STORED / "run" / "predictions.csv").read_text()


def table(rows=None):
    frame = pd.read_csv(STORED / "table.csv", nrows=rows)
    return frame.drop(columns="grade"), frame["grade"]


def command(line, out):
    """Run an `hpo` command whose second word is a stored file."""
    name, file, *options = line.split()
    assert execute([name, str(STORED / file), *options, "--jobs", "1", "--out", str(out)]) == 0


# The calls that began the folders in unfinished/. Repeating one resumes its folder.
RUNS = {
    "pso": lambda out, **more: hpo.tune(*table(80), optimizer="pso", budget=16, out=out, **more),
    "auto": lambda out, **more: hpo.tune(*table(), test_size=0.1, out=out, **more),
    "options": lambda out, **more: hpo.tune(
        *table(120),
        optimizer=hpo.PSO(particles=3),
        budget=12,
        seed=3,
        space={"C": (0.1, 1000)},
        kernel=["rbf", "laplace"],
        metric="macro_f1",
        cv=3,
        sample_weight=1 + np.arange(120) % 3,
        class_weight={"low": 2},
        scale="robust",
        pca=3,
        centres=20,
        test_size=0.2,
        refit_all=True,
        out=out,
        **more,
    ),
    "minimize": lambda out, **more: hpo.minimize(
        hpo.CrossValidation(*table(80), cv=3), budget=16, out=out, **more
    ),
    "command": lambda out: command(
        "tune table.csv --optimizer pso --set particles=3 --budget 9 --cv 2 --param C=1:100", out
    ),
}
STUDIES = {
    "study": lambda out: command("run study.toml", out),
    "compare": lambda out: hpo.compare(
        *table(80), optimizers=["pso", "auto"], budget=8, repeats=2, cv=3, out=out
    ),
}


def journal_trials(folder):
    lines = (folder / "journal.jsonl").read_text("utf-8").splitlines()
    return [trial for line in lines for trial in json.loads(line).get("trials", ())]


def assert_same_rows(found, expected):
    """Columns may be added, and times vary."""
    found, expected = pd.read_csv(found), pd.read_csv(expected)
    columns = [name for name in expected if name not in ("seconds", "elapsed")]
    pd.testing.assert_frame_equal(found[columns], expected[columns], rtol=1e-6)


def resumed(name, tmp_path):
    stored = STORED / "unfinished" / name
    out = shutil.copytree(stored, tmp_path / name)
    lines = (out / "journal.jsonl").read_text().splitlines(keepends=True)
    others = [line for line in lines if json.loads(line).get("run", "  ")[1] != "auto"]
    (out / "journal.jsonl").write_text("".join(others))  # auto has changed, and starts anew
    before = journal_trials(out)
    (RUNS | STUDIES)[name](out)
    after = journal_trials(out)
    assert 0 < len(before) < len(after)
    assert after[: len(before)] == before  # a trial computed again would have other seconds
    return out


@pytest.mark.parametrize("name", ["auto", "compare"])
def test_unfinished_work_of_an_earlier_auto_is_refused_and_left_intact(name, tmp_path):
    stored = STORED / "unfinished" / name
    out = shutil.copytree(stored, tmp_path / name)
    with pytest.raises(hpo.InputError, match="an earlier auto"):
        (RUNS | STUDIES)[name](out)
    assert (out / "journal.jsonl").read_bytes() == (stored / "journal.jsonl").read_bytes()


@pytest.mark.parametrize("name", sorted(RUNS.keys() - {"auto"}))
def test_an_unfinished_run_resumes_to_the_same_trials(name, tmp_path):
    out = resumed(name, tmp_path)
    assert_same_rows(out / "trials.csv", STORED / "unfinished" / f"{name}.csv")
    result = hpo.load_result(out)
    assert result.status == "finished"
    seconds = [trial["seconds"] for trial in journal_trials(STORED / "unfinished" / name)]
    assert result.trials["seconds"].tolist()[: len(seconds)] == seconds
    assert len(journal_trials(out)) == len(result.trials)


def test_a_stopped_run_opens_with_its_best_so_far():
    result = hpo.load_result(STORED / "unfinished" / "pso")
    whole = pd.read_csv(STORED / "unfinished" / "pso.csv")
    assert result.status == "stopped"
    assert 0 < len(result.trials) < len(whole)
    assert result.best_value == pytest.approx(whole["best_so_far"][len(result.trials) - 1])
    assert result.model.params == result.best_params


@pytest.mark.parametrize("name", STUDIES)
def test_an_unfinished_study_resumes_to_the_same_runs(name, tmp_path):
    out = resumed(name, tmp_path)
    columns = ["optimizer", "repeat", "best_value", "test_value", "evaluations", "best_params"]
    found, expected = (
        pd.read_csv(folder / "runs.csv")[columns].query("optimizer != 'auto'")
        for folder in (out, STORED / name)
    )
    for params, stored in zip(found.pop("best_params"), expected.pop("best_params"), strict=True):
        assert json.loads(params) == pytest.approx(json.loads(stored), rel=1e-9)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


@pytest.mark.parametrize("name", STUDIES)
def test_a_finished_study_gives_its_tables_again_without_a_trial(name, tmp_path):
    out = shutil.copytree(STORED / name, tmp_path / name)
    tables = ["runs.csv", "summary.csv", "pairs.csv"]
    for file in tables:
        (out / file).unlink()
    STUDIES[name](out)
    assert journal_trials(out) == journal_trials(STORED / name)
    for file in tables:
        assert_same_rows(out / file, STORED / name / file)
