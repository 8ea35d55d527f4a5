"""`verbose=True`: a search's progress as plain lines, for a terminal, a log or a notebook."""

import math
import time
from dataclasses import replace

from hpo.core.words import format_count
from hpo.families.plan import Plan
from hpo.search.history import History
from hpo.tuning.search import Search

EVERY = 1.0  # seconds between lines about trials or tasks


def with_progress(search: Search) -> Search:
    started, last = time.monotonic(), -math.inf
    waiting = ""  # the newest line about trials, if it came too soon to be shown
    shown, tasks = started, 0  # when the last line was, and the tasks of the step under way

    def show(text: str) -> None:
        nonlocal shown
        shown = time.monotonic()
        print(f"[{shown - started:6.1f} s] {text}", flush=True)

    def stage(text: str) -> None:
        nonlocal waiting
        for line in filter(None, (waiting, text)):
            show(line)
        waiting = ""

    def begin(text: str) -> None:
        nonlocal tasks
        tasks = 0
        stage(text)

    def task(done: int, total: int) -> None:
        """A step is many batches of tasks, so its end is not known."""
        nonlocal tasks
        tasks += 1
        if time.monotonic() - shown >= 2 * EVERY:
            stage(f"  {format_count(tasks, 'task')} done")

    def batch(history: History) -> object:
        nonlocal waiting, last, tasks
        tasks = 0
        best = f", best loss {history.best.value:.4g}" if history.best else ""
        waiting = f"Trial {len(history.trials):,}{best}"
        if time.monotonic() - last >= EVERY or len(history.trials) == history.budget:
            last = time.monotonic()
            stage("")
        return search.callback and search.callback(history)

    def plan(plan: Plan) -> None:
        show(f"Plan: {plan.describe()}.")

    return replace(search, callback=batch, on_task=task, on_stage=begin, on_plan=plan)
