"""`hpo predict`."""

import codecs
import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from hpo.cli.console import INTERRUPTED, progress_bar, say, warn
from hpo.cli.data_flags import FileFlags
from hpo.cli.grouping import with_groups
from hpo.cli.options import Device, option
from hpo.core.errors import InputError
from hpo.core.files import atomic_path
from hpo.core.words import format_count

if TYPE_CHECKING:
    import pandas as pd

    from hpo.model.predicting import Prediction

_NOT_CSV = {".xlsx", ".xls", ".mat", ".npz", ".npy", ".parquet", ".gz", ".hpo", ".json", ".jsonl"}


@with_groups
def predict(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL", show_default=False, help="model.hpo, or its run's folder."),
    ],
    source: Annotated[
        str,
        typer.Argument(metavar="DATA", show_default=False, help="A table, a picture, or images."),
    ],
    file: FileFlags,
    out: Annotated[
        Path | None, option(None, "--out FILE", "The CSV file to write; stdout by default.")
    ] = None,
    proba: Annotated[bool, option(None, "--proba", "Add each class's probability.")] = False,
    interval: Annotated[
        float | None, option(None, "--interval LEVEL", "Regression: add bounds at a level, as 0.9.")
    ] = None,
    threshold: Annotated[
        float | None,
        option(None, "--threshold P", "Predict the positive class from this probability."),
    ] = None,
    positive: Annotated[
        str | None, option(None, "--positive LABEL", "That class, if not the one of the tuning.")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Write a prediction for each row or image of DATA, and scores if DATA has the target."""
    from hpo.assessment.tally import Tally
    from hpo.data.formats.raw import ReadOptions
    from hpo.model.file import load
    from hpo.model.predicting import Prediction
    from hpo.model.threshold import Threshold

    if positive is not None and threshold is None:
        raise InputError("--positive names the class of a threshold. Add --threshold P.")
    options, model = ReadOptions.of(vars(file)), model.expanduser()
    out = None if out is None or str(out) == "-" else out.expanduser()
    if out is not None:
        _check_out(out, [model, model / "model.hpo", Path(source).expanduser()])
    loaded = load(model).on(device.strip().lower())
    rule = None if threshold is None else Threshold.of(loaded, threshold, positive)
    prediction = Prediction(loaded, proba, interval, rule)
    if rule and loaded.classes is not None:
        label = loaded.classes.tolist()[rule.positive]
        prediction.notes.append(
            f"Chose {label!r} wherever its probability is {threshold:g} or more."
        )
    tally = Tally(prediction.model)
    on_screen = out is None and sys.stdout.isatty()
    try:
        with _opened(out) as sink, progress_bar("Predicting", hidden=on_screen) as bar:
            for number, frame in enumerate(prediction.frames(source, options, tally.add)):
                sink.write(_csv(frame, header=not number))
                bar.update(detail=f"{prediction.rows:,} rows")
    except KeyboardInterrupt:
        warn(f"Interrupted. {f'{out} was not written.' if out else 'The output is incomplete.'}")
        raise typer.Exit(INTERRUPTED) from None
    (warn if out is None else say)(*_summary(prediction, tally.scores(prediction.margin), out))


def _check_out(out: Path, inputs: list[Path]) -> None:
    from hpo.data.images.pictures import SUFFIXES

    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Give a file, such as {out / 'predicted.csv'}.")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out {out} would replace this command's own input. Give another name.")
    if out.suffix.lower() in _NOT_CSV | SUFFIXES:
        raise InputError(f"Predictions are written as CSV, not {out.suffix}. End --out in .csv.")


def _csv(frame: "pd.DataFrame", header: bool) -> bytes:
    """One block of the output, without a byte-order mark."""
    from hpo.reports.tables import to_csv

    text, top = (to_csv(part).removeprefix("\ufeff") for part in (frame, frame[:0]))
    return (text if header else text.removeprefix(top)).replace("\r\n", "\n").encode()


@contextmanager
def _opened(out: Path | None) -> Iterator[IO[bytes]]:
    """Where the UTF-8 goes. A file appears whole or not at all."""
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif out.exists() and not out.is_file():  # a pipe or a device must not be replaced
        with out.open("wb") as stream:
            yield stream
    else:
        with (
            atomic_path(out.resolve()) as scratch,
            scratch.open("wb") as stream,
            TemporaryFile(dir=scratch.parent) as body,
        ):
            yield body
            # Excel needs the mark for anything but ASCII, and that is known only now.
            body.seek(0)
            if not all(line.isascii() for line in body):
                stream.write(codecs.BOM_UTF8)
            body.seek(0)
            shutil.copyfileobj(body, stream)


def _summary(
    prediction: "Prediction", scores: dict[str, Any] | None, out: Path | None
) -> list[str]:
    rows = partial(format_count, noun="row")
    lines = [f"Predicted {rows(prediction.rows)}{f' into {out}' if out else '.'}"]
    lines += prediction.notes
    lines += [
        f"Column {name!r} has a category not seen in training in {rows(count)}."
        for name, count in prediction.unseen.items()
    ]
    return lines if scores is None else lines + score_lines(scores) + prediction.familiar()


def score_lines(scores: dict[str, Any]) -> list[str]:
    from hpo.reports.tables import cell
    from hpo.validation.metrics import USUAL

    rows = partial(format_count, noun="row")
    defined = [key for key in USUAL if math.isfinite(scores.get(key, math.nan))]
    each = ", ".join(f"{USUAL[key].label} {cell(scores[key])}" for key in defined)
    lines = [f"Scores on the {rows(scores['rows'])} with a target: {each}."]
    for name, own in scores.get("targets", {}).items():
        each = ", ".join(f"{USUAL[key].label} {cell(score)}" for key, score in own.items())
        lines.append(f"Target {name!r}: {each}.")
    if count := scores.get("unknown_labels"):
        lines.append(f"Counted as wrong: {rows(count)} with a label not seen in training.")
    if "coverage" in scores:
        lines.append(f"The intervals hold {scores['coverage']:.1%} of those targets.")
    return lines
