"""The one search loop: budget, repeated proposals, workers, stopping and the journal."""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from hpo.core.errors import InputError
from hpo.search.deadline import Deadline, Pace
from hpo.search.history import History
from hpo.search.journal import Journal, Record, version_list, versions
from hpo.search.objective import Evaluation, Objective, Proposal
from hpo.search.optimizer import Optimizer, Run, StepRun, Steps
from hpo.search.space import Space
from hpo.search.workers import Workers

Callback = Callable[[History], object]
Results = list[tuple[Proposal, Evaluation, bool]]


def run_study(
    objective: Objective,
    optimizer: Optimizer,
    budget: int,
    seed: int,
    workers: Workers | None = None,
    callback: Callback | None = None,
    journal: Journal | None = None,
    deadline: Deadline | None = None,
) -> History:
    """Search until the budget or the time is spent, the optimizer ends, the callback returns True
    or Ctrl-C.

    Batches that `journal` holds are replayed through the optimizer, not computed.
    """
    check_run(budget, seed)
    records = journal.records if journal else []
    if any("finished" in record for record in records):
        return _checked(history_from(records, budget))
    space = objective.space
    run = optimizer.start(space, budget, seed) if space.size else StepRun(_only_point(space))
    study = _Loop(objective, run, History(budget), journal, Pace(deadline) if deadline else None)
    try:
        study.replay(records)
        with closing(workers or Workers()) as running:
            study.search(running, callback)
    except KeyboardInterrupt:
        if study.history.best is None:
            raise
        study.history.status = "interrupted"
    return _checked(study.history)


def check_run(budget: Any = None, seed: Any = 0) -> None:
    if budget is not None and (not isinstance(budget, Integral) or int(budget) < 1):
        raise InputError(f"The budget is {budget!r}. Give a whole number of trials, at least 1.")
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {2**32 - 1}.")


def history_from(records: Sequence[Record], budget: int) -> History:
    """The trials that a journal holds, without running anything."""
    finished = any("finished" in record for record in records)
    history = History(budget, status="finished" if finished else "interrupted")
    batches = [record for record in records if "trials" in record]
    for record in batches:
        if "cut" not in record or record is batches[-1]:
            history.add(_results(record), record["elapsed"])
    return history


