"""The study loop turned inside out: the caller evaluates, one trial at a time and in any order.

The state is a journal's records. One with "asked" holds a proposal, and one with "told" holds the
number of that proposal and its trial.
"""

import math
from collections.abc import Hashable, Sequence
from statistics import median_low

from hpo.core.errors import InputError
from hpo.search.journal import Record
from hpo.search.objective import Evaluation, Proposal
from hpo.search.optimizer import Run, get_optimizer_name
from hpo.search.proposer import Guess, Proposer
from hpo.search.replay import ProposalMatcher, decode_batch, make_cache_key
from hpo.search.study import convert_numpy_scalars

# After this many repeats in a row the space seems used up, and a point is handed out again. More
# would find the last new points of a small discrete space, and make each such `ask` slower.
_MAX_REPEATS = 30


class Dispenser:
    """Hands out an optimizer's batches one proposal at a time.

    If the next batch is needed while proposals are open, they are told as the median loss so far,
    which steers the optimizer elsewhere (a constant liar). Once such a loss is known, the optimizer
    starts again from the true trials. One that `predicts_open_trials` starts again whenever there
    are any, since only `start_from` shows it all of them.
    """

    def __init__(self, proposer: Proposer) -> None:
        self._proposer = proposer
        self._matcher = ProposalMatcher(proposer.space)
        self._n_records = 0  # This many records have been taken in.
        self._asked: list[Proposal] = []
        self._told: dict[int, Evaluation] = {}
        self._number_by_key: dict[Hashable, int] = {}
        self._run: Run | None = None
        self._budget = 0
        self._batch: Sequence[Proposal] = ()
        self._batch_numbers: list[int] = []  # These asked proposals answer the batch so far.
        self._guessed: set[int] = set()

    def propose(self, records: Sequence[Record], budget: int) -> Proposal:
        """Return the proposal that follows the records. The caller must append it to them."""
        for record in records[self._n_records :]:
            if "asked" in record:
                self._replay(Proposal(record["asked"]), record["budget"])
            elif "told" in record:
                ((_, self._told[record["told"]], _),) = decode_batch(record)
        proposal = self._find_new_proposal(budget)
        if proposal is None:
            raise InputError(
                f"{get_optimizer_name(self._proposer.optimizer)} has nothing more to propose. "
                "Call result(), or search a wider space in another study."
            )
        self._hand_out(proposal)
        self._n_records = len(records) + 1
        return proposal

    def _replay(self, stored: Proposal, budget: int) -> None:
        """Take in a stored proposal. An optimizer that now differs will start from the trials."""
        proposal = self._find_new_proposal(budget)
        self._hand_out(stored)
        if proposal is None or not self._matcher.match([proposal], [stored], len(self._asked)):
            self._run = None

    def _hand_out(self, proposal: Proposal) -> None:
        self._number_by_key.setdefault(make_cache_key(proposal), len(self._asked))
        self._batch_numbers.append(len(self._asked))
        self._asked.append(proposal)

    def _find_new_proposal(self, budget: int) -> Proposal | None:
        """Return the next proposal. One that was asked before is answered by that trial."""
        n_repeats_left = _MAX_REPEATS + len(self._asked) - len(self._told)
        while True:
            if self._run is None or len(self._batch_numbers) == len(self._batch):
                self._ask_next_batch(budget)
            if not self._batch:
                return None
            proposal = convert_numpy_scalars(self._batch[len(self._batch_numbers)])
            number = self._number_by_key.get(make_cache_key(proposal))
            if number is None or not n_repeats_left:
                return proposal
            self._batch_numbers.append(number)
            n_repeats_left -= 1

    def _ask_next_batch(self, budget: int) -> None:
        numbers: Sequence[int] = self._batch_numbers
        self._batch_numbers = []
        needs_restart = self._proposer.takes_trials and not self._guessed.isdisjoint(self._told)
        if getattr(self._proposer.optimizer, "predicts_open_trials", False):
            needs_restart |= len(self._told) < len(self._asked)
        has_same_plan = budget == self._budget or self._proposer.keeps_first_budget
        if self._run is not None and self._batch and has_same_plan and not needs_restart:
            self._run.tell(self._answer(numbers))
            self._batch = self._run.ask()
            if self._batch:
                return
        self._guessed = set()
        self._budget = budget
        known = list(zip(self._asked, self._answer(range(len(self._asked))), strict=True))
        self._run = self._proposer.start_run(budget, known)
        self._batch = self._run.ask()

    def _answer(self, numbers: Sequence[int]) -> list[Evaluation]:
        """Return the evaluation of each asked proposal, and a guess for one that is open."""
        losses = [told.value for told in self._told.values() if told.error is None]
        # The worst loss would put a spike into a model, and the best would lure a swarm.
        guess = Guess.from_loss(median_low(losses) if losses else math.nan)
        self._guessed.update(number for number in numbers if number not in self._told)
        return [self._told.get(number, guess) for number in numbers]
