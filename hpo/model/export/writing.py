"""From a model to the files of a target, or to the reason why it cannot hold the model."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from hpo.core.errors import InputError, check_known
from hpo.core.files import write_file
from hpo.lssvm.growing.growth import kernel_diagonal
from hpo.model.export.c import CSource
from hpo.model.export.describe import describe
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
            raise InputError('ONNX files need the onnx library: pip install "lssvm-hpo[onnx]"')
        from hpo.model.export.onnx_file import onnx_bytes

        write_file(path, content := onnx_bytes(description))
        return [f"Wrote {path} ({_size(len(content))}), with an input for each column."]
    from hpo.model.export.matlab import matlab_files

    if path.name != f"{name[:55]}.mat":
        better = f"{name[:55]}.mat"
        raise InputError(f"MATLAB cannot name a function after {path.name}. Call it {better}.")
    function, (content, code) = path.with_name(f"{name}_predict.m"), matlab_files(description, name)
    write_file(path, content)
    write_file(function, code)
    return [f"Wrote {path} ({_size(len(content))}) and {function}. Keep them together."]


def _size(count: int) -> str:
    return f"{count / 1000:,.1f} kB"


def _check_float(model: Model) -> None:
    """Refuse where rounding to 7 digits would show in the predictions."""
    learned, fit = model.transform.preprocessing, model.on("cpu").predictor
    remedy = "Export in double precision"
    if learned.scale.size:
        for j in learned.numeric[_FLOAT * np.abs(learned.shift) > 1e-3 * learned.scale]:
            raise InputError(
                f"A float has too few digits for column {model.features[j]!r}, which varies little "
                f"beside its size. {remedy}, or subtract a constant from it and tune again."
            )
    sample = np.asarray(fit.centres[:: len(fit.centres) // 200 + 1], float)
    largest = np.abs(kernel_diagonal(fit.kernel, sample)).max() or 1.0
    # Each term of the sum is rounded on its own, so their errors add as squares.
    noise = _FLOAT * largest * np.sqrt((fit.coef**2).sum(axis=-1)).max()
    odds = model.calibration
    if noise > 1e-3 * (1 / odds.slopes.max() if odds else fit.scores(sample).std(axis=0).max()):
        raise InputError(
            "A float has too few digits for this model, whose large coefficients cancel. "
            f"{remedy}, or tune with a lower C, such as --param C=0.01:1000."
        )
