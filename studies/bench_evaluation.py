"""The cost of one 5-fold evaluation and of a grid, against peers; and what a second worker gains.

python -m studies.bench_evaluation [--rows 500 1000 2000]

Two classes and 20 features, generated. Everything but the last table runs on one thread.
"""

import argparse
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import hpo
from hpo.search.workers import Workers
from studies.harness import best_times, print_machine, print_table, timed
from studies.peers import FOLDS, one_vs_rest, scaled, textbook

C, SIGMA = 10.0, 4.0


def table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(rows, 20, n_informative=10, random_state=0)


def sign_accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(np.sign(model.predict(X)) == y))


def evaluation(rows: int) -> list[Any]:
    X, y = table(rows)
    folds, targets = list(FOLDS.split(X, y)), one_vs_rest(y)
    objective = hpo.CrossValidation(X, y, cv=folds)
    ridge = scaled(KernelRidge(alpha=1 / C, kernel="rbf", gamma=0.5 / SIGMA**2))

    def by_textbook() -> float:
        errors = []
        for train, test in folds:
            scale = StandardScaler().fit(X[train]).transform
            outputs = textbook(scale(X[train]), targets[train], scale(X[test]), C, SIGMA)
            errors.append(np.mean(np.sign(outputs) != targets[test]))
        return float(np.mean(errors))

    def by_hpo() -> float:
        return objective.evaluate([hpo.Proposal({"C": C, "sigma": SIGMA})], Workers(1))[0].value

    def by_ridge() -> Any:
        return cross_val_score(ridge, X, targets[:, 0], cv=folds, scoring=sign_accuracy)

    if abs(by_hpo() - by_textbook()) > 1e-12:
        raise SystemExit("hpo and the textbook disagree.")
    ours, book, peer = best_times([by_hpo, by_textbook, by_ridge], 7)
    Z = StandardScaler().fit_transform(X[folds[0][0]])
    system = np.exp(-cdist(Z, Z, "sqeuclidean") / (2 * SIGMA**2)) + np.eye(len(Z)) / C
    copies = (np.array(system, order="F") for _ in range(15))
    floor = 5 * min(timed(dpotrf, copy, lower=1, clean=0, overwrite_a=1)[0] for copy in copies)
    return [rows, 1000 * ours, book / ours, peer / ours, ours / floor]


def grid(rows: int) -> list[Any]:
    X, y = table(rows)
    Cs, sigmas, folds = np.logspace(-2, 4, 10), np.logspace(0, 1.5, 10), list(FOLDS.split(X, y))
    points = {"model__alpha": 1 / Cs, "model__gamma": 0.5 / sigmas**2}
    search = GridSearchCV(
        scaled(KernelRidge(kernel="rbf")), points, cv=folds, scoring=sign_accuracy
    )
    space = {"C": hpo.LogUniform(Cs[0], Cs[-1]), "sigma": hpo.LogUniform(sigmas[0], sigmas[-1])}
    ours, _ = timed(hpo.tune, X, y, optimizer="grid", budget=100, cv=folds, space=space, n_jobs=1)
    peer, _ = timed(search.fit, X, one_vs_rest(y)[:, 0])
    return [rows, ours, peer, peer / ours]


def workers(rows: int, n_jobs: int | None, rounds: int) -> list[Any]:
    X, y = table(rows)
    runs = [lambda n=n: hpo.tune(X, y, optimizer="pso", budget=100, n_jobs=n) for n in (1, n_jobs)]
    one, more = best_times(runs, rounds)
    return [rows, n_jobs or "default", one, more, one / more]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 1000, 2000])
    sizes = parser.parse_args().rows
    print_machine()
    with threadpool_limits(1):
        header = ["rows", "ms", "times faster than the textbook", "than KernelRidge"]
        print_table(
            "One evaluation", [*header, "times five bare factorisations"], map(evaluation, sizes)
        )
        header = ["rows", "hpo, s", "GridSearchCV, s", "times faster"]
        print_table("A 10 x 10 grid", header, map(grid, sizes))
    header = ["rows", "n_jobs", "one worker, s", "these, s", "times faster"]
    cases = [(sizes[len(sizes) // 2], 2, 3), (200, None, 15)]
    print_table("PSO with 100 trials", header, (workers(*case) for case in cases))


if __name__ == "__main__":
    main()
