"""The values of C that a trial tries where it solves for C itself."""

import math

import numpy as np

from hpo.search.dimensions import Dimension, Integer, Uniform
from hpo.search.space import list_extreme_values

# The loss is smooth in log C, so a coarse grid finds its valley.
VALUES_PER_DECADE = 2
MIN_VALUES = 9


def list_path_values(dimension: Dimension) -> list[float]:
    """Return the values to try in ascending order: a logarithmic grid, or the user's choices."""
    if not isinstance(dimension, Uniform):
        return sorted(list_extreme_values(dimension))
    n_steps = round(VALUES_PER_DECADE * math.log10(dimension.high / dimension.low))
    values = np.geomspace(dimension.low, dimension.high, max(MIN_VALUES, n_steps + 1)).tolist()
    return sorted(set(map(dimension.round, values))) if isinstance(dimension, Integer) else values
