"""What the commands show. Text is printed as it is: never read as markup, never wrapped."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from rich.progress import Progress

INTERRUPTED = 130  # the exit status after Ctrl-C


def say(*lines: str) -> None:
    print(*lines, sep="\n", flush=True)


def warn(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def table_lines(frame: "pd.DataFrame") -> list[str]:
    """The frame in aligned columns, numbers flush right."""
    from rich.cells import cell_len

    from hpo.reports.tables import cells, numeric

    columns = []
    for texts, right in zip(zip(*cells(frame), strict=True), numeric(frame), strict=True):
        width = max(map(cell_len, texts))
        padded = [(" " * (width - cell_len(text)), text) for text in texts]
        columns.append([gap + text if right else text + gap for gap, text in padded])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


class Bar:
    """One line of progress on stderr. Without a terminal there, it shows nothing."""

    def __init__(self, progress: "Progress | None") -> None:
        self._progress = progress

    def stage(self, text: str, total: int | None = None) -> None:
        """Begin a step, with a new clock. A bar without a total pulses."""
        if self._progress:
            for task in self._progress.task_ids:
                self._progress.remove_task(task)
            self._progress.add_task(text, total=total, detail="")

    def update(
        self, done: float | None = None, detail: str | None = None, total: int | None = None
    ) -> None:
        """Change what is given."""
        if self._progress:
            fields: dict = {} if detail is None else {"detail": detail}
            self._progress.update(self._progress.task_ids[0], completed=done, total=total, **fields)

    def say(self, *lines: str) -> None:
        """Print to stdout, above the bar."""
        if self._progress:
            self._progress.stop()
        say(*lines)
        if self._progress:
            self._progress.start()


@contextmanager
def progress_bar(stage: str, total: int | None = None, *, hidden: bool = False) -> Iterator[Bar]:
    """A bar that leaves no trace when the block ends."""
    if hidden or not sys.stderr.isatty():
        yield Bar(None)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
    )
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=5
    ) as progress:
        bar = Bar(progress)
        bar.stage(stage, total)
        yield bar