class _Loop:
    def __init__(
        self,
        objective: Objective,
        run: Run,
        history: History,
        journal: Journal | None,
        pace: Pace | None,
    ) -> None:
        self.pace = pace
        self.objective, self.run, self.history, self.journal = objective, run, history, journal
        self.known: dict[Hashable, Evaluation] = {}

    def replay(self, records: Sequence[Record]) -> None:
        for record in records:
            if "trials" not in record:
                continue
            results = _results(record)
            self.known.update((_key(proposal), evaluation) for proposal, evaluation, _ in results)
            if "cut" in record:  # the optimizer was never told of it, and proposes it again
                continue
            if self._ask() != [proposal for proposal, _, _ in results]:
                raise _mismatch(len(self.history.trials), records[0].get("versions", {}))
            self.history.add(results, record["elapsed"])

    def search(self, workers: Workers, callback: Callback | None) -> None:
        origin = time.perf_counter() - self.history.seconds
        while proposals := self._ask():
            results, scores = self._in_time(proposals, workers)
            cut = [proposal for proposal, _, _ in results] != proposals
            if not results:
                self.history.status = "timed out"
                return
            elapsed = time.perf_counter() - origin
            if self.journal:
                record: Record = {"elapsed": elapsed, "trials": [_stored(*r) for r in results]}
                self.journal.append(record | ({"cut": True} if cut else {}))
            before = self.history.best
            self.history.add(results, elapsed)
            if (best := self.history.best) is not before and best is not None:
                self.history.best_scores = scores.get(_key(best.proposal))
            if (callback and callback(self.history)) or cut:
                self.history.status = "timed out" if cut else "stopped"
                return
        self.history.status = "finished"
        if self.journal:
            self.journal.append({"finished": True})

    def _ask(self) -> list[Proposal]:
        """Tell the optimizer about the last batch, and get as much of the next as is affordable."""
        left = self.history.budget - len(self.history.trials)
        if left and self.history.batch:
            self.run.tell([trial.evaluation for trial in self.history.batch])
        return [_plain(proposal) for proposal in self.run.ask()][:left] if left else []

    def _in_time(self, proposals: list[Proposal], workers: Workers) -> tuple[Results, dict]:
        """As many as the time allows. However late, it ends with a trial on all the rows."""
        if self.pace is None:
            return self._evaluate(proposals, workers)
        results: Results = []
        scores: dict[Hashable, Any] = {}
        while waiting := proposals[len(results) :]:
            if portion := self.pace.portion(waiting[0].rows, self.history.best is not None):
                waiting = waiting[:portion]
            elif self.history.best or any(not (p.rows or e.error) for p, e, _ in results):
                break
            elif leader := self._leader(results):
                last, more = self._evaluate([Proposal(leader.params)], workers)
                return results + last, more
            else:
                waiting = waiting[:1]
            started = time.perf_counter()
            found, more = self._evaluate(waiting, workers)
            if computed := sum(not cached for _, _, cached in found):
                self.pace.took(waiting[0].rows, computed, time.perf_counter() - started)
            results, scores = results + found, scores | more
            if len(scores) > 1:  # only the best are ever needed
                best = min(scores, key=lambda key: self.known[key].selection)
                scores = {best: scores[best]}
        return results, scores

    def _leader(self, results: Results) -> Proposal | None:
        """The best on the largest subsample so far."""
        earlier = [(trial.proposal, trial.evaluation, False) for trial in self.history.trials]
        sound = [(p, e) for p, e, _ in earlier + results if e.error is None and p.rows]
        return min(sound, key=lambda t: (-(t[0].rows or 0), t[1].selection))[0] if sound else None

    def _evaluate(self, proposals: list[Proposal], workers: Workers) -> tuple[Results, dict]:
        """The results, and apart from them any scores, which are too large to keep for all."""
        keys = [_key(proposal) for proposal in proposals]
        fresh = {key: p for key, p in zip(keys, proposals, strict=True) if key not in self.known}
        evaluations = self.objective.evaluate(list(fresh.values()), workers) if fresh else []
        scores = {}
        for key, evaluation in zip(fresh, evaluations, strict=True):
            if evaluation.scores is not None:
                scores[key], evaluation = evaluation.scores, replace(evaluation, scores=None)
            self.known[key] = evaluation
        return [
            (proposal, self.known[key], fresh.pop(key, None) is None)
            for key, proposal in zip(keys, proposals, strict=True)
        ], scores


def _only_point(space: Space) -> Steps:
    yield [Proposal(params) for params in space.decode(np.empty((1, 0)))]


def _plain(proposal: Proposal) -> Proposal:
    """Without NumPy's scalars, so that it equals what the journal gives back."""
    params = {k: v.item() if isinstance(v, np.generic) else v for k, v in proposal.params.items()}
    return Proposal(params, None if proposal.rows is None else int(proposal.rows))


def _key(proposal: Proposal) -> Hashable:
    # By repr, because 1, 1.0 and True are equal and yet mean different things to an estimator.
    return repr((proposal.rows, sorted(proposal.params.items())))


def _stored(proposal: Proposal, evaluation: Evaluation, cached: bool) -> Record:
    stored: Record = {"params": proposal.params, "seconds": evaluation.seconds}
    if evaluation.error is None:
        stored |= {"value": evaluation.value, "selection": evaluation.selection}
    extras = {"rows": proposal.rows, "solved": evaluation.solved, "error": evaluation.error}
    return stored | {key: value for key, value in (extras | {"cached": cached}).items() if value}


def _results(record: Record) -> Results:
    return [
        (
            Proposal(trial["params"], trial.get("rows")),
            Evaluation(
                trial.get("value", math.nan),
                trial.get("selection", math.inf),
                trial.get("solved", {}),
                trial["seconds"],
                trial.get("error"),
            ),
            trial.get("cached", False),
        )
        for trial in record["trials"]
    ]


def _mismatch(number: int, then: dict[str, str]) -> InputError:
    return InputError(
        f"The run cannot resume: from trial {number} on, the optimizer proposes other points than "
        f"the journal holds. It was written with {version_list(then)}; installed now are "
        f"{version_list(versions())}. Install those versions again, or start anew in another "
        "folder."
    )


def _checked(history: History) -> History:
    if history.best is not None:
        return history
    causes = [trial.evaluation.error for trial in history.trials if trial.evaluation.error]
    if causes:
        raise InputError(f"All {len(causes)} trials failed. The first cause: {causes[0]}")
    raise InputError("The search ended before any trial on all the rows. Let it run longer.")
