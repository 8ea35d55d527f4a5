"""Handwriting: accuracy by features and model, speed against a textbook grid, and letters on pages.

python -m studies.handwriting FOLDER [--train 5000] [--test 5000] [--seed 0]

FOLDER holds emnist_letters.npz and mnist_test_10k.npz, each with X (n, 28, 28), ink high, and y.
"""

import argparse
import io
import time
import timeit
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count
from PIL import Image
from scipy.linalg import cho_factor, cho_solve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import hpo
from hpo.data.images.features import BlankImageError
from hpo.data.images.load import load_images
from hpo.data.images.pictures import open_picture

HOG = "LSSVM, `hog`"
LETTERS: dict[str, dict[str, Any]] = {
    HOG: {"features": "hog"},
    "LSSVM, `hog,lbp`": {"features": "hog,lbp"},
    "LSSVM, `pixels`": {"features": "pixels"},
    "LSSVM, `pixels`, 60 principal components": {"features": "pixels", "pca": 60},
    "Linear SVM, `pixels`, C of 1, 10 or 100": {
        "features": "pixels",
        "estimator": SVC(kernel="linear"),
        "space": {"C": [1.0, 10.0, 100.0]},
    },
    "The published recipe's settings (plain HOG, no deskewing, RBF, one-vs-rest), "
    "but with hpo's centring, scaling and tuning": {
        "features": hpo.ImageFeatures(("hog-plain",), deskew=False),
        "kernel": "rbf",
        "multiclass": "ovr",
    },
}
DIGITS: dict[str, dict[str, Any]] = {
    f"{label}, `hog`": {"features": "hog", "model": label.lower()}
    for label in ("LSSVM", "QDA", "Parzen", "LDA")
}
GRID_POINTS, FOLDS = 7 * 7, 5
PAGE = (320, 240)


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    test_X: np.ndarray
    test_y: np.ndarray


class Run(NamedTuple):
    model: Any
    accuracy: float
    seconds: float


def read_split(path: Path, train: int, test: int, seed: int) -> Split:
    images = load_images(path, labelled=True)
    X, y = np.asarray(images.images), np.asarray(images.labels)
    if min(train, test) < 1 or train + test > len(y):
        raise hpo.InputError(f"{path} has {len(y):,} images. Give --train and --test within that.")
    first, second, _ = np.split(
        np.random.default_rng(seed).permutation(len(y)), [train, train + test]
    )
    return Split(X[first], y[first], X[second], y[second])


def accuracy_table(title: str, rows: dict[str, Any], data: Split, seed: int) -> dict[str, Run]:
    print(f"## {title}: {len(data.y):,} training images, {len(data.test_y):,} others as the test\n")
    print("| model and features | test accuracy | seconds to tune | trials | best parameters |")
    print("|---|---:|---:|---:|---|")
    runs = {}
    for label, options in rows.items():
        started = time.perf_counter()
        result = hpo.tune(data.X, data.y, seed=seed, **options)
        seconds = time.perf_counter() - started
        accuracy = float(np.mean(result.model.predict(data.test_X) == data.test_y))
        best = ", ".join(
            f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in result.best_params.items()
        )
        cells = f"{accuracy:.2%} | {seconds:.1f} | {len(result.trials)} | {best}"
        print(f"| {label} | {cells} |", flush=True)
        runs[label] = Run(result.model, accuracy, seconds)
    print()
    return runs


def one_grid_point(X: np.ndarray, y: np.ndarray, C: float, sigma: float) -> float:
    """The validation accuracy of an RBF LSSVM that factorises its system anew for each class."""
    classes, right = np.unique(y), 0
    for train, test in KFold(FOLDS).split(X):
        system = rbf_kernel(X[train], gamma=0.5 / sigma**2)
        system.flat[:: len(train) + 1] += 1 / C
        alphas, biases = [], []
        for label in classes:
            sides = np.column_stack([np.ones(len(train)), np.where(y[train] == label, 1.0, -1.0)])
            factor = cho_factor(system.T, lower=True, check_finite=False)
            eta, nu = cho_solve(factor, sides, check_finite=False).T
            biases.append(nu.sum() / eta.sum())
            alphas.append(nu - biases[-1] * eta)
        scores = rbf_kernel(X[test], X[train], gamma=0.5 / sigma**2) @ np.transpose(alphas) + biases
        right += int(np.sum(classes[scores.argmax(axis=1)] == y[test]))
    return right / len(y)


