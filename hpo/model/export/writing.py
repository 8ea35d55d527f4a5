"""From a model to the files of a target language, or to the reason why it cannot hold the model."""

import re
from importlib.util import find_spec
from pathlib import Path

from hpo.core.errors import InputError, check_known
from hpo.core.files import write_file
from hpo.core.options.interface import spell_option
from hpo.model.export.c import CSource
from hpo.model.export.describe import MARK, Description, describe
from hpo.model.export.float_check import check_float_suffices
from hpo.model.fitted import FittedModel

SUFFIXES = {"c": (".c", ".h"), "onnx": (".onnx",), "matlab": (".mat",)}
# Beyond its limit a C compiler needs gigabytes. The other two formats end at 2 GB.
MOST_NUMBERS = {"c": 2**24, "onnx": 2**27, "matlab": 2**27}
# MATLAB's names have at most 63 characters, of which "_predict" takes 8.
_MAX_MATLAB_NAME = 55
# Every writer puts `MARK` within this many bytes of the start.
_MARKED_BYTES = 256


def export(
    model: FittedModel,
    to: str,
    path: str | Path,
    precision: str = "double",
    interval: float | None = None,
) -> list[str]:
    """Write the model for the target `to`, and return lines that tell the user what was written."""
    check_known("target", to, SUFFIXES)
    check_known("precision", precision, ["double", "float"])
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES[to] or path.is_dir():
        raise InputError(f"{path} is no name for a {to} file. End it in {SUFFIXES[to][0]}.")
    if precision == "float" and to != "c":
        raise InputError(f"The precision is a choice for c. Leave it out for {to}.")
    _check_replaceable(path)
    description = describe(model, interval)
    if description.n_numbers > MOST_NUMBERS[to]:
        raise InputError(
            f"The model is too large for {to}: it has {description.n_numbers:,} numbers, and the "
            f"limit is {MOST_NUMBERS[to]:,}. {_advise_smaller_model()}"
        )
    if precision == "float":
        check_float_suffices(model)
    if to == "c":
        return _write_c(description, path, precision)
    if to == "onnx":
        return _write_onnx(description, path)
    return _write_matlab(description, path)


def _write_c(description: Description, path: Path, precision: str) -> list[str]:
    name = _make_identifier(path.stem)
    source = CSource(description, name, precision, is_header=path.suffix.lower() == ".h")
    write_file(path, source.render())
    return [
        f"Wrote {path}. Its first comment shows how to call {name}_predict.",
        f"It needs about {_format_kilobytes(source.constant_bytes)} for constants and "
        f"{_format_kilobytes(source.stack_bytes)} of stack. {_advise_smaller_model()}",
    ]


def _write_onnx(description: Description, path: Path) -> list[str]:
    if find_spec("onnx") is None:
        raise InputError("ONNX files need the onnx library: pip install onnx")
    from hpo.model.export.onnx_file import render_onnx

    content = render_onnx(description)
    write_file(path, content)
    return [f"Wrote {path} ({_format_kilobytes(len(content))}), with an input for each column."]


def _write_matlab(description: Description, path: Path) -> list[str]:
    from hpo.model.export.matlab import render_matlab  # It loads SciPy, which is slow.

    name = _make_identifier(path.stem)[:_MAX_MATLAB_NAME]
    if path.name != f"{name}.mat":
        raise InputError(f"MATLAB cannot name a function after {path.name}. Call it {name}.mat.")
    function_path = path.with_name(f"{name}_predict.m")
    _check_replaceable(function_path)
    content, function = render_matlab(description, name)
    write_file(path, content)
    write_file(function_path, function)
    size = _format_kilobytes(len(content))
    return [f"Wrote {path} ({size}) and {function_path}. Keep them together."]


def _make_identifier(stem: str) -> str:
    """Return a name that C and MATLAB accept: a letter, and then letters, digits or underscores."""
    name = re.sub(r"\W", "_", stem, flags=re.ASCII)
    return name if name[:1].isalpha() else f"model_{name}"


def _check_replaceable(path: Path) -> None:
    """Raise InputError if `path` has any content other than an earlier export.

    The training data may be wine.mat, and the user's own program wine.c.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(_MARKED_BYTES)
    if start and MARK.encode() not in start:
        raise InputError(f"{path} exists, and is no earlier export. Give another name.")


def _advise_smaller_model() -> str:
    prune = spell_option("prune", True)
    centres = spell_option("centres", 100)
    return f"For a smaller model, tune with {prune} or {centres}."


def _format_kilobytes(n_bytes: int) -> str:
    return f"{n_bytes / 1000:,.1f} kB"
