"""What the commands show. Text is printed as it is: never read as markup, never wrapped."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from rich.progress import Progress

INTERRUPTED = 130  # The exit status after Ctrl-C: by the shells' convention, 128 + SIGINT.
# The bar is short, which leaves the rest of the line to the stage and the detail.
_BAR_WIDTH = 20
# More refreshes would look smoother, and take more time from the work.
_REFRESHES_PER_SECOND = 5


def say(*lines: str) -> None:
    """Print the lines to stdout."""
    print(*lines, sep="\n", flush=True)


def warn(*lines: str) -> None:
    """Print the lines to stderr."""
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def format_table(frame: "pd.DataFrame") -> list[str]:
    """Return the frame as lines of aligned columns, with numbers flush right."""
    from rich.cells import cell_len

    from hpo.reports.tables import find_numeric_columns, format_cells

    columns = []
    column_texts = zip(*format_cells(frame), strict=True)
    for texts, is_numeric in zip(column_texts, find_numeric_columns(frame), strict=True):
        # A Chinese character takes two cells of the terminal, so `len` would misalign the columns.
        width = max(map(cell_len, texts))
        column = []
        for text in texts:
            padding = " " * (width - cell_len(text))
            column.append(padding + text if is_numeric else text + padding)
        columns.append(column)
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
        """Change the values that are given, and leave the others."""
        if self._progress:
            fields: dict[str, Any] = {} if detail is None else {"detail": detail}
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
    """Show a bar that leaves no trace when the block ends."""
    if hidden or not sys.stderr.isatty():
        yield Bar(None)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(_BAR_WIDTH),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
    )
    console = Console(stderr=True)
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=_REFRESHES_PER_SECOND,
    ) as progress:
        bar = Bar(progress)
        bar.stage(stage, total)
        yield bar