def fastest_threads(rows: int) -> int:
    """Every core, unless one thread factorises faster, as it does on a small system."""
    system = np.eye(rows) + 1

    def seconds(threads: int) -> float:
        with threadpool_limits(threads):
            return min(timeit.repeat(lambda: cho_factor(system.T, True), number=1, repeat=3))

    return min((cpu_count(), 1), key=seconds)


def speed_table(run: Run, data: Split) -> None:
    features, cores = run.model.encoder.encode(data.X), cpu_count()
    threads = fastest_threads(len(features) * (FOLDS - 1) // FOLDS)
    with threadpool_limits(threads):
        started = time.perf_counter()
        accuracy = one_grid_point(features, data.y, C=100.0, sigma=1.0)
        point = time.perf_counter() - started
    grid = GRID_POINTS * point
    print(f"## Speed on the letters, with {cores} cores\n")
    print("| run | seconds | against hpo |\n|---|---:|---:|")
    print(f"| hpo with `hog`: features, tuning and refit | {run.seconds:.1f} | 1 |")
    print(
        f"| 7 x 7 grid, {FOLDS} folds, each class solved on its own: **estimated** as "
        f"{GRID_POINTS} times one timed point | {grid:,.0f} | {grid / run.seconds:.1f} |\n"
    )
    print(
        f"That point took {point:.1f} s and validated at {accuracy:.2%}. It builds one kernel "
        f"matrix a fold and solves by Cholesky, on {threads} of the {cores} cores (the faster of "
        "one and all). Its features and refit are not counted.\n",
        flush=True,
    )


def on_a_page(image: np.ndarray, rng: np.random.Generator) -> bytes:
    """Enlarged 3 to 6 times, inverted, pasted anywhere on a white page, and saved as JPEG."""
    side = int(rng.uniform(3, 6) * len(image))
    letter = Image.fromarray(255 - image).resize((side, side), Image.Resampling.BICUBIC)
    page, file = Image.new("L", PAGE, 255), io.BytesIO()
    page.paste(letter, (int(rng.integers(PAGE[0] - side)), int(rng.integers(PAGE[1] - side))))
    page.save(file, "JPEG", quality=75)
    return file.getvalue()


def read_correctly(model: Any, pictures: list[np.ndarray], labels: np.ndarray) -> int:
    """A picture that is refused as blank counts as misread."""
    try:
        return int(np.sum(model.predict(pictures) == labels)) if pictures else 0
    except BlankImageError as error:
        kept = np.delete(np.arange(len(labels)), error.indices)
        return read_correctly(model, [pictures[index] for index in kept], labels[kept])


def pages_table(run: Run, data: Split, seed: int) -> None:
    rng, count, right = np.random.default_rng(seed), len(data.test_y), 0
    for batch in np.array_split(np.arange(count), count // 250 + 1):
        pictures = [open_picture(on_a_page(image, rng)) for image in data.test_X[batch]]
        right += read_correctly(run.model, pictures, data.test_y[batch])
    print("## The test letters on pages, read by the `hog` model\n")
    print("| test images | accuracy | points lost |\n|---|---:|---:|")
    print(f"| as they are | {run.accuracy:.2%} | |")
    print(
        "| enlarged 3 to 6 times, inverted, off-centre on a white page, as JPEG "
        f"| {right / count:.2%} | {100 * (run.accuracy - right / count):.2f} |\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", type=int, default=5_000)
    parser.add_argument("--test", type=int, default=5_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    try:
        letters, digits = (
            read_split(given.folder / name, given.train, given.test, given.seed)
            for name in ("emnist_letters.npz", "mnist_test_10k.npz")
        )
    except hpo.InputError as error:
        parser.error(str(error))
    print(
        "Both splits are random and not the official ones, so these accuracies are not directly "
        "comparable with published figures.\n"
    )
    hog = accuracy_table("EMNIST letters", LETTERS, letters, given.seed)[HOG]
    accuracy_table("MNIST digits", DIGITS, digits, given.seed)
    speed_table(hog, letters)
    pages_table(hog, letters, given.seed)


if __name__ == "__main__":
    main()
