"""The convergence figure, redrawn in a notebook while the search runs."""

import sys
import time
from typing import Any

from hpo.core.errors import InputError
from hpo.reports.run.search_plots import draw_convergence
from hpo.reports.style import check_axis, new_axes, png_bytes
from hpo.search.history import History


class LiveConvergence:
    """A callback: `hpo.tune(X, y, callback=hpo.LiveConvergence())`.

    It draws against `x`, "trials" or "seconds", at most every `every` seconds, and once more when
    the cell ends.
    """

    def __init__(self, x: str = "trials", every: float = 1.0) -> None:
        self._shell: Any = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
        if not self._shell:
            raise InputError(
                "LiveConvergence draws in a notebook. In a script, call "
                "result.plot_convergence() after the search."
            )
        self.x, self.every = check_axis(x), every
        self._history: History | None = None
        self._output: Any = None
        self._due = 0.0

    def __call__(self, history: History) -> None:
        if self._history is None:
            self._shell.events.register("post_execute", self._finish)
        elif history is not self._history:  # a second search in the same cell
            self._draw()
        if history is not self._history:
            self._history, self._output, self._due = history, None, 0.0
        if time.monotonic() >= self._due:
            self._draw()

    def _draw(self) -> None:
        from IPython.display import Image, display

        assert self._history is not None
        ax = draw_convergence(self._history, self.x, "value", new_axes())
        image = Image(png_bytes(ax.figure), format="png", retina=True)
        if self._output is None:
            self._output = display(image, display_id=True)
        else:
            self._output.update(image)
        self._due = time.monotonic() + self.every

    def _finish(self) -> None:
        self._shell.events.unregister("post_execute", self._finish)
        self._draw()
        self._history = None
