"""The subsamples on which the default tuner searches the LSSVM, and how it treats C on each."""

from bisect import bisect_left

from hpo.families.workload import Ladder, get_max_path_length
from hpo.lssvm.problem_size import ProblemSize
from hpo.lssvm.training import Trainer

MIN_ROWS = 250  # The first subsample has at least so many rows,
MIN_ROWS_PER_CLASS = 40  # and so many for each class if the table is large enough.
# A rung must be this many times smaller than the table, or it would save too little time.
MIN_REDUCTION = 2.5
GROWTH = 4  # Each rung has so many times the rows of the one below it.
LEARNING_ROWS = 1_000  # A smaller subsample would not show what learned widths can do.
DECISIVE_ROWS = 50_000  # More rows than this no longer move the best length scale.
DECISIVE_ROWS_IN_CELLS = 16_000  # A cell does not grow with the table, so fewer rows settle it.
# A path of C costs about five fits. That is affordable up to the work of a system of this size.
PATH_ROWS = 650


def choose_ladder(
    trainer: Trainer, size: ProblemSize, path_length: int, is_searched: bool
) -> Ladder:
    """Return the ladder for the planned solver. It has no rungs unless something `is_searched`."""
    is_local = trainer.solver.is_local
    all_counts = range(1, size.n_rows + 1)
    max_path_rows = bisect_left(
        all_counts, True, key=lambda n: not _is_path_affordable(n, trainer, size, path_length)
    )
    return Ladder(
        sizes=_choose_sizes(size, is_local) if is_searched else (),
        learns_widths_from=DECISIVE_ROWS_IN_CELLS if is_local else LEARNING_ROWS,
        decisive_rows=DECISIVE_ROWS_IN_CELLS if is_local else DECISIVE_ROWS,
        max_path_rows=max_path_rows,
        retries_without_ramps=is_local,
    )


def _choose_sizes(size: ProblemSize, is_local: bool) -> tuple[int, ...]:
    smallest = max(MIN_ROWS, min(MIN_ROWS_PER_CLASS * size.n_classes, size.n_rows // 3))
    if size.n_rows < MIN_REDUCTION * smallest:
        return ()
    if is_local:
        rungs = {smallest, max(smallest, GROWTH * MIN_ROWS), DECISIVE_ROWS_IN_CELLS}
        return tuple(sorted(rung for rung in rungs if MIN_REDUCTION * rung <= size.n_rows))

    # The rungs go down from a third of the table. Of the decisive ones, only the lowest is kept.
    descending = []
    rung = size.n_rows // 3
    while rung >= 2 * smallest:
        if rung < GROWTH * DECISIVE_ROWS:
            descending.append(rung)
        rung //= GROWTH
    return (max(rung, smallest), *reversed(descending))


def _is_path_affordable(n_rows: int, trainer: Trainer, size: ProblemSize, path_length: int) -> bool:
    if not trainer.loss.is_quadratic:  # Such a loss is fitted anew for each C.
        return n_rows <= PATH_ROWS
    if trainer.solver.n_centres is not None:  # Its system is small, so only the scores set a limit.
        return path_length <= get_max_path_length(n_rows, size.n_outputs)
    if size.has_closed_form:  # The inverse at one C costs about as much as at all of them.
        return n_rows <= 2 * PATH_ROWS
    return size.exact_work * (n_rows / size.n_rows) ** 3 <= PATH_ROWS**3
