"""The scores of predictions that come a block at a time."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hpo.assessment.held_out import HeldOut
from hpo.core.errors import InputError
from hpo.core.rows import predict_codes
from hpo.data.dataset import target_names
from hpo.model.model import Model


def scores_by_target(model: Model, held_out: HeldOut) -> dict[str, Any]:
    """The usual scores of each of several targets, under "targets". Nothing for one target."""
    if model.classes is not None or len(held_out.scores) == 1:
        return {}
    each = {
        name: replace(held_out, truth=held_out.truth[:, [j]], scores=held_out.scores[[j]])
        for j, name in enumerate(target_names(model.layout, model.target, len(held_out.scores)))
    }
    return {"targets": {name: own.usual_scores(model.task) for name, own in each.items()}}


class Tally:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._parts: list[HeldOut] = []
        # With a score for each class, only the decisions are kept.
        self._many = model.classes is not None and len(model.classes) > 2

    def add(self, scores: np.ndarray, y: np.ndarray) -> None:
        if self.model.classes is None and y[0].size != scores.shape[1]:
            return  # the file lacks some of the model's targets
        with suppress(InputError):  # raised where no row of the block has a label
            part = HeldOut.of(self.model, scores, y)
            kept = predict_codes(part.scores)[None] if self._many else part.scores
            self._parts.append(replace(part, scores=kept))

    def scores(self, margin: np.ndarray | None = None) -> dict[str, Any] | None:
        """The usual scores on the rows that have a target, named as in result.json."""
        if not self._parts:
            return None
        truth = np.concatenate([part.truth for part in self._parts])
        scores = np.concatenate([part.scores for part in self._parts], axis=1)
        weights: np.ndarray = np.ones(len(truth))
        found: dict[str, Any] = {"rows": len(truth)}
        if (classes := self.model.classes) is not None:
            found["unknown_labels"] = int((truth == len(classes)).sum())
        if classes is not None and self._many:  # each cell of the confusion matrix, weighted
            cells, weights = np.unique(truth * len(classes) + scores[0], return_counts=True)
            truth, decided = np.divmod(cells, len(classes))
            scores = np.arange(len(classes))[:, None] == decided
        whole = HeldOut(truth, scores, weights, np.arange(len(truth)))
        if margin is not None:
            found["coverage"] = whole.coverage(margin)
        found |= scores_by_target(self.model, whole)
        usual = whole.usual_scores(self.model.task).items()
        return found | {key: score for key, score in usual if not (self._many and key == "auc")}
