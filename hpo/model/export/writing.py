"""From a model to the files of a target, or to the reason why it cannot hold the model."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from hpo.core.errors import InputError, check_known
from hpo.core.files import write_file
from hpo.lssvm.incremental.state import kernel_diagonal
from hpo.model.export.c import CSource
from hpo.model.export.describe import MARK, describe
from hpo.model.model import Model

SUFFIXES = {"c": (".c", ".h"), "onnx": (".onnx",), "matlab": (".mat",)}
# A compiler needs gigabytes beyond the first; the other two formats end at 2 GB.
MOST_NUMBERS = {"c": 2**24, "onnx": 2**27, "matlab": 2**27}
SMALLER = "For a smaller model, tune with --prune or --centres 100."
_FLOAT = float(np.finfo(np.float32).eps)


def export(model: Model, to: str, path: str | Path, precision: str = "double") -> list[str]:
    """Write the files, and say what they are."""
    check_known("target", to, SUFFIXES)
    check_known("precision", precision, ["double", "float"])
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES[to] or path.is_dir():
        raise InputError(f"{path} is no name for a {to} file. End it in {SUFFIXES[to][0]}.")
    if precision == "float" and to != "c":
        raise InputError(f"The precision is a choice for c. Leave it out for {to}.")
    _check_free(path)
    description = describe(model)
    if description.numbers > MOST_NUMBERS[to]:
        raise InputError(
            f"The model is too large for {to}: it has {description.numbers:,} numbers, and the "
            f"limit is {MOST_NUMBERS[to]:,}. {SMALLER}"
        )
    name = re.sub(r"^(?![A-Za-z])", "model_", re.sub(r"\W", "_", path.stem, flags=re.ASCII))
    if to == "c":
        if precision == "float":
            _check_float(model)
        source = CSource(description, name, precision)
        write_file(path, source.text())
        return [
            f"Wrote {path}. Its first comment shows how to call {name}_predict.",
            f"It needs about {_size(source.constant_bytes)} for constants and "
            f"{_size(source.stack_bytes)} of stack. {SMALLER}",
        ]
    if to == "onnx":
        if find_spec("onnx") is None:
            raise InputError("ONNX files need the onnx library: pip install onnx")
        from hpo.model.export.onnx_file import onnx_bytes

        write_file(path, content := onnx_bytes(description))
        return [f"Wrote {path} ({_size(len(content))}), with an input for each column."]
    from hpo.model.export.matlab import matlab_files

    if path.name != f"{name[:55]}.mat":
        better = f"{name[:55]}.mat"
        raise InputError(f"MATLAB cannot name a function after {path.name}. Call it {better}.")
    function, (content, code) = path.with_name(f"{name}_predict.m"), matlab_files(description, name)
    _check_free(function)
    write_file(path, content)
    write_file(function, code)
    return [f"Wrote {path} ({_size(len(content))}) and {function}. Keep them together."]


def _check_free(path: Path) -> None:
    """The training data may be wine.mat, and the user's own program wine.c."""
    if path.is_file():
        with path.open("rb") as file:
            if (head := file.read(256)) and MARK.encode() not in head:
                raise InputError(f"{path} exists, and is no earlier export. Give another name.")


def _size(count: int) -> str:
    return f"{count / 1000:,.1f} kB"


def _check_float(model: Model) -> None:
    """Refuse where rounding to 7 digits would show in the predictions."""
    learned, fit = model.transform.preprocessing, model.on("cpu").predictor
    remedy = "Export in double precision"
    sample = np.asarray(fit.centres[:: len(fit.centres) // 200 + 1], float)
    for j in learned.numeric[_FLOAT * np.abs(learned.fill) > 1e-3 * _spreads(model, sample)]:
        raise InputError(
            f"A float has too few digits for column {model.features[j]!r}, which varies little "
            f"beside its size. {remedy}, or subtract a constant from it and tune again."
        )
    largest = np.abs(kernel_diagonal(fit.kernel, sample)).max() or 1.0
    # Each term of the sum is rounded on its own, so their errors add as squares.
    sizes = np.sqrt((fit.coef**2).sum(axis=-1))
    noise = _FLOAT * largest * sizes.reshape(-1, sizes.shape[-1]).max(axis=0)  # by output
    if model.calibration:
        spread = 1 / model.calibration.slopes.max()
    else:
        spread = np.maximum((scores := fit.scores(sample)).std(axis=0), model.margin(0.5))
        if (_FLOAT * np.abs(scores).max(axis=0) > 1e-3 * spread).any():
            raise InputError(
                "A float has too few digits for a target that varies little beside its size. "
                f"{remedy}, or subtract a constant from it and tune again."
            )
    if (noise > 1e-3 * spread).any():
        raise InputError(
            "A float has too few digits for this model, whose large coefficients cancel. "
            f"{remedy}, or tune with a lower C, such as --param C=0.01:1000."
        )


def _spreads(model: Model, centres: np.ndarray) -> Any:
    """For each numeric column, a change in it that matters to the model, in its own units."""
    learned = model.transform.preprocessing
    if learned.scale.size:
        return learned.scale
    if not model.transform.steps:
        return np.sqrt(centres.var(axis=0).sum()) or np.inf
    step = model.transform.steps[0]
    if learned.components.size:
        return step.spans.max()
    spreads, (columns, first) = np.full(len(learned.numeric), np.inf), np.unique(step.columns, True)
    spreads[columns[columns < len(spreads)]] = step.spans[first[columns < len(spreads)]]
    return spreads
