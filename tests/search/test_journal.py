import subprocess
import sys
from pathlib import Path

import pytest

from hpo.core.errors import InputError
from hpo.optimizers.pso import PSO
from hpo.search.dimensions import Uniform
from hpo.search.identity import Identity
from hpo.search.journal import open_journal, read_journal
from hpo.search.objective import Evaluation, FunctionObjective, Proposal
from hpo.search.optimizer import StepRun
from hpo.search.space import Space
from hpo.search.study import read_history, run_study

SPACE = {"x": Uniform(0, 1)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run" / "journal.jsonl"


def run(path, function=lambda p: abs(p["x"] - 0.3), seed=0, settings=None, **more):
    with open_journal(path, Identity(settings or {"cv": (5, 2), "data": "a"})) as journal:
        objective = FunctionObjective(function, SPACE)
        return run_study(objective, PSO(particles=2), 12, seed, journal=journal, **more)


def outline(history):
    return [(trial.batch, trial.params, trial.value, trial.state) for trial in history.trials]


def test_resumes_from_a_cut_at_any_place(path):
    unbroken = outline(run(path))
    content = path.read_bytes()
    line_ends = [index for index, byte in enumerate(content) if byte == ord("\n")]
    for cut in [0, *(end + offset for end in line_ends for offset in (-9, 0, 1))]:
        path.write_bytes(content[:cut])
        resumed = run(path)
        assert outline(resumed) == outline(read_history(read_journal(path), 12)) == unbroken
        elapsed = [trial.elapsed for trial in resumed.trials]
        assert elapsed == sorted(elapsed)


def test_a_killed_process_frees_the_folder_and_loses_no_batch(path, tmp_path):
    script = f"""
from pathlib import Path
from hpo.optimizers.pso import PSO
from hpo.search.journal import Identity, open_journal
from hpo.search.objective import FunctionObjective
from hpo.search.dimensions import Uniform
from hpo.search.study import run_study

objective = FunctionObjective(lambda p: abs(p["x"] - 0.3), dict(x=Uniform(0, 1)))
wait = lambda history: len(history.trials) == 6 and input("waiting\\n")
with open_journal(Path({str(path)!r}), Identity(dict(cv=(5, 2), data="a"))) as journal:
    run_study(objective, PSO(particles=2), 12, 0, callback=wait, journal=journal)
"""
    command, pipe = [sys.executable, "-c", script], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            assert process.stdout.readline() == "waiting\n"
            with pytest.raises(InputError, match="Another process"):
                run(path)
        finally:
            process.kill()
    calls = []
    resumed = run(path, lambda p: calls.append(p) or abs(p["x"] - 0.3))
    unbroken = run(tmp_path / "other.jsonl")
    assert outline(resumed) == outline(unbroken)
    assert calls == [trial.params for trial in unbroken.trials[6:] if not trial.cached]


def test_a_finished_run_loads_without_its_optimizer(path):
    first = run(path)
    assert run(path, lambda p: 1 / 0, seed=9).trials == first.trials


def test_every_field_of_a_trial_is_stored(path):
    proposals = [Proposal({"x": 0.1}, rows=50), Proposal({"x": "名"}), Proposal({"x": None})]

    class Solver:
        space = Space(SPACE)

        def start(self, space, budget, seed):
            return StepRun(proposals for _ in range(2))

        def evaluate(self, proposals, workers):
            solved = Evaluation(0.0, 1e-300, {"C": 1 / 3}, seconds=2.0)
            return [solved, Evaluation(0.0, 0.0), Evaluation.failure(ValueError("a\nb"), 1.0)]

    with open_journal(path, Identity({})) as journal:
        history = run_study(Solver(), Solver(), 6, 0, journal=journal)
    assert read_history(read_journal(path), 6).frame().equals(history.frame())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"cv": 3, "data": "a"}}, r"cv was \[5, 2\], now 3"),
        ({"settings": {"cv": (5, 2), "data": "b"}}, "the data differ"),
        ({"seed": 1}, "cannot resume: from trial 0.*numpy"),
    ],
)
def test_another_run_is_refused_and_nothing_is_lost(path, change, message):
    run(path, callback=lambda history: True)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        run(path, **change)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"format": 2', b'"format": 7', "format 7"), (b'{"elapsed"', b"\xff?", "Line 2 .* damaged")],
)
def test_an_unreadable_journal_is_refused_and_kept(path, old, new, message):
    run(path)
    content = path.read_bytes().replace(old, new, 1)
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        run(path)
    assert path.read_bytes() == content


def test_any_changed_byte_is_noticed(path):
    run(path)
    content = path.read_bytes()
    for place in range(0, len(content) - 1, 7):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(InputError, match=r"Line \d+ .* damaged|format 3"):
            read_journal(path)


@pytest.mark.parametrize("key", ["settings", "trials", "params", "seconds", "value", "elapsed"])
def test_a_damaged_key_is_noticed_without_checksums_too(tmp_path, key):
    stored = Path(__file__).parents[1] / "stored/format-1/run/journal.jsonl"
    (path := tmp_path / stored.name).write_text(stored.read_text().replace(f'"{key}"', '"x"', 1))
    with pytest.raises(InputError, match="damaged"):
        read_journal(path)


def test_other_data_are_named_beside_an_option_that_cannot_explain_them():
    stored = Identity({"data": "a", "seed": 0, "budget": 5}).stored()
    with pytest.raises(InputError, match="budget was 5, now 6; the data differ"):
        Identity({"data": "b", "seed": 0, "budget": 6}).check(stored, Path("run"))
    with pytest.raises(InputError, match=r"seed was 0, now 1\. Repeat"):
        Identity({"data": "b", "seed": 1, "budget": 5}).check(stored, Path("run"))
