"""Option values from their typed text, and the checks that need no data."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hpo.errors import InputError, unknown

if TYPE_CHECKING:
    from hpo.validation.setup import Setup


def lowered(text: str | None) -> str | None:
    return None if text is None else text.strip().lower()


def pairs(entries: Iterable[str] | None, option: str, example: str) -> dict[str, str]:
    """NAME=VALUE entries as a dict. A name may itself hold "=", as the label ">=50K" does."""
    found: dict[str, str] = {}
    for entry in entries or ():
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name or not value:
            raise InputError(f"{option} {entry!r} is not understood. Write it like {example}.")
        if name in found:
            raise InputError(f"{option} gives {name} twice. Keep one.")
        found[name] = value
    return found


def space_of(entries: Iterable[str] | None) -> dict[str, Any] | None:
    """--param: LOW:HIGH is a tuple, which gets the default's scale, and a,b,c is a list."""
    space: dict[str, Any] = {}
    for typed, text in pairs(entries, "--param", "C=1e-2:1e4, C=10 or C=1,10,100").items():
        name = "C" if typed.lower() == "c" else typed.lower()
        parts = text.split(":" if ":" in text else ",")
        values = [_scalar(part) for part in parts]
        words = name != "kernel" and any(isinstance(value, str) for value in values)
        if words or (":" in text and len(values) != 2):
            raise InputError(
                f"--param {typed}={text} is not understood. Give a number, LOW:HIGH, or a list "
                "such as 1,10,100."
            )
        space[name] = tuple(values) if ":" in text else values if values[1:] else values[0]
    return space or None


def folds_of(text: str | None) -> int | str | None:
    value = None if text is None else _scalar(text)
    if value is None or value == "loo":
        return value
    if not isinstance(value, int) or value < 2:
        raise InputError(f"--cv is {text!r}. Give a number of folds, at least 2, or loo.")
    return value


def class_weight_of(text: str | None) -> Any:
    if text is None or "=" not in text:
        name = lowered(text) or "auto"
        if name not in ("auto", "balanced", "half-balanced", "none"):
            choices = ["balanced", "half-balanced", "none", "LABEL=WEIGHT,..."]
            raise unknown("class weight", text, choices)
        return None if name == "none" else name
    weights = {}
    for label, typed in pairs(text.split(","), "--class-weight", "yes=5,no=1").items():
        weights[label] = weight = _scalar(typed)
        if isinstance(weight, str) or not 0 < weight < float("inf"):
            raise InputError(f"The weight of class {label} is {typed!r}. Give a positive number.")
    return weights


def _scalar(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.strip().lower()


def check_setup(setup: "Setup") -> None:
    """Refuse, before a large file is read, what would be refused whatever it holds.

    The learner and its space are built for a small made-up table, so that their rules stay theirs.
    """
    import numpy as np

    from hpo.data.dataset import Dataset
    from hpo.lssvm.memory import parse_size
    from hpo.validation.learners import make_learner, make_space
    from hpo.validation.metrics import METRICS, get_metric
    from hpo.validation.problem import Problem

    if setup.memory is not None:
        parse_size(setup.memory)
    metric = METRICS.get(setup.metric)
    task = "regression" if setup.robust else metric.task if metric else "classification"
    table = Dataset(np.random.default_rng(0).random((100, 50)), 1.0 + np.arange(100) % 2, task)
    setup = replace(setup, features=None, pca=None)
    problem = Problem.of(table, setup)
    if setup.metric is not None and metric is None:
        try:
            get_metric(setup.metric, problem.rows, problem.classes)  # another name for one?
        except InputError:
            raise unknown("metric", setup.metric, METRICS) from None
    make_space(setup, problem, make_learner(setup, problem))
