"""The scores of predictions that come a block at a time."""

from dataclasses import dataclass, field, replace

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.core.errors import InputError
from hpo.core.rows import predict_codes
from hpo.data.dataset import list_target_names
from hpo.model.model import Model

# This holds the usual scores, named as in result.json.
Scores = dict[str, float]


@dataclass(frozen=True)
class TallySummary:
    """The scores on the rows that have a target."""

    n_rows: int
    scores: Scores
    by_target: dict[str, Scores] = field(default_factory=dict)  # This is empty for one target.
    n_unknown_labels: int = 0


def score_each_target(model: Model, held_out: HeldOut) -> dict[str, dict[str, Scores]]:
    """Return the usual scores of each of several targets under "targets", or nothing for one."""
    n_targets = len(held_out.scores)
    if model.classes is not None or n_targets == 1:
        return {}
    scores = {}
    for j, name in enumerate(list_target_names(model.layout, model.target, n_targets)):
        one_target = replace(held_out, truth=held_out.truth[:, [j]], scores=held_out.scores[[j]])
        scores[name] = one_target.compute_usual_scores(model.task)
    return {"targets": scores}


class Tally:
    """Collects a model's scores and the true targets, block by block.

    With more than two classes it keeps only each row's predicted class, so that its memory does
    not grow with their number. The AUC is then unknown.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._blocks: list[HeldOut] = []
        self._n_classes = 0 if model.classes is None else len(model.classes)
        self._is_multiclass = self._n_classes > 2

    def add(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Add a block's scores, (rows, outputs), and its targets, of which some may be missing."""
        if not self._n_classes and y[0].size != scores.shape[1]:
            return  # The file lacks some of the model's targets.
        try:
            block = HeldOut.from_scores(self.model, scores, y, weights)
        except InputError:  # No row of the block has a target.
            return
        if self._is_multiclass:
            block = replace(block, scores=predict_codes(block.scores)[None])
        self._blocks.append(block)

    def summarize(self) -> TallySummary | None:
        """Score all the blocks. Return None without targets."""
        if not self._blocks:
            return None
        truth = np.concatenate([block.truth for block in self._blocks])
        outputs = np.concatenate([block.scores for block in self._blocks], axis=1)
        weights = np.concatenate([block.weights for block in self._blocks])
        if self._is_multiclass:
            held_out = self._count_confusions(truth, outputs[0], weights)
        else:
            held_out = HeldOut(truth, outputs, weights, np.arange(len(truth)))
        held_out = replace(held_out, costs=self.model.costs)
        scores = held_out.compute_usual_scores(self.model.task)
        if self._is_multiclass:
            scores.pop("auc", None)
        return TallySummary(
            n_rows=len(truth),
            scores=scores,
            by_target=score_each_target(self.model, held_out).get("targets", {}),
            # An unknown label has the code after the last class.
            n_unknown_labels=int((truth == self._n_classes).sum()) if self._n_classes else 0,
        )

    def _count_confusions(
        self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray
    ) -> HeldOut:
        """Return one row for each cell of the confusion matrix, with the weight of its rows."""
        totals = np.bincount(truth * self._n_classes + predicted, weights)
        cells = np.flatnonzero(totals)
        cell_truth, cell_predicted = np.divmod(cells, self._n_classes)
        one_hot = np.arange(self._n_classes)[:, None] == cell_predicted
        return HeldOut(cell_truth, one_hot, totals[cells], np.arange(len(cells)))
