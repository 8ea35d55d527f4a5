"""What a run does to files that are already in its folder."""

import json
import subprocess
import sys
import warnings

import pytest

import hpo
from hpo.core.files import atomic_path, write_file
from hpo.reports.run import report
from tests.textbook import table

X, Y = table(0)


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "write_run_report", lambda *_: None)
    return lambda: hpo.tune(X, Y, optimizer="random", budget=3, out=tmp_path)


def test_a_repeated_run_leaves_the_users_model_and_restores_its_own(tune, tmp_path):
    path = tmp_path / "model.hpo"
    model = tune().model
    own = path.read_bytes()
    model.update(X[:5], Y[:5] + 1).save(path)
    updated = path.read_bytes()
    for _ in range(2):
        with pytest.warns(UserWarning, match="left as it is"):
            tune()
        assert path.read_bytes() == updated
    for content in (own[:100], own):
        path.write_bytes(content)
        with warnings.catch_warnings(action="error"):
            tune()
        assert path.read_bytes() == own


def test_a_resumed_run_sets_the_users_model_aside(tune, tmp_path):
    path, facts = tmp_path / "model.hpo", tmp_path / "result.json"
    model = tune().model
    own = path.read_bytes()
    facts.write_text(json.dumps(json.loads(facts.read_text()) | {"status": "interrupted"}))
    model.update(X[:5], Y[:5] + 1).save(path)
    updated = path.read_bytes()
    with pytest.warns(UserWarning, match="kept as model-earlier-1.hpo"):
        tune()
    assert (path.read_bytes(), (tmp_path / "model-earlier-1.hpo").read_bytes()) == (own, updated)


def test_the_next_write_clears_up_after_a_killed_writer_and_no_other(tmp_path):
    code = (
        "import os, sys; from hpo.core.files import atomic_path\n"
        "with atomic_path(sys.argv[1]): os._exit(0)"
    )
    (tmp_path / ".hpo-settings").mkdir()
    with atomic_path(tmp_path / "live") as scratch:
        scratch.write_text("whole")
        subprocess.run([sys.executable, "-c", code, tmp_path / "killed"], check=True)
        assert len(list(tmp_path.iterdir())) == 3
        write_file(tmp_path / "next", "")
    assert {path.name for path in tmp_path.iterdir()} == {".hpo-settings", "live", "next"}
