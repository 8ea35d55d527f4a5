"""What a search returns, and how it is stored in and loaded from a run's folder."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpo.errors import InputError
from hpo.search.history import History
from hpo.search.journal import read_journal
from hpo.search.space import Params, Space
from hpo.search.study import history_from

if TYPE_CHECKING:
    import pandas as pd

    from hpo.data.dataset import Dataset
    from hpo.tuning.assessment import Answers
    from hpo.tuning.model import Model
    from hpo.tuning.probes import Probes

FORMAT = 1
JOURNAL = "journal.jsonl"


@dataclass(repr=False)
class Result:
    """`facts` is the content of result.json; docs/results.md describes it.

    The last four fields exist only in the process that ran the search: figures draw on them.
    """

    history: History
    facts: dict[str, Any]
    model: "Model | None" = None
    objective: Any = None
    test_rows: "Dataset | None" = None
    answers: "Answers | None" = None  # on the test rows, or else on the out-of-fold rows
    influence: np.ndarray | None = field(default=None)  # each training row's |α|

    def __repr__(self) -> str:
        best = f"best_params={self.best_params}, best_value={self.best_value:.6g}"
        return f"Result({self.optimizer}, {best})"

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
    def trials(self) -> "pd.DataFrame":
        return self.history.frame()

    @cached_property
    def probes(self) -> "Probes":
        """The extra evaluations that figures such as the landscape need."""
        from hpo.tuning.probes import Probes

        if self.objective is None:
            raise InputError(
                "This figure needs extra evaluations, and a loaded result holds no data. Repeat "
                "the call or command with the same out folder: it repeats no trial."
            )
        return Probes(self.objective, self.history, self.space)

    def to_optuna(self, storage: Any = None, name: str | None = None) -> Any:
        """The trials as an Optuna study, in memory or in a SQLite file for optuna-dashboard."""
        return import_module("hpo.tuning.optuna_export").to_optuna(self, storage, name)

    def __getattr__(self, name: str) -> Any:
        """`result.plot_x(...)` is `hpo.reports.plots.plot_x(result, ...)`."""
        if name.startswith("plot_") and hasattr(plots := import_module("hpo.reports.plots"), name):
            return getattr(plots, name).__get__(self)
        raise AttributeError(f"A Result has no attribute {name!r}")


def search_facts(history: History, space: Space, optimizer: str, given: Any) -> dict[str, Any]:
    """The facts that every result has. `given` names the parameters whose range the user set."""
    assert history.best is not None
    best = history.best.params
    return {
        "format": FORMAT,
        "status": history.status,
        "optimizer": optimizer,
        "budget": history.budget,
        "evaluations": len(history.trials),
        "failed": sum(trial.evaluation.error is not None for trial in history.trials),
        "seconds": history.seconds,
        "best_params": {name: best[name] for name in [*space, *best] if name in best},
        "best_value": history.best.value,
        "edges": {name: end for name, end in space.edges(best).items() if name in given},
        "space": space.to_json(),
    }


def plain(value: Any) -> Any:
    """`value` as strict JSON can hold it: NaN becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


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
    if facts.get("format") != FORMAT:
        raise InputError(
            f"{folder} has result format {facts.get('format')}, and this hpo reads format "
            f"{FORMAT}. Upgrade hpo to open it."
        )
    # An interrupted run may have been resumed since: keep to the batches that these facts describe.
    records, count = [], 0
    for record in read_journal(folder / JOURNAL):
        count += len(record.get("trials", ()))
        records += [record] * (count <= facts["evaluations"])
    history = history_from(records, facts["budget"])
    history.status = facts["status"]
    if not (folder / "model.hpo").exists():
        return Result(history, facts)
    from hpo.tuning.model_file import load

    return Result(history, facts, load(folder))
