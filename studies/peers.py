"""The other ways to tune a kernel model. Each takes training rows and returns a predict function.

Each gets two cores, by worker processes or by BLAS threads, whichever suits it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import optuna
from joblib import Parallel, delayed
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hpo

Predict = Callable[[np.ndarray], np.ndarray]
JOBS = 2
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SVC_GRID = {"model__C": 2.0 ** np.arange(-5, 16, 2), "model__gamma": 2.0 ** np.arange(-15, 4, 2)}


def scaled(model: Any) -> Pipeline:
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def ours(X: np.ndarray, y: np.ndarray) -> Predict:
    return hpo.tune(X, y, n_jobs=JOBS).model.predict


def svc_grid(X: np.ndarray, y: np.ndarray) -> Predict:
    return GridSearchCV(scaled(SVC()), SVC_GRID, cv=FOLDS, n_jobs=JOBS).fit(X, y).predict


def svc_halving(X: np.ndarray, y: np.ndarray) -> Predict:
    search = HalvingGridSearchCV(scaled(SVC()), SVC_GRID, cv=FOLDS, n_jobs=JOBS, random_state=0)
    return search.fit(X, y).predict


def svc_optuna(X: np.ndarray, y: np.ndarray) -> Predict:
    def accuracy(trial: optuna.Trial) -> float:
        params = {k: trial.suggest_float(k, v[0], v[-1], log=True) for k, v in SVC_GRID.items()}
        return cross_val_score(
            scaled(SVC()).set_params(**params), X, y, cv=FOLDS, n_jobs=JOBS
        ).mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(accuracy, n_trials=50)
    return scaled(SVC()).set_params(**study.best_params).fit(X, y).predict


def himalaya(X: np.ndarray, y: np.ndarray) -> Predict:
    """Ten widths; each solves 17 penalties at once. Kernel ridge on ±1 targets."""
    from himalaya.kernel_ridge import KernelRidgeCV

    scaler, targets = StandardScaler().fit(X), one_vs_rest(y)
    Z, folds = scaler.transform(X), list(FOLDS.split(X, y))
    models = [
        KernelRidgeCV(
            np.logspace(-6, 2, 17),
            kernel="rbf",
            kernel_params={"gamma": gamma},
            solver_params={"local_alpha": False},
            fit_intercept=True,
            cv=folds,
            warn=False,
        )
        for gamma in np.logspace(-3, 1.5, 10) / X.shape[1]
    ]
    # A process for each width is several times faster here than two BLAS threads.
    fits = Parallel(JOBS)(delayed(model.fit)(Z, targets) for model in models)
    best = max(fits, key=lambda fit: float(np.mean(fit.cv_scores_)))
    return lambda new: _labels(best.predict(scaler.transform(new)))


def pso_script(X: np.ndarray, y: np.ndarray) -> Predict:
    """The usual script: 30 particles, 100 iterations, patience 20, a textbook solve a fold."""
    rng, Z = np.random.default_rng(0), (scaler := StandardScaler()).fit_transform(X)
    folds, low, high = list(FOLDS.split(Z, y)), np.array([-2.0, -1.0]), np.array([4.0, 2.0])
    targets = one_vs_rest(y)

    def error(point: np.ndarray) -> float:
        outputs = (textbook(Z[a], targets[a], Z[b], *10**point) for a, b in folds)
        return float(
            np.mean([np.mean(_labels(f) != y[b]) for f, (_, b) in zip(outputs, folds, strict=True)])
        )

    points = rng.uniform(low, high, (30, 2))
    speeds, own, own_errors, stalled = np.zeros((30, 2)), points.copy(), np.full(30, np.inf), 0
    for iteration in range(100):
        errors = np.array([error(point) for point in points])
        stalled = 0 if errors.min() < own_errors.min() else stalled + 1
        better = errors < own_errors
        own[better], own_errors[better] = points[better], errors[better]
        best = own[own_errors.argmin()]
        if stalled == 20:
            break
        pulls = rng.random((30, 2)) * (own - points) + rng.random((30, 2)) * (best - points)
        limit = 0.15 * (high - low)
        speeds = ((0.9 - 0.5 * iteration / 99) * speeds + 1.8 * pulls).clip(-limit, limit)
        points = (points + speeds).clip(low, high)
    return lambda new: _labels(textbook(Z, targets, scaler.transform(new), *10**best))


def textbook(X: np.ndarray, targets: np.ndarray, new: np.ndarray, C: float, sigma: float) -> Any:
    """LSSVM outputs for `new`: build the kernel, and solve the bordered system by LU."""

    def kernel(A: np.ndarray, B: np.ndarray) -> np.ndarray:
        squares = (A**2).sum(axis=1)[:, None] + (B**2).sum(axis=1) - 2 * A @ B.T
        return np.exp(-squares / (2 * sigma**2))

    system = np.ones((len(X) + 1, len(X) + 1))
    system[0, 0], system[1:, 1:] = 0, kernel(X, X) + np.eye(len(X)) / C
    solution = np.linalg.solve(system, np.vstack([np.zeros(targets.shape[1]), targets]))
    return kernel(new, X) @ solution[1:] + solution[0]


def one_vs_rest(y: np.ndarray) -> np.ndarray:
    return np.where(y[:, None] == np.arange(int(y.max() == 1), y.max() + 1), 1.0, -1.0)


def _labels(outputs: np.ndarray) -> np.ndarray:
    return (outputs[:, 0] > 0).astype(int) if outputs.shape[1] == 1 else outputs.argmax(axis=1)
