"""`verbose=True`: a search's progress as plain lines, for a terminal, a log or a notebook."""

import math
import time
from dataclasses import replace

from hpo.core.words import format_count
from hpo.search.history import History
from hpo.search.study import Callback
from hpo.tuning.search import Search
from hpo.validation.plan import Plan

# At least this many seconds lie between two lines about trials, and two about tasks.
TRIAL_INTERVAL = 1.0
TASK_INTERVAL = 2.0


def with_progress(search: Search) -> Search:
    """Return the search with callbacks that print its progress, beside the user's own."""
    printer = _ProgressPrinter(search.callback)
    return replace(
        search,
        callback=printer.on_batch,
        on_task=printer.on_task,
        on_stage=printer.on_stage,
        on_plan=printer.on_plan,
    )


class _ProgressPrinter:
    def __init__(self, user_callback: Callback | None) -> None:
        self._user_callback = user_callback
        self._started = time.monotonic()
        self._last_line_time = self._started
        self._last_trial_time = -math.inf
        self._pending_line = ""  # This is the newest line about trials, if it came too soon.
        self._n_tasks = 0  # This many tasks of the current step are done.

    def on_plan(self, plan: Plan) -> None:
        self._print(f"Plan: {plan.describe()}.")

    def on_stage(self, text: str) -> None:
        self._n_tasks = 0
        self._print_pending()
        self._print(text)

    def on_task(self, done: int, total: int) -> None:
        """Count the tasks. A step is many batches of them, so its end is not known."""
        self._n_tasks += 1
        if time.monotonic() - self._last_line_time >= TASK_INTERVAL:
            self._print_pending()
            self._print(f"  {format_count(self._n_tasks, 'task')} done")

    def on_batch(self, history: History) -> object:
        self._n_tasks = 0
        self._pending_line = f"Trial {len(history.trials):,}"
        if history.best:
            self._pending_line += f", best value {history.best.value:.4g}"
        is_last = len(history.trials) == history.budget
        if is_last or time.monotonic() - self._last_trial_time >= TRIAL_INTERVAL:
            self._last_trial_time = time.monotonic()
            self._print_pending()
        return self._user_callback(history) if self._user_callback else None

    def _print_pending(self) -> None:
        if self._pending_line:
            self._print(self._pending_line)
        self._pending_line = ""

    def _print(self, text: str) -> None:
        self._last_line_time = time.monotonic()
        print(f"[{self._last_line_time - self._started:6.1f} s] {text}", flush=True)
