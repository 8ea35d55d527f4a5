"""What a search returns, and how it is stored in and loaded from a run's folder."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpo.assessment.held_out import HeldOut
from hpo.core.describing import describe_setting, to_plain_json
from hpo.core.errors import InputError, check_format
from hpo.data.dataset import Dataset
from hpo.model.file import load
from hpo.model.model import Model
from hpo.results.importance import PermutationImportance
from hpo.results.lazy_reports import reports
from hpo.results.predictions import Predictions
from hpo.results.probes import Probes
from hpo.search.history import History
from hpo.search.journal import JOURNAL, read_journal, versions
from hpo.search.optimizer import name_of
from hpo.search.space import Params, Space
from hpo.search.study import history_from
from hpo.validation.objective import CrossValidation

FORMAT = 1


@dataclass(repr=False)
class Result:
    """`facts` is the content of result.json; docs/formats.md describes it.

    The last five fields exist only in the process that ran the search: figures draw on them.
    """

    history: History
    facts: dict[str, Any]
    model: Model | None = None
    objective: Any = None
    test_rows: Dataset | None = None
    held_out: HeldOut | None = None  # on the test rows, or else on the out-of-fold rows
    influence: np.ndarray | None = None  # each training row's |α|
    predicted: Predictions | None = None  # by the model that was tested

    def __repr__(self) -> str:
        best = f"best_params={self.best_params}, best_value={self.best_value:.6g}"
        return f"Result({self.optimizer}, {best})"

    def _repr_html_(self) -> str:
        return reports().result_html(replace(self, facts=self.all_facts()))

    @property
    def best_params(self) -> Params:
        return dict(self.facts["best_params"])

    @property
    def best_value(self) -> float:
        return self.facts["best_value"]

    @property
    def optimizer(self) -> str:
        return self.facts["optimizer"]

    @property
    def seconds(self) -> float:
        return self.facts["seconds"]

    @property
    def status(self) -> str:
        return self.history.status

    @property
    def edges(self) -> dict[str, str]:
        """The best parameters that lie on the edge of a range that the user gave."""
        return self.facts["edges"]

    @property
    def test(self) -> dict[str, Any] | None:
        return self.facts.get("test")

    @cached_property
    def space(self) -> Space:
        return Space.from_json(self.facts["space"])

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.history.frame()

    @cached_property
    def predictions(self) -> pd.DataFrame | None:
        """The content of predictions.csv."""
        return self.predicted.frame() if self.predicted else None

    @cached_property
    def probes(self) -> Probes:
        """The extra evaluations that figures such as the landscape need."""
        if self.objective is None:
            raise InputError(
                "This figure needs extra evaluations, and a loaded result holds no data. Repeat "
                "the call or command with the same out folder: it repeats no trial."
            )
        return Probes(self.objective, self.history, self.space)

    @cached_property
    def importances(self) -> pd.Series | None:
        """Each input column's share in what the model relies on, the largest first.

        None where there are no columns: for images, and for `minimize`.
        """
        if self.facts.get("options", {}).get("features") is not None or "task" not in self.facts:
            return None
        shares = self.facts.get("importances") or self.reliance.shares()
        return pd.Series(shares, name="importance")

    @cached_property
    def reliance(self) -> PermutationImportance:
        """The extra predictions that importances and effect curves need."""
        if self.objective is None or self.model is None:
            raise InputError(
                "Importances and effects need the rows, and a loaded result holds none. Repeat the "
                "call or command with the same out folder: it repeats no trial."
            )
        return PermutationImportance(self.model, self.objective)

    def all_facts(self) -> dict[str, Any]:
        """`facts`, with those that are computed only when they are shown or stored."""
        facts = self.facts | (
            {"scores": to_plain_json(self.predicted.scores())} if self.predicted else {}
        )
        with suppress(InputError):  # the report gives the reason
            if self.importances is not None:
                facts["importances"] = self.importances.to_dict()
        return facts

    def estimator(self) -> Any:
        """An unfitted scikit-learn estimator. Fitted on the same raw rows, it is `model`."""
        if self.model is None:
            raise InputError(
                "This result holds no model. Use the result that hpo.tune returns, or load the "
                "folder of a run that wrote a model.hpo."
            )
        self.model.refuse_forecast("an estimator")
        from hpo.results.estimator import estimator_of

        return estimator_of(self.facts, self.model, self.objective)

    def to_optuna(self, storage: Any = None, name: str | None = None) -> Any:
        """The trials as an Optuna study, in memory or in a SQLite file for optuna-dashboard."""
        from hpo.results.optuna_export import export, open_storage

        return export(self.history, self.space, open_storage(storage), name or self.optimizer)

    def __getattr__(self, name: str) -> Any:
        """`result.plot_x(...)` is `hpo.reports.plot_x(result, ...)`."""
        if name.startswith("plot_") and hasattr(reports(), name):
            return getattr(reports(), name).__get__(self)
        raise AttributeError(f"A Result has no attribute {name!r}")


def search_facts(history: History, objective: Any, optimizer: Any) -> dict[str, Any]:
    """The facts that every result has."""
    assert history.best is not None
    best, space = history.best.params, objective.space
    given = space  # the parameters whose range the user set
    if isinstance(objective, CrossValidation):
        space, given = objective.full_space, objective.family.given
    return {
        "format": FORMAT,
        "status": history.status,
        "optimizer": name_of(optimizer),
        "optimizer_settings": describe_setting(optimizer),
        "budget": history.budget,
        "evaluations": len(history.trials),
        "failed": sum(trial.evaluation.error is not None for trial in history.trials),
        "seconds": history.seconds,
        "best_params": {name: best[name] for name in [*space, *best] if name in best},
        "best_value": history.best.value,
        "edges": {name: end for name, end in space.edges(best).items() if name in given},
        "space": space.to_json(),
        "versions": versions(),
    }


def load_result(folder: str | Path) -> Result:
    """The result that `out=folder` or `hpo tune --out folder` stored. Nothing is computed."""
    folder = Path(folder)
    if not (folder / "result.json").is_file() or not (folder / JOURNAL).is_file():
        raise InputError(
            f"{folder} holds no result.json with its {JOURNAL}. Give the folder of a run; if that "
            "run was cut short, repeat its command to finish it."
        )
    try:
        facts = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    except ValueError:
        raise InputError(f"{folder}/result.json is damaged. Repeat the run's command.") from None
    check_format(folder, "result", facts.get("format"), FORMAT)
    # An interrupted run may have been resumed since: keep to the batches that these facts describe.
    records, count = [], 0
    for record in read_journal(folder / JOURNAL):
        reached = count + len(record.get("trials", ()))
        records += [record] * (reached <= facts["evaluations"])
        count = count if "cut" in record else reached
    history = history_from(records, facts["budget"])
    history.status = facts["status"]
    return Result(history, facts, load(folder) if (folder / "model.hpo").exists() else None)
