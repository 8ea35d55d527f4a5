"""Trials as a journal stores them, and how to recognise them in what an optimizer proposes again.

A run resumes by feeding the stored evaluations to a fresh optimizer. On another processor its
proposals differ in the last digits: NumPy's `power`, for one, rounds differently with and without
AVX-512. Such a proposal is the stored one, and the history keeps the stored digits.
"""

import math
from collections.abc import Hashable, Sequence

from hpo.search.dimensions import Uniform
from hpo.search.history import TrialResult
from hpo.search.journal import Record
from hpo.search.objective import Evaluation, Proposal
from hpo.search.space import Space

# The relative difference that rounding may cause in one batch. It is some 4,500 units in the last
# place, yet far less than any step that an optimizer means to take.
TOLERANCE_PER_BATCH = 1e-12


def make_cache_key(proposal: Proposal) -> Hashable:
    """Return a key that is equal only for proposals with the same values of the same types."""
    # 1, 1.0 and True are equal, yet mean different things to an estimator. Their reprs differ.
    return repr((proposal.rows, sorted(proposal.params.items())))


def encode_trial(proposal: Proposal, evaluation: Evaluation, cached: bool) -> Record:
    """Return a trial as the journal stores it, without the keys that would be empty."""
    record: Record = {"params": proposal.params, "seconds": evaluation.seconds}
    if evaluation.error is None:
        record["value"] = evaluation.value
        record["selection"] = evaluation.selection
    optional = {
        "rows": proposal.rows,
        "solved": evaluation.solved,
        "error": evaluation.error,
        "cached": cached,
    }
    return record | {key: value for key, value in optional.items() if value}


def decode_batch(record: Record) -> list[TrialResult]:
    """Return the trials of one line of a journal."""
    return [
        (
            Proposal(trial["params"], trial.get("rows")),
            Evaluation(
                value=trial.get("value", math.nan),
                selection=trial.get("selection", math.inf),
                solved=trial.get("solved", {}),
                seconds=trial["seconds"],
                error=trial.get("error"),
            ),
            trial.get("cached", False),
        )
        for trial in record["trials"]
    ]


class ProposalMatcher:
    """Pairs an optimizer's proposals with the stored ones that differ only by rounding.

    It remembers the pairs. An optimizer that later repeats such a proposal then gets the stored
    trial from the cache, as it would have on the processor that began the run.
    """

    def __init__(self, space: Space) -> None:
        # On a linear scale, a value near 0 is a difference of numbers as large as the ends of its
        # range, and carries their rounding error.
        self._magnitudes = {
            name: max(abs(dimension.low), abs(dimension.high))
            for name, dimension in space.items()
            if type(dimension) is Uniform
        }
        self._stored_by_key: dict[Hashable, Proposal] = {}

    def match(self, proposed: Sequence[Proposal], stored: Sequence[Proposal], batch: int) -> int:
        """Pair the proposals by position in batch number `batch`, and return how many agree.

        The tolerance grows with the number of the batch, because an optimizer that moves from its
        earlier points, as a swarm does, accumulates their rounding errors.
        """
        tolerance = TOLERANCE_PER_BATCH * (batch + 1)
        n_matched = 0
        for proposal, stored_proposal in zip(proposed, stored, strict=False):
            if proposal == stored_proposal:
                n_matched += 1
            elif self._is_close(proposal, stored_proposal, tolerance):
                self._stored_by_key[make_cache_key(proposal)] = stored_proposal
                n_matched += 1
        return n_matched

    def restore(self, proposals: list[Proposal]) -> list[Proposal]:
        """Return the proposals, with the stored one in the place of each that was paired."""
        if not self._stored_by_key:
            return proposals
        return [
            self._stored_by_key.get(make_cache_key(proposal), proposal) for proposal in proposals
        ]

    def _is_close(self, proposal: Proposal, stored: Proposal, tolerance: float) -> bool:
        if proposal.rows != stored.rows or proposal.params.keys() != stored.params.keys():
            return False
        for name, value in proposal.params.items():
            stored_value = stored.params[name]
            if isinstance(value, float) and isinstance(stored_value, float):
                absolute = tolerance * self._magnitudes.get(name, 0.0)
                if not math.isclose(value, stored_value, rel_tol=tolerance, abs_tol=absolute):
                    return False
            elif value != stored_value:
                return False
        return True
