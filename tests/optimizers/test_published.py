"""The published methods end where their authors' MATLAB code does.

The medians are those of docs/benchmarks.md: 30 members, 100 iterations and 10 dimensions.
"""

import json

import numpy as np
import pytest

import hpo
from hpo.optimizers import make_optimizer
from hpo.search.curve import minimize_test_function
from hpo.search.functions import StandardFunction

# On the shifted sphere and the shifted Rastrigin function.
AUTHORS_MEDIANS = {
    "gwo": (0.68, 17),
    "woa": (960, 53),
    "ssa": (3.7, 30),
    "hho": (790, 55),
    "dbo": (0.1, 33),
}


def median_best(name, function):
    optimizer = make_optimizer(name, {"population": 30})
    budget = 3450 if name == "hho" else 3000  # The hawks' second dives are trials too.
    runs = [minimize_test_function(function, optimizer, budget, seed) for seed in range(15)]
    return np.median([curve.values[-1] for curve, _ in runs])


@pytest.mark.parametrize("name", AUTHORS_MEDIANS)
def test_the_results_are_near_those_of_the_authors_code(name):
    on_sphere, on_rastrigin = AUTHORS_MEDIANS[name]
    assert 1 / 8 < median_best(name, StandardFunction("sphere", 10)) / on_sphere < 8
    assert 1 / 2 < median_best(name, StandardFunction("rastrigin", 10)) / on_rastrigin < 2


def test_a_run_with_the_earlier_share_of_sentinels_is_not_taken_for_the_default(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("hpo.search.journal.CURRENT_METHOD", 2)
    monkeypatch.setattr("hpo.reports.run.report.write_run_report", lambda *arguments: None)
    options = {"optimizer": "ssa", "budget": 100, "out": tmp_path}
    earlier = {"settings": {"sentinels": 0.1}}
    hpo.minimize("function:sphere:2", callback=lambda history: True, **options, **earlier)
    journal = tmp_path / "journal.jsonl"
    stored = journal.read_text()
    # Release 0.2.0 wrote just this for its default.
    assert json.loads(stored.splitlines()[0])["settings"]["optimizer settings"] == {
        "type": "Sparrow"
    }
    with pytest.raises(
        hpo.InputError, match=r'was 0\.1, now 0\.2.* add settings={"sentinels": 0.1}'
    ):
        hpo.minimize("function:sphere:2", **options)
    assert journal.read_text() == stored
    assert len(hpo.minimize("function:sphere:2", **options, **earlier).trials) == 100


def test_a_study_with_the_earlier_share_of_sentinels_does_not_grow_with_the_new(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(hpo.Comparison, "write", lambda *arguments: None)
    earlier = {"ssa": {"optimizer": "ssa", "settings": {"sentinels": 0.1}}}
    hpo.compare("function:sphere:2", optimizers=earlier, repeats=1, out=tmp_path)
    with pytest.raises(hpo.InputError, match=r"sentinels .* was 0\.1, now 0\.2"):
        hpo.compare("function:sphere:2", optimizers="ssa", repeats=2, out=tmp_path)


def test_a_study_of_the_last_release_opens_with_the_share_that_it_had(tmp_path, monkeypatch):
    monkeypatch.setattr(hpo.Comparison, "write", lambda *arguments: None)
    earlier = {"ssa": {"optimizer": "ssa", "settings": {"sentinels": 0.1}}}
    with monkeypatch.context() as patch:  # This writes the journal as release 0.2.0 did.
        patch.setattr("hpo.search.journal.CURRENT_METHOD", 2)
        hpo.compare("function:sphere:2", optimizers=earlier, repeats=1, out=tmp_path)
    stored = (tmp_path / "journal.jsonl").read_bytes()
    opened = hpo.compare("function:sphere:2", optimizers="ssa", repeats=1, out=tmp_path)
    assert (tmp_path / "journal.jsonl").read_bytes() == stored
    assert "ssa has sentinels=0.1 here" in opened.summary
    grown = hpo.compare("function:sphere:2", optimizers="ssa", repeats=2, out=tmp_path)
    expected = hpo.compare("function:sphere:2", optimizers=earlier, repeats=2)
    assert grown.losses().equals(expected.losses())
