"""Fast, honest hyperparameter tuning for LSSVM and other kernel classifiers."""

from hpo.core.lazy import lazy_names

__version__ = "0.2.0"

_MODULES = {
    "core.errors": "InputError",
    "search.space": "Uniform LogUniform Integer Choice When Space",
    "search.objective": "Proposal Evaluation",
    "search.optimizer": "CubeOptimizer BoxOptimizer",
    "optimizers.pso": "PSO",
    "lssvm.estimators": "LSSVC LSSVR",
    "validation.objective": "CrossValidation",
    "data.images.features": "ImageFeatures",
    "reports.run.live": "LiveConvergence",
    "tuning.auto.choices": "Auto",
    "tuning.estimators": "AutoLSSVC AutoLSSVR",
    "tuning.tune": "tune",
    "tuning.minimize": "minimize",
    "comparing.compare": "compare",
    "results.comparison": "Comparison",
    "results.result": "Result load_result",
    "model.model": "Model",
    "model.file": "load",
    "tuning.search_cv": "SearchCV",
}
__all__, __getattr__ = lazy_names(__name__, _MODULES)


def __dir__() -> list[str]:
    return __all__
