"""From the user's options to a learner and its space."""

from dataclasses import replace
from typing import Any

from hpo.errors import InputError, unknown
from hpo.lssvm.kernels import Kernel, check_positive
from hpo.lssvm.training import Method
from hpo.search.space import Choice, Fixed, LogUniform, Mask, Space, Uniform, When, as_dimension
from hpo.validation.foreign import ForeignLearner, SvcLearner
from hpo.validation.learner import Learner
from hpo.validation.lssvm_learner import LssvmLearner
from hpo.validation.problem import Problem
from hpo.validation.setup import Setup, names_in

MODELS = ("lssvm", "svc", "lda", "qda", "parzen")
MASK = "features"
LSSVM_ONLY = ("kernel", "multiclass", "robust", "solve_c", "solver", "centres")


def is_lssvm(setup: Setup) -> bool:
    return setup.estimator is None and setup.model in (None, "lssvm")


def chosen_kernels(setup: Setup) -> tuple[str, ...]:
    """The kernels that the user named, as an option or in the space."""
    entry = (setup.space or {}).get("kernel")
    if entry is None:
        return setup.kernels
    dimension = as_dimension(entry)
    names = (
        dimension.options if isinstance(dimension, Choice) else getattr(dimension, "value", [entry])
    )
    return replace(setup, kernel=names_in(names)).kernels


def make_learner(setup: Setup, problem: Problem) -> Learner:
    classes = problem.rows.classes
    if setup.model not in (None, *MODELS):
        raise unknown("model", setup.model, MODELS)
    if is_lssvm(setup):
        if setup.robust and classes:
            raise InputError("robust is for regression. Leave it out, or set the task.")
        method = Method(setup.multiclass or "ovr", setup.robust, setup.centres, setup.device)
        return LssvmLearner(chosen_kernels(setup) or ("rbf",), method, not classes)
    given = [name for name in LSSVM_ONLY if getattr(setup, name)] + ["device"] * (
        setup.device != "cpu"
    )
    if given:
        raise InputError(f"The option {given[0]} is for the LSSVM. Leave it out for this model.")
    if setup.estimator is not None:
        if setup.model is not None or setup.space is None:
            raise InputError("An estimator needs a space of its parameters, and no model name.")
        return ForeignLearner(setup.estimator, setup.seed, problem.classes)
    if not classes:
        raise InputError(f"The model {setup.model} is a classifier. Use lssvm for regression.")
    if setup.model == "svc":
        from sklearn.svm import SVC

        return SvcLearner(SVC(), setup.seed)
    from hpo.validation.bayes_learner import BayesLearner

    return BayesLearner(str(setup.model))


def make_space(setup: Setup, problem: Problem, learner: Learner) -> Space:
    """The learner's default space, with the user's entries in place of its own."""
    entries = learner.space(problem.scales)
    given = setup.space.entries() if isinstance(setup.space, Space) else dict(setup.space or {})
    valid = list(entries) if setup.estimator is None else list(setup.estimator.get_params())
    if isinstance(learner, LssvmLearner):
        given.pop("kernel", None)  # the learner has those already
        valid += ["sigma"] * ("poly" in learner.kernels and "sigma" not in valid)
    for name, entry in given.items():
        if name == "gamma" and name not in valid:
            raise InputError(
                "There is no gamma here. The LSSVM literature's gamma is C, and scikit-learn's "
                "gamma is 1 / (2·sigma²): give C or sigma."
            )
        if name not in valid:
            raise unknown("parameter", name, valid)
        entries[name] = _in_place_of(entries.get(name), entry)
    if setup.select_features:
        if isinstance(learner, LssvmLearner) and "sigma" in entries and "sigma" not in given:
            entries["width"] = _in_place_of(entries.pop("sigma"), LogUniform(0.05, 5.0))
        entries[MASK] = Mask(len(problem.categorical))
    space = Space(entries)
    if setup.estimator is None:
        _check_values(space)
    return space


def _in_place_of(default: Any, entry: Any) -> Any:
    """The user's entry under the default's condition. A pair is a range on the default's scale."""
    if isinstance(default, When) and not isinstance(entry, When):
        return replace(default, dimension=_in_place_of(default.dimension, entry))
    if isinstance(entry, tuple) and len(entry) == 2:
        return (type(default) if isinstance(default, Uniform) else LogUniform)(*entry)
    return entry


def _check_values(space: Space) -> None:
    """Refuse now what would make every trial fail."""
    for name in space.keys() & {"C", "sigma", "degree", "offset"}:
        dimension: Any = space[name]
        values = (
            [dimension.value]
            if isinstance(dimension, Fixed)
            else getattr(dimension, "options", None)
        )
        for value in values or (dimension.low, dimension.high):
            if name == "C":
                check_positive(name, value)
            else:
                Kernel(**{name: value})
