"""The progress of `hpo tune`, shown on the bar."""

from dataclasses import replace
from typing import TYPE_CHECKING

from hpo.cli.console import Bar

if TYPE_CHECKING:
    from hpo.search.history import History
    from hpo.tuning.search import Search
    from hpo.validation.plan import Plan


def show_progress(search: "Search", bar: Bar, is_resumed: bool) -> "Search":
    """Return the search with callbacks that show its plan, stages, trials and tasks on the bar."""
    from hpo.search.optimizer import get_optimizer_name

    display = _ProgressDisplay(bar, get_optimizer_name(search.optimizer), is_resumed)
    return replace(
        search,
        callback=display.show_batch,
        on_task=display.show_task,
        on_stage=display.show_stage,
        on_plan=display.show_plan,
    )


class _ProgressDisplay:
    """The callbacks of a search. They share the text about the trials so far."""

    def __init__(self, bar: Bar, optimizer_name: str, is_resumed: bool) -> None:
        self._bar = bar
        self._optimizer_name = optimizer_name
        self._is_resumed = is_resumed
        self._trials_text = ""

    def show_plan(self, plan: "Plan") -> None:
        lines = [f"Plan: {plan.describe()}."]
        if self._is_resumed:
            lines.append("Going on from the journal of this run.")
        self._bar.say(*lines)
        self.show_stage(f"Searching with {self._optimizer_name}")

    def show_stage(self, text: str) -> None:
        self._trials_text = ""
        self._bar.stage(text)

    def show_batch(self, history: "History") -> None:
        # The default tuner ends when it is done, well before its budget.
        total = None if self._optimizer_name == "auto" else history.budget
        done = len(history.trials)
        self._trials_text = f"trial {done:,}"
        if total:
            self._trials_text += f"/{total:,}"
        if history.best is not None:
            self._trials_text += f", loss {history.best.value:.4g}"
        self._bar.update(done, self._trials_text, total)

    def show_task(self, done: int, total: int) -> None:
        tasks_text = f"[{done}/{total}]" if done < total else ""
        self._bar.update(detail=f"{self._trials_text} {tasks_text}".strip())
