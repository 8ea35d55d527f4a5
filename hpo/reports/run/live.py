"""The convergence figure, redrawn in a notebook while the search runs."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Literal

from hpo.core.errors import InputError
from hpo.reports import style
from hpo.reports.run.search_plots import draw_convergence
from hpo.search.history import History

if TYPE_CHECKING:
    from IPython.display import DisplayHandle


class LiveConvergence:
    """A callback that redraws the convergence figure in a notebook while the search runs.

    The figure is drawn once more when the cell ends. Drawing counts in the run's seconds.

    Parameters
    ----------
    x : {"trials", "seconds"}, default="trials"
        The horizontal axis.
    every : float, default=1.0
        The least time between two drawings, in seconds.

    Raises
    ------
    InputError
        Outside a notebook. In a script, call `Result.plot_convergence` after the search.

    Examples
    --------
    >>> import hpo
    >>> def loss(params):
    ...     return (params["x"] - 2) ** 2
    >>> space = {"x": hpo.Uniform(0, 4)}

    In a notebook, this shows one figure, which grows with the search:

    >>> result = hpo.minimize(loss, space, callback=hpo.LiveConvergence())  # doctest: +SKIP
    """

    def __init__(self, x: Literal["trials", "seconds"] = "trials", every: float = 1.0) -> None:
        # A notebook has imported IPython already, and a script should not pay for importing it.
        ipython = sys.modules.get("IPython")
        shell = ipython.get_ipython() if ipython else None
        if not shell:
            raise InputError(
                "LiveConvergence draws in a notebook. In a script, call "
                "result.plot_convergence() after the search."
            )
        self.x = style.check_axis(x)
        self.every = every
        self._shell = shell
        self._history: History | None = None
        self._display: DisplayHandle | None = None
        self._next_draw_time = 0.0

    def __call__(self, history: History) -> None:
        """Redraw the figure if that is due. The search calls this after each batch of trials.

        Parameters
        ----------
        history : History
            The trials so far.
        """
        if history is not self._history:
            self._start_figure(history)
        if time.monotonic() >= self._next_draw_time:
            self._draw()

    def _start_figure(self, history: History) -> None:
        if self._history is None:
            self._shell.events.register("post_execute", self._finish)
        else:  # This is a second search in the same cell, so the first one's figure is completed.
            self._draw()
        self._history = history
        self._display = None
        self._next_draw_time = 0.0

    def _draw(self) -> None:
        from IPython.display import Image, display

        assert self._history is not None
        ax = draw_convergence(self._history, self.x, "value", style.create_axes())
        image = Image(style.render_png(style.get_figure(ax)), format="png", retina=True)
        if self._display is None:
            self._display = display(image, display_id=True)
        else:
            self._display.update(image)
        self._next_draw_time = time.monotonic() + self.every

    def _finish(self) -> None:
        self._shell.events.unregister("post_execute", self._finish)
        self._draw()
        self._history = None
