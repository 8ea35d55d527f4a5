import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import hpo


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    return X, (X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 80) > 0).astype(int)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("hpo.reports.comparison.report._add_figure", lambda *arguments: None)


@pytest.fixture
def same_runs():
    def trials(comparison):
        return {
            key: [(t.params, t.value, t.batch, t.state) for t in history.trials]
            for key, history in comparison.histories.items()
        }

    def check(a, b):
        assert a.status == b.status == "finished", (a, b)
        assert a.runs.drop(columns="seconds").equals(b.runs.drop(columns="seconds"))
        assert trials(a) == trials(b)

    return check


@pytest.fixture
def crashing(tmp_path):
    """Makes optimizers that end their process before the third batch: once, or every time."""

    @dataclass(frozen=True)
    class Crashing(hpo.CubeOptimizer):  # defined in a function, so that it travels by value
        marker: str
        always: bool

        def search(self, space, budget, rng):
            for batch in range(budget):
                if batch == 2 and (self.always or not Path(self.marker).exists()):
                    Path(self.marker).touch()
                    os._exit(1)
                yield rng.random((2, space.size))

    return lambda always: Crashing(str(tmp_path / "crashed"), always)
