"""The one search loop: budget, repeated proposals, workers, stopping and the journal."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from numbers import Integral

import numpy as np

from hpo.core.errors import InputError
from hpo.search.deadline import Deadline, Pace
from hpo.search.history import History, TrialResult
from hpo.search.journal import Journal, Record, format_versions, read_versions
from hpo.search.objective import Evaluation, Objective, Proposal
from hpo.search.optimizer import Optimizer, Run, StepRun, Steps
from hpo.search.replay import ProposalMatcher, decode_batch, encode_trial, make_cache_key
from hpo.search.space import Space
from hpo.search.workers import Workers

Callback = Callable[[History], object]
_ScoresByKey = dict[Hashable, object]

# NumPy's legacy generator and scikit-learn take seeds below this.
_SEED_LIMIT = 2**32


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
    """Search the objective's space, and return the history, which always has a best trial.

    The search ends when the budget or the time is spent, the optimizer has no more proposals, the
    callback returns True, or the user presses Ctrl-C. Batches that `journal` already holds are
    replayed through the optimizer, not computed.
    """
    check_budget_and_seed(budget, seed)
    records = journal.records if journal else []
    if _is_finished(records):
        return _require_best_trial(read_history(records, budget))
    space = objective.space
    run = optimizer.start(space, budget, seed) if space.size else StepRun(_propose_fixed(space))
    loop = _SearchLoop(
        objective=objective,
        run=run,
        history=History(budget),
        journal=journal,
        pace=Pace(deadline) if deadline else None,
    )
    try:
        loop.replay(records)
        with closing(workers or Workers()) as open_workers:
            loop.search(open_workers, callback)
    except KeyboardInterrupt:
        if loop.history.best is None:
            raise
        loop.history.status = "interrupted"
    return _require_best_trial(loop.history)


def check_budget_and_seed(budget: object = None, seed: object = 0) -> None:
    """Raise an InputError unless the budget and the seed are usable. The budget may be None."""
    if budget is not None and (not isinstance(budget, Integral) or int(budget) < 1):
        raise InputError(f"The budget is {budget!r}. Give a whole number of trials, at least 1.")
    if not isinstance(seed, Integral) or not 0 <= int(seed) < _SEED_LIMIT:
        raise InputError(f"The seed is {seed!r}. Give a whole number from 0 to {_SEED_LIMIT - 1}.")


def read_history(records: Sequence[Record], budget: int) -> History:
    """Return the trials that a journal holds, without running anything."""
    history = History(budget, status="finished" if _is_finished(records) else "interrupted")
    batches = [record for record in records if "trials" in record]
    for record in batches:
        # A batch that a timeout cut short appears again in full if the run went on.
        if "cut" not in record or record is batches[-1]:
            history.add(decode_batch(record), record["elapsed"])
    return history


class _SearchLoop:
    """Passes batches between one optimizer and one objective, and records them."""

    def __init__(
        self,
        objective: Objective,
        run: Run,
        history: History,
        journal: Journal | None,
        pace: Pace | None,
    ) -> None:
        self.objective = objective
        self.run = run
        self.history = history
        self.journal = journal
        self.pace = pace
        self._cache: dict[Hashable, Evaluation] = {}
        self._matcher = ProposalMatcher(objective.space)
        # These are the stored beginnings of the batch that the optimizer will propose next.
        self._cut_batches: list[list[Proposal]] = []

    def replay(self, records: Sequence[Record]) -> None:
        """Bring the optimizer, the cache and the history to where the journal ends."""
        for record in records:
            if "trials" not in record:
                continue
            results = decode_batch(record)
            for proposal, evaluation, _ in results:
                self._cache[make_cache_key(proposal)] = evaluation
            stored = [proposal for proposal, _, _ in results]
            if "cut" in record:
                # The optimizer was never told of this batch, and will propose it again.
                self._cut_batches.append(stored)
                continue
            proposed = self._ask_optimizer()
            n_matched = self._matcher.match(proposed, stored, self.history.next_batch_number)
            if not n_matched == len(proposed) == len(stored):
                stored_versions = records[0].get("versions", {})
                raise _build_mismatch_error(len(self.history.trials), stored_versions)
            self._cut_batches.clear()
            self.history.add(results, record["elapsed"])

    def search(self, workers: Workers, callback: Callback | None) -> None:
        """Evaluate batches until the search ends, and leave the reason in the history's status."""
        started = time.perf_counter() - self.history.seconds
        while proposals := self._ask_next_batch():
            results, scores = self._evaluate_in_time(proposals, workers)
            if not results:
                self.history.status = "timed out"
                return
            is_cut = [proposal for proposal, _, _ in results] != proposals
            self._record_batch(results, scores, time.perf_counter() - started, is_cut)
            wants_stop = callback(self.history) if callback else False
            if wants_stop or is_cut:
                self.history.status = "timed out" if is_cut else "stopped"
                return
        self.history.status = "finished"
        if self.journal:
            self.journal.append({"finished": True})

    def _record_batch(
        self, results: list[TrialResult], scores: _ScoresByKey, elapsed: float, is_cut: bool
    ) -> None:
        if self.journal:
            trials = [encode_trial(*result) for result in results]
            record: Record = {"elapsed": elapsed, "trials": trials}
            if is_cut:
                record["cut"] = True
            self.journal.append(record)
        previous_best = self.history.best
        self.history.add(results, elapsed)
        best = self.history.best
        if best is not None and best is not previous_best:
            self.history.best_scores = scores.get(make_cache_key(best.proposal))

    def _ask_optimizer(self) -> list[Proposal]:
        """Tell the optimizer of the last batch, and return as much of the next as is affordable."""
        remaining = self.history.budget - len(self.history.trials)
        if not remaining:
            return []
        if self.history.batch:
            self.run.tell([trial.evaluation for trial in self.history.batch])
        return [_convert_numpy_scalars(proposal) for proposal in self.run.ask()][:remaining]

    def _ask_next_batch(self) -> list[Proposal]:
        """Return the next batch, in which a proposal that the journal holds has its digits."""
        proposals = self._ask_optimizer()
        while self._cut_batches:
            self._matcher.match(proposals, self._cut_batches.pop(), self.history.next_batch_number)
        return self._matcher.restore(proposals)

    def _evaluate_in_time(
        self, proposals: list[Proposal], workers: Workers
    ) -> tuple[list[TrialResult], _ScoresByKey]:
        """Evaluate as many of the proposals as the time allows.

        However late it is, the search does not end without a trial on all the rows.
        """
        if self.pace is None:
            return self._evaluate(proposals, workers)
        results: list[TrialResult] = []
        scores: _ScoresByKey = {}
        while waiting := proposals[len(results) :]:
            rows = waiting[0].rows
            n_trials = self.pace.count_affordable(rows, has_best=self.history.best is not None)
            if not n_trials:
                if self._has_full_trial(results):
                    break
                leader = self._find_subsample_leader(results)
                if leader is not None:
                    last_results, last_scores = self._evaluate([Proposal(leader.params)], workers)
                    return results + last_results, last_scores
                n_trials = 1
            started = time.perf_counter()
            new_results, new_scores = self._evaluate(waiting[:n_trials], workers)
            n_computed = sum(not cached for _, _, cached in new_results)
            if n_computed:
                self.pace.record(rows, n_computed, time.perf_counter() - started)
            results += new_results
            scores |= new_scores
            if len(scores) > 1:
                # Only the scores of the best trial are ever needed.
                best_key = min(scores, key=lambda key: self._cache[key].selection)
                scores = {best_key: scores[best_key]}
        return results, scores

    def _has_full_trial(self, results: list[TrialResult]) -> bool:
        """Tell whether a trial on all the rows has succeeded, earlier or among `results`."""
        if self.history.best is not None:
            return True
        return any(
            not proposal.rows and not evaluation.error for proposal, evaluation, _ in results
        )

    def _find_subsample_leader(self, results: list[TrialResult]) -> Proposal | None:
        """Return the best proposal on the largest subsample so far, if there is one."""
        trials = [(trial.proposal, trial.evaluation) for trial in self.history.trials]
        trials += [(proposal, evaluation) for proposal, evaluation, _ in results]
        ranked = [
            ((-proposal.rows, evaluation.selection), proposal)
            for proposal, evaluation in trials
            if evaluation.error is None and proposal.rows
        ]
        if not ranked:
            return None
        _, leader = min(ranked, key=lambda candidate: candidate[0])
        return leader

    def _evaluate(
        self, proposals: list[Proposal], workers: Workers
    ) -> tuple[list[TrialResult], _ScoresByKey]:
        """Evaluate the proposals that the cache lacks, and return a result for every proposal.

        The scores come apart from the results, because they are too large to keep for all trials.
        """
        keys = [make_cache_key(proposal) for proposal in proposals]
        uncached = {
            key: proposal
            for key, proposal in zip(keys, proposals, strict=True)
            if key not in self._cache
        }
        evaluations = self.objective.evaluate(list(uncached.values()), workers) if uncached else []
        scores: _ScoresByKey = {}
        for key, evaluation in zip(uncached, evaluations, strict=True):
            if evaluation.scores is not None:
                scores[key] = evaluation.scores
                evaluation = replace(evaluation, scores=None)
            self._cache[key] = evaluation
        results = []
        for key, proposal in zip(keys, proposals, strict=True):
            # Of equal proposals within one batch, only the first counts as computed.
            cached = uncached.pop(key, None) is None
            results.append((proposal, self._cache[key], cached))
        return results, scores


