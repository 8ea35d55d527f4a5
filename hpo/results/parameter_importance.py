"""Which parameters of a search mattered: their total Sobol' effects in a model of the trials.

A parameter's total effect is half the mean squared change of the value when that parameter alone
is drawn anew, over the whole space. An interaction counts for each parameter that takes part.
"""

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.optimizers.gp import Posterior, Scales, build_features
from hpo.search.encoding import encode_points
from hpo.search.history import History
from hpo.search.space import Space

# The process is fitted to at most this many trials, since its cost grows with their cube. It needs
# this many for each coordinate.
MAX_TRIALS = 300
MIN_TRIALS_PER_COORDINATE = 5
# Its predictions of left-out trials must explain this share of their variance. Below that, the
# shares would describe the process and not the objective.
MIN_EXPLAINED = 0.5
N_DRAWS = 1024  # With this many random points, a share is right to about 0.02.


def compute_parameter_importances(history: History, space: Space, optimizer: str) -> pd.Series:
    """Return the searched parameters' shares, which add up to 1, the largest first."""
    if optimizer == "auto":
        raise InputError(
            "The default tuner's trials do not spread over the space. Use an optimizer such as gp "
            "or random to see which parameters matter."
        )
    trials = [trial for trial in history.trials if trial.state == "complete"]
    # A parameter that the objective solves for itself, as it may for C, is not searched.
    proposed = {name for trial in trials for name in trial.proposal.params}
    space = Space({name: entry for name, entry in space.entries().items() if name in proposed})
    names = [name for name, dimension in space.items() if dimension.size]
    if len(names) < 2:
        raise InputError("Importances need two parameters that were searched.")
    n_needed = MIN_TRIALS_PER_COORDINATE * space.size
    if n_needed > MAX_TRIALS:
        raise InputError(f"A space of {space.size} coordinates is too large for importances.")
    if len(trials) < n_needed:
        raise InputError(f"Importances need {n_needed} different trials here. Raise the budget.")

    rows = np.linspace(0, len(trials) - 1, min(len(trials), MAX_TRIALS)).astype(int)
    points = encode_points(space, [trials[row].proposal.params for row in rows])
    posterior = _fit_process(space, points, np.array([trials[row].value for row in rows]))
    effects = pd.Series(_compute_total_effects(posterior, space, names), names, name="importance")
    return (effects / effects.sum()).sort_values(ascending=False, kind="stable")


def _fit_process(space: Space, points: np.ndarray, values: np.ndarray) -> Posterior:
    """Return a Gaussian process of the values, or refuse one that cannot predict them."""
    if values.min() == values.max():
        raise InputError("Every trial has the same value, so no parameter mattered.")
    features = build_features(space, points)
    values = values / abs(values).max()  # The sum of huge values would overflow.
    targets = (values - values.mean()) / np.ptp(values)
    scales = Scales(space)
    scales.fit(features, targets)
    posterior = Posterior(features, targets, scales.weights, scales.noise)
    if np.mean(posterior.compute_loo_residuals() ** 2) > (1 - MIN_EXPLAINED) * targets.var():
        raise InputError(
            "The trials follow no clear pattern: they are too few, or the objective is noisy. "
            "Raise the budget."
        )
    return posterior


def _compute_total_effects(posterior: Posterior, space: Space, names: list[str]) -> list[float]:
    def predict(points: np.ndarray) -> np.ndarray:
        return posterior.predict(build_features(space, points))[0]

    points, redrawn = np.random.default_rng(0).random((2, N_DRAWS, space.size))
    predicted = predict(points)
    effects = []
    for name in names:
        changed = points.copy()
        changed[:, space.columns[name]] = redrawn[:, space.columns[name]]
        effects.append(float(np.mean((predict(changed) - predicted) ** 2)) / 2)
    return effects
