"""A comparison whose budget is raised goes on from the trials of its runs."""

import pytest

import hpo

pytestmark = [
    pytest.mark.usefixtures("no_report"),
    pytest.mark.filterwarnings("ignore:With 1 repeat"),
]


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(hpo.Comparison, "write", lambda *arguments: None)


def test_runs_keep_their_trials_and_survive_a_kill(tmp_path, table, same_runs):
    def compare(budget, **more):
        usual = {"optimizers": ["pso", "random"], "repeats": 1, "out": tmp_path}
        return hpo.compare(*table, budget=budget, **usual, **more)

    def interrupt(done, total):
        raise KeyboardInterrupt

    first = compare(4)
    journal = tmp_path / "journal.jsonl"
    before = journal.read_bytes()
    assert set(compare(9, progress=interrupt).runs["state"]) == {"pending"}
    assert journal.read_bytes() == before

    grown = compare(9)
    assert grown.runs["evaluations"].tolist() == [9, 9, 1]
    for key, history in first.histories.items():
        assert grown.histories[key].trials[: len(history.trials)] == history.trials
    assert "another budget" in grown.contexts["data"].notes[-1]

    whole = journal.read_bytes()
    same_runs(compare(9), grown)
    assert journal.read_bytes() == whole
    new_lines = whole.removeprefix(before).splitlines(keepends=True)
    for n_lines in (1, 2, 3):
        journal.write_bytes(before + b"".join(new_lines[:n_lines]))
        same_runs(compare(9), grown)


def test_runs_on_a_test_function_go_on_from_their_curves(tmp_path):
    def compare(budget):
        usual = {"optimizers": ["pso", "gwo", "woa", "grid"], "repeats": 1, "out": tmp_path}
        return hpo.compare("function:sphere:3", budget=budget, **usual)

    def get_best(curve, n_trials):
        return min(v for n, v in zip(curve.trials, curve.values, strict=True) if n <= n_trials)

    earlier = compare(30)
    for budget in (60, 200):
        grown = compare(budget)
        assert grown.runs["evaluations"].tolist()[:3] == [budget] * 3
        for key, curve in earlier.curves.items():
            assert get_best(grown.curves[key], curve.trials[-1]) == curve.values[-1]
        earlier = grown
    with pytest.raises(hpo.InputError, match="budget was 200, now 60"):
        compare(60)
