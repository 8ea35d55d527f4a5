"""`hpo update`."""

from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.console import say
from hpo.cli.data_flags import FileFlags
from hpo.cli.grouping import with_groups
from hpo.cli.options import option
from hpo.cli.predict import score_lines
from hpo.core.errors import InputError
from hpo.core.words import format_count


@with_groups
def update(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL", show_default=False, help="model.hpo, or its run's folder."),
    ],
    source: Annotated[
        str, typer.Argument(metavar="DATA", show_default=False, help="New rows, with the target.")
    ],
    file: FileFlags,
    out: Annotated[Path, option(None, "--out FILE", "The new model file. MODEL is kept.")],
    window: Annotated[
        int | None, option(None, "--window N", "Keep only the newest N rows.", min=2)
    ] = None,
) -> None:
    """Score the model on the labelled rows of DATA, and then let it learn them."""
    from hpo.assessment.tally import Tally
    from hpo.data.formats.raw import ReadOptions
    from hpo.model.file import load
    from hpo.model.updating import changes, check_updatable, drift, read_labelled, updated

    options, model, out = ReadOptions.of(vars(file)), model.expanduser(), out.expanduser()
    if out.suffix != ".hpo" or out.is_dir():
        raise InputError(f"--out {out} is no name for a model file. End it in .hpo.")
    check_updatable(old := load(model))
    if out.exists() and out.samefile(model / "model.hpo" if model.is_dir() else model):
        raise InputError(f"--out {out} would replace the old model. Give another name.")
    rows, y, notes = read_labelled(old, source, options)
    tally = Tally(old)
    tally.add(old.encoded_scores(rows.X), y)
    say(*notes, "Before learning:", *score_lines(tally.scores() or {}), drift(old, rows))
    new = updated(old, rows, window)
    new.save(out)
    forgotten = len(old.growth.y) + len(rows) - len(new.growth.y)
    say(
        f"Learned {format_count(len(rows), 'row')}{f', and forgot {forgotten:,}' * bool(forgotten)}. "
        f"The model now has {len(new.growth.y):,}, and is in {out}",
        *changes(old, new),
    )
