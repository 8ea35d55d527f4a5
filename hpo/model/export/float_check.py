"""Whether a model can be exported with C's float, which has seven digits."""

import numpy as np

from hpo.core.errors import InputError
from hpo.core.options.interface import spell_option
from hpo.lssvm.widths.expansion import Expansion
from hpo.model.export.describe import get_machine
from hpo.model.fitted import FittedModel

_FLOAT_EPSILON = float(np.finfo(np.float32).eps)
# Rounding may reach this share of a column's or a target's spread, or of the log odds.
_TOLERANCE = 1e-3
# Sizes and spreads are estimated from at most about this many centres.
_SAMPLE_CENTRES = 200
_REMEDY = "Export in double precision"


def check_float_suffices(model: FittedModel) -> None:
    """Raise InputError if rounding to a float would show in the model's predictions."""
    machine = get_machine(model)
    sample = np.asarray(machine.centres[:: len(machine.centres) // _SAMPLE_CENTRES + 1], float)
    _check_columns(model, sample)

    if model.calibration is not None:
        slopes = (model.decision or model.calibration).slopes
        spread = 1 / slopes.max()  # This moves the log odds by 1.
    else:
        scores = machine.scores(sample)
        usual_error = model.margin(0.5)
        if model.log_target is not None:  # The scores are logarithms, whose errors are relative.
            usual_error = usual_error / model.log_target.usual_prediction
        spread = np.maximum(scores.std(axis=0), usual_error)
        if (_FLOAT_EPSILON * np.abs(scores).max(axis=0) > _TOLERANCE * spread).any():
            raise InputError(
                "A float has too few digits for a target that varies little beside its size. "
                f"{_REMEDY}, or subtract a constant from it and tune again."
            )

    largest_kernel_value = np.abs(machine.kernel.compute_diagonal(sample)).max() or 1.0
    # Each term of the sum is rounded on its own, so their errors add as squares.
    coef_norms = np.sqrt((machine.coef**2).sum(axis=-1))
    norm_by_output = coef_norms.reshape(-1, coef_norms.shape[-1]).max(axis=0)
    rounding_error = _FLOAT_EPSILON * largest_kernel_value * norm_by_output
    if (rounding_error > _TOLERANCE * spread).any():
        lower_c = spell_option("space", {"C": (0.01, 1000)})
        raise InputError(
            "A float has too few digits for this model, whose large coefficients cancel. "
            f"{_REMEDY}, or tune with a lower C, such as {lower_c}."
        )


def _check_columns(model: FittedModel, centres: np.ndarray) -> None:
    """Raise InputError if rounding a column's typical value is a change that matters."""
    if model.transform.spectra is not None:
        raise InputError(
            f"A float has too few digits for the small differences along a spectrum. {_REMEDY}."
        )
    if model.transform.dates:
        name = model.features[model.transform.dates[0].column]
        raise InputError(
            f"A float has too few digits for the dates in {name!r}. {_REMEDY}, or leave that "
            "column out and tune again."
        )
    preprocessing = model.transform.preprocessing
    rounding_errors = _FLOAT_EPSILON * np.abs(preprocessing.fill)
    too_coarse = rounding_errors > _TOLERANCE * _estimate_column_spreads(model, centres)
    if too_coarse.any():
        name = model.features[preprocessing.numeric[too_coarse][0]]
        raise InputError(
            f"A float has too few digits for column {name!r}, which varies little "
            f"beside its size. {_REMEDY}, or subtract a constant from it and tune again."
        )


def _estimate_column_spreads(model: FittedModel, centres: np.ndarray) -> np.ndarray | float:
    """Return a change that matters to the model, for each numeric column or for all alike.

    It is in the column's own units, and infinite for a column that the model ignores.
    """
    preprocessing = model.transform.preprocessing
    if preprocessing.scale.size:
        return preprocessing.scale
    if not model.transform.steps:
        return np.sqrt(centres.var(axis=0).sum()) or np.inf
    expansion = model.transform.steps[0]
    assert isinstance(expansion, Expansion)
    if preprocessing.components.size:
        return expansion.spans.max()
    # The span of a column's first feature is the column's standard deviation, or its one step.
    columns, first_features = np.unique(expansion.columns, return_index=True)
    spreads = np.full(len(preprocessing.numeric), np.inf)
    is_numeric = columns < len(spreads)
    spreads[columns[is_numeric]] = expansion.spans[first_features[is_numeric]]
    return spreads
