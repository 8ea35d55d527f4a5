import io
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hpo.cli.app import execute


@pytest.fixture
def hpo(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder. A string is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more, status=0):
        found = execute([*command.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def tuned(hpo, monkeypatch):
    """Runs `hpo tune ... --out run` without drawing the report, and gives result.json."""
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *_: None)

    def run(arguments, fixed="--param C=10 --param sigma=2"):
        hpo(f"tune {arguments} {fixed} --out run")
        return json.loads(Path("run/result.json").read_text(encoding="utf-8"))

    return run


@pytest.fixture
def predicted(hpo):
    """Runs `hpo predict run ...`, and gives the table, as text, and the summary."""

    def run(arguments):
        shown = hpo(f"predict run {arguments}")
        return pd.read_csv(io.StringIO(shown.out), dtype=str, keep_default_na=False), shown.err

    return run


@pytest.fixture
def table(tmp_path):
    """Three separate classes, also saved as table.csv."""
    rng = np.random.default_rng(0)
    codes = np.arange(90) % 3
    frame = pd.DataFrame(rng.normal(size=(90, 3)).round(3), columns=["a", "b", "c"])
    frame["a"] += 8 * codes
    frame["b"] += 8 * (codes == 1)
    frame["label"] = np.array(["low", "mid", "high"])[codes]
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame


@pytest.fixture
def curve(tmp_path):
    """A regression table, also saved as curve.csv."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 120)
    frame = pd.DataFrame({"x": x, "height": 100 + 10 * np.sin(x) + rng.normal(size=120)})
    frame.to_csv(tmp_path / "curve.csv", index=False)
    return frame