def _is_finished(records: Sequence[Record]) -> bool:
    return any("finished" in record for record in records)


def _propose_fixed(space: Space) -> Steps:
    """Yield the only point of a space in which every parameter is fixed."""
    yield [Proposal(params) for params in space.decode(np.empty((1, 0)))]


def _convert_numpy_scalars(proposal: Proposal) -> Proposal:
    """Return the proposal in Python's own types, so that it equals what a journal gives back."""
    params = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in proposal.params.items()
    }
    return Proposal(params, None if proposal.rows is None else int(proposal.rows))


def _build_mismatch_error(trial_number: int, stored_versions: dict[str, str]) -> InputError:
    return InputError(
        f"The run cannot resume: from trial {trial_number} on, the optimizer proposes other points "
        f"than the journal holds. It was written with {format_versions(stored_versions)}; "
        f"installed now are {format_versions(read_versions())}. Install those versions again, or "
        f"start anew in another folder."
    )


def _require_best_trial(history: History) -> History:
    """Return the history if it has a best trial, and otherwise raise an error that says why not."""
    if history.best is not None:
        return history
    causes = [trial.evaluation.error for trial in history.trials if trial.evaluation.error]
    if causes:
        raise InputError(f"All {len(causes)} trials failed. The first cause: {causes[0]}")
    raise InputError("The search ended before any trial on all the rows. Let it run longer.")
