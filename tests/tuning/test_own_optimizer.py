import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.cli.app import execute

CODE = """
import hpo
from {helper} import draw

class Mine(hpo.BoxOptimizer):
    population = 5
    Reach = 1.0

    def search(self, space, budget, rng):
        while True:
            yield self.Reach * draw(rng, space, self.population)

class Empty(hpo.BoxOptimizer):
    pass
"""
HELPER = "def draw(rng, space, n):\n    return rng.uniform(*space.bounds, (n, space.size))\n"


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The name of a module in the current folder, which imports its neighbour."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hpo.reports.comparison.report._add_figure", lambda *arguments: None)
    Path(f"{tmp_path.name}_helper.py").write_text(HELPER)
    Path(f"{tmp_path.name}.py").write_text(CODE.format(helper=f"{tmp_path.name}_helper"))
    return tmp_path.name


@pytest.mark.parametrize("suffix", [".py", ""])
def test_it_runs_in_workers_with_its_settings(suffix, mine):
    typed = (
        f"compare function:sphere:2 --centred --optimizers {mine}{suffix}:Mine,random --repeats 2"
    )
    typed += " --set mine.Reach=0 --population 4 --iterations 3 --jobs 2 --out out"
    assert execute(typed.split()) == 0
    runs = pd.read_csv("out/runs.csv").set_index("optimizer")
    assert list(runs.loc["Mine (Reach=0)", "best_value"]) == [0, 0]
    assert set(runs["evaluations"]) == {12}


def test_a_study_file_finds_it_beside_itself(mine, tmp_path, monkeypatch):
    study = f'data = "function:step:2"\nbudget = 5\nrepeats = 1\noptimizers = "{mine}.py:Mine"'
    Path("study.toml").write_text(study)
    monkeypatch.chdir(tmp_path.parent)
    assert execute(["run", f"{mine}/study.toml", "--jobs", "1", "--out", f"{mine}/out"]) == 0
    assert list(pd.read_csv(f"{mine}/out/runs.csv")["dataset"]) == ["step:2 shifted"]


@pytest.mark.parametrize(
    ("optimizer", "settings", "words"),
    [
        ("{}.py:Min", {}, "Choose from: Mine, Empty"),
        ("{}.py", {}, "like mine.py:Mine"),
        ("{}.py:Empty", {}, "no method search"),
        ("absent.py:Mine", {}, "no optimizer file"),
        ("absent:Mine", {}, "No module named 'absent'"),
        ("broken.py:Mine", {}, "broken.py, line 2: ZeroDivisionError"),
        ("{}.py:Mine", {"populaton": "3"}, "Did you mean 'population'"),
        ("{}.py:Mine", {"Reach": "far"}, "Give one like 1.0"),
    ],
)
def test_mistakes_are_named(mine, optimizer, settings, words):
    Path("broken.py").write_text("\n1 / 0")
    with pytest.raises(hpo.InputError, match=words):
        hpo.minimize("function:sphere", optimizer=optimizer.format(mine), settings=settings)


@pytest.mark.parametrize("name", ["pso", "pyswarms", "de", "ga", "gwo", "woa", "{}.py:Mine"])
def test_population_and_iterations_set_the_batches_and_the_budget(name, mine):
    found = hpo.minimize(
        "function:sphere:2", optimizer=name.format(mine), population=12, iterations=3
    )
    assert len(found.trials) == 36
    assert found.trials.groupby("batch").size().iloc[0] == 12


@pytest.mark.parametrize(
    "command",
    ["tune sklearn:iris --optimizer", "compare function:step --repeats 1 --jobs 1 --optimizers"],
)
@pytest.mark.parametrize(
    ("body", "words"),
    [("yield rng.nope", "bug.py, line 4: AttributeError"), ("return 1", "never yields")],
)
def test_a_bug_in_it_is_located(mine, capsys, command, body, words):
    head = "import hpo\nclass A(hpo.BoxOptimizer):\n def search(self, space, budget, rng):\n  "
    Path("bug.py").write_text(head + body)
    assert execute([*command.split(), "bug.py:A"]) == 1
    assert words in "".join(capsys.readouterr())


def test_an_edited_file_is_not_answered_with_the_old_runs(mine):
    options = {"optimizers": f"{mine}.py:Mine", "budget": 5, "repeats": 1, "out": "out"}
    assert hpo.compare("function:step", **options).status == "finished"
    file = Path(f"{mine}.py")
    file.write_text(file.read_text().replace("Reach * draw", "Reach + draw"))
    with pytest.raises(hpo.InputError, match="your code"):
        hpo.compare("function:step", **options)


def test_a_population_is_never_starved_in_silence():
    assert len(hpo.minimize("function:sphere:2", population=30).trials) == 1500
    with pytest.warns(UserWarning, match="only 3.3 iterations"):
        hpo.minimize("function:sphere:2", settings={"particles": 30})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"iterations": 5}, "needs a population"),
        ({"population": 5, "iterations": 5, "budget": 9}, "make 25 trials"),
        ({"population": 5, "optimizer": "tpe"}, "no setting called population"),
        ({"population": 5, "settings": {"particles": 6}}, "another population"),
    ],
)
def test_sizes_that_conflict_are_refused(options, words):
    with pytest.raises(hpo.InputError, match=words):
        hpo.minimize("function:sphere:2", **options)


class Careless(hpo.BoxOptimizer):
    """It draws from the global generators, counts on itself, and stops after two batches."""

    def __init__(self):
        self._seen = []

    def search(self, space, budget, rng):
        for _ in range(2):
            points = np.random.uniform(*space.bounds, (5, space.size))  # noqa: NPY002
            self._seen.append((yield points * random.random() / (1 + len(self._seen))))


def test_a_careless_optimizer_still_repeats_and_its_shortfalls_are_said():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    with pytest.warns(UserWarning, match="Careless gets the budget but not the population"):
        found = hpo.compare(
            "function:sphere:2", optimizers=[Careless(), "pso"], population=5, repeats=2
        )
    assert "Careless ended early, after 10 of 250 trials" in found.summary
    assert "pso ended" not in found.summary
    for run in found.runs.query("optimizer == 'Careless'").itertuples():
        alone = hpo.minimize("function:sphere:2", optimizer=Careless(), seed=run.seed)
        assert alone.best_value == run.best_value
    assert found.runs["best_value"].is_unique
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize(
    ("base", "search", "words"),
    [
        (hpo.BoxOptimizer, lambda self, space, rng: (yield), "takes other arguments"),
        (hpo.BoxOptimizer, lambda *_: (yield), "proposed nothing"),
        (hpo.BoxOptimizer, lambda *_: (yield np.ones((3, 2)), 1), "a tuple"),
        (hpo.BoxOptimizer, lambda *_: (yield np.ones((2, 3))), r"shape \(2, 3\)"),
        (hpo.BoxOptimizer, lambda *_: (yield [[np.nan, 1]]), "proposed NaN"),
        (hpo.BoxOptimizer, lambda *_: (yield [[(-1) ** 0.5, 1]]), "complex"),
        (hpo.CubeOptimizer, lambda _, space, *more: (yield space.bounds), "hpo.BoxOptimizer"),
    ],
)
def test_what_it_yields_is_checked(base, search, words):
    with pytest.raises(hpo.InputError, match=words):
        hpo.minimize("function:sphere:2", optimizer=type("Own", (base,), {"search": search}))
