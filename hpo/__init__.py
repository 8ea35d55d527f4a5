"""Fast, honest hyperparameter tuning for LSSVM and other kernel classifiers."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `import hpo` and `hpo --help` stay quick.
_MODULES = {
    "errors": "InputError",
    "search.space": "Uniform LogUniform Integer Choice When Space",
    "search.objective": "Proposal Evaluation",
    "search.optimizer": "CubeOptimizer",
    "optimizers.pso": "PSO",
    "lssvm.estimators": "LSSVC LSSVR",
    "validation.objective": "CrossValidation",
    "data.images.features": "ImageFeatures",
    "reports.live": "LiveConvergence",
    "tuning.auto": "Auto",
    "tuning.tune": "tune",
    "tuning.minimize": "minimize",
    "tuning.compare": "compare",
    "reports.comparison": "Comparison",
    "tuning.result": "Result load_result",
    "tuning.model": "Model",
    "tuning.model_file": "load",
    "tuning.search_cv": "SearchCV",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hpo' has no attribute {name!r}")
    return getattr(import_module(f"hpo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
