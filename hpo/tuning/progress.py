"""`verbose=True`: a search's progress as plain lines, for a terminal, a log or a notebook."""

import math
import time
from dataclasses import replace

from hpo.search.history import History
from hpo.tuning.search import Search

EVERY = 1.0  # seconds between lines about trials


def with_progress(search: Search) -> Search:
    started, last = time.monotonic(), -math.inf
    waiting = ""  # the newest line about trials, if it came too soon to be shown

    def show(text: str) -> None:
        print(f"[{time.monotonic() - started:6.1f} s] {text}", flush=True)

    def stage(text: str) -> None:
        nonlocal waiting
        for line in filter(None, (waiting, text)):
            show(line)
        waiting = ""

    def batch(history: History) -> object:
        nonlocal waiting, last
        best = f", best loss {history.best.value:.4g}" if history.best else ""
        waiting = f"Trial {len(history.trials):,}{best}"
        if time.monotonic() - last >= EVERY or len(history.trials) == history.budget:
            last = time.monotonic()
            stage("")
        return search.callback and search.callback(history)

    return replace(
        search, callback=batch, on_stage=stage, on_plan=lambda p: show(f"Plan: {p.describe()}.")
    )
