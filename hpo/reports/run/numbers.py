"""The numbers behind the figures and tables of held-out scores. Rows count by their weight."""

import numpy as np
import pandas as pd

from hpo.assessment.held_out import HeldOut
from hpo.core.errors import InputError
from hpo.core.rows import predict_codes
from hpo.model.model import Model
from hpo.results.result import Result
from hpo.validation.metrics import METRICS

UNKNOWN = "(not in training)"


def model_of(result: Result) -> Model:
    """The model, where the rows that it was tuned on are at hand too."""
    if "task" not in result.facts:
        raise InputError("This figure shows a model, and hpo.minimize fits none. Use hpo.tune.")
    if result.model is None or result.held_out is None:
        raise InputError(
            "This figure needs the rows, and a loaded result holds none. Repeat the call or "
            "command with the same out folder: it repeats no trial."
        )
    return result.model


def held_out_of(result: Result, task: str) -> HeldOut:
    if model_of(result).task != task:
        other = "plot_predictions" if task == "classification" else "plot_confusion"
        raise InputError(f"This figure is for {task}, and this run is not. Use {other}.")
    assert result.held_out is not None
    return result.held_out


def source(result: Result) -> str:
    """Which rows the held-out scores are about."""
    return "out-of-fold predictions" if result.test_rows is None else "test rows"


def class_names(result: Result) -> list[str]:
    """The classes by code, and one more where test rows have labels that training lacked."""
    names = [str(name) for name in result.facts["classes"]]
    return names + [UNKNOWN] * bool(held_out_of(result, "classification").truth.max() == len(names))


def positive_class(result: Result) -> int:
    """Of two classes, the code of the one that figures are about."""
    return result.facts["classes"].index(result.facts["positive"])


def confusion(result: Result) -> np.ndarray:
    """A row for each true class, and a column for each predicted one."""
    held_out, count = held_out_of(result, "classification"), len(class_names(result))
    pairs = held_out.truth * count + predict_codes(held_out.scores)
    return np.bincount(pairs, held_out.weights, count * count).reshape(count, count)


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def class_table(result: Result) -> pd.DataFrame:
    matrix, truth = confusion(result), held_out_of(result, "classification").truth
    hits, true, named = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    return pd.DataFrame(
        {
            "class": class_names(result),
            "rows": np.bincount(truth, minlength=len(matrix)),
            "precision": share(hits, named),
            "recall": share(hits, true),
            "F1": share(2 * hits, true + named),
        }
    )


def confused_pairs(result: Result, most: int = 10) -> pd.DataFrame:
    matrix, names = confusion(result), np.array(class_names(result))
    wrong = matrix - np.diag(matrix.diagonal())
    top = np.argsort(-wrong, axis=None, kind="stable")[: min(most, np.count_nonzero(wrong))]
    true, named = np.divmod(top, len(matrix))
    counts = wrong[true, named]
    return pd.DataFrame(
        {
            "true": names[true],
            "predicted": names[named],
            "rows": counts if (matrix % 1).any() else counts.astype(int),
            "share of the true class": counts / matrix.sum(axis=1)[true],
        }
    )


def reliability(stated: np.ndarray, came: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each tenth of probability that has rows: mean stated, share that came true, and rows."""
    tenth = np.minimum((stated * 10).astype(int), 9)
    total, said, true, squares = (
        np.bincount(tenth, weights * values, 10) for values in (1, stated, came, weights)
    )
    # With unequal weights, the rows are those that would give the same variance.
    return np.array([share(said, total), share(true, total), share(total**2, squares)])[
        :, total > 0
    ]


def target_names(result: Result) -> list[str]:
    name, count = result.facts["target"], len(held_out_of(result, "regression").scores)
    named = model_of(result).layout.get("targets")
    return named or ([name] if count == 1 else [f"{name}[{index}]" for index in range(count)])


def target_table(result: Result) -> pd.DataFrame:
    held_out, metrics = (
        held_out_of(result, "regression"),
        [METRICS[m] for m in ("rmse", "mae", "r2")],
    )
    rows = []
    for j, name in enumerate(target_names(result)):
        one = (held_out.truth[:, [j]], held_out.scores[None, [j]], held_out.weights)
        rows.append({"target": name} | {m.label: m.quote(m.loss(*one)[0]) for m in metrics})
    return pd.DataFrame(rows)
