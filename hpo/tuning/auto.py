"""The default tuner."""

from dataclasses import dataclass
from typing import Any

from hpo.optimizers import make_optimizer


@dataclass(frozen=True)
class Auto:
    name = "auto"

    def configure(self, setup: Any, dataset: Any) -> Any:
        return setup

    def bound(self, objective: Any, budget: int | None) -> Any:
        return make_optimizer("pso")
