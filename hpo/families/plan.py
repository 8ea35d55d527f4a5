"""The plan, made before any heavy work. Caching and the number of workers change no result."""

from dataclasses import dataclass
from typing import Any

from hpo.core.folds import Folds
from hpo.core.memory import format_size, machine_memory, parse_size
from hpo.core.rows import ClassWeight, Rows

MEMORY_SHARE = 0.6
INTERPRETER = 300 * 10**6  # Python and the libraries
SCORES = 20_000_000  # the held-out scores that are in memory at once, in numbers


@dataclass(frozen=True)
class Plan:
    centres: int | None  # of the fixed-size model
    cache: bool
    workers: int  # the most that fit in memory
    needed: int  # bytes, with one worker
    budget: int
    cells: bool = False
    costly: bool = False  # whether a fold can cost a whole fit, so that fewer may be scored

    @property
    def solver(self) -> str:
        return "cells" if self.cells else "exact" if self.centres is None else "fixed-size"

    @property
    def choice(self) -> dict[str, Any]:
        """The part that changes results, which a resumed run must keep."""
        return {"centres": self.centres} | ({"cells": True} if self.cells else {})

    def describe(self) -> str:
        model = self.solver if self.centres is None else f"fixed-size on {self.centres:,} centres"
        room = f", workers: at most {self.workers}" if self.workers < 32 else ""
        memory = f"about {format_size(self.needed)} of {format_size(self.budget)}"
        return f"{model}, folds {'cached' if self.cache else 'not cached'}, {memory}{room}"


@dataclass(frozen=True)
class Workload:
    """What is to be validated. `rows` are not preprocessed yet."""

    rows: Rows
    folds: Folds
    class_weight: ClassWeight
    columns: int  # the most, before or after preprocessing
    unlearned: bool  # whether preprocessing learns nothing that moves a kernel value
    budget: int  # bytes

    def base_bytes(self, path: int = 25) -> int:
        """What any model needs: copies of the table, and the scores for a `path` of fits."""
        rows, outputs = len(self.rows), self.rows.outputs
        table = 8 * rows * (6 * self.columns + 8 * outputs + 30)
        return INTERPRETER + table + 32 * min(SCORES, path * rows * outputs)

    def plain_plan(self) -> Plan:
        """For a model that is no larger than its rows: its folds are kept if they fit."""
        needed, fold = self.base_bytes(), 8 * len(self.rows) * self.columns * 4
        workers = max(1, min(256, (self.budget - needed) // (2 * fold)))
        cache = needed + 2 * len(self.folds) * fold <= self.budget
        return Plan(None, cache, workers, needed + fold, self.budget)


def memory_budget(memory: str | float | None) -> int:
    total = machine_memory()
    return int(MEMORY_SHARE * total) if memory is None else min(parse_size(memory), total)


def longest_path(rows: int, outputs: int) -> int:
    """How many values of C one pass may score."""
    return max(1, SCORES // (rows * outputs))
