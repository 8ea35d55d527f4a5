"""The features that `bench_features` times. A case prepares its input and returns the work.

The size is a number of rows, unless the name says what else grows. A name that begins with "hpo "
is a command, timed as a whole process.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

import hpo
from hpo.cli.pad.server import guess
from hpo.data.reading.load import load_dataset

Work = Callable[[], Any]


def table(rows: int, classes: int = 2, numbers: int = 8, categories: int = 0) -> pd.DataFrame:
    """The target is last, and is a quantity where there are no classes."""
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, numbers)).round(4)
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=rows)
    columns: dict[str, Any] = {f"n{j}": column for j, column in enumerate(X.T)}
    columns |= {f"c{j}": rng.choice(list("abcde"), rows) for j in range(categories)}
    labels = [f"kind{code}" for code in range(classes)]
    columns["target"] = pd.qcut(signal, classes, labels).astype(str) if classes else signal
    return pd.DataFrame(columns)


def rows_of(rows: int, classes: int = 2, **shape: int) -> tuple[pd.DataFrame, pd.Series]:
    data = table(rows, classes, **shape)
    return data.iloc[:, :-1], data["target"]


def pictures(count: int, side: int) -> tuple[list[Image.Image], np.ndarray]:
    """Rings and strokes, all different."""
    rng, labels, drawn = np.random.default_rng(count), np.resize(["o", "l"], count), []
    for label in labels:
        noise = rng.integers(235, 240, (side, side), np.uint8)
        drawn.append(Image.fromarray(noise).copy())
        box = (side * (rng.uniform(0, 0.15, 4) + np.array([0.2, 0.15, 0.65, 0.7]))).tolist()
        pen, width = ImageDraw.Draw(drawn[-1]), side // 12
        pen.ellipse(box, outline=20, width=width) if label == "o" else pen.line(box, 20, width)
    return drawn, labels


@cache
def tuned(rows: int, classes: int = 2) -> Any:
    return hpo.tune(*rows_of(rows, classes, categories=2), test_size=0.2)


@cache
def image_model() -> Any:
    drawn, labels = pictures(40, 28)
    return hpo.tune(np.array(drawn), labels, features="hog").model


@dataclass(frozen=True)
class Bench:
    size: int
    folder: Path
    hpo: Callable[..., Any]  # runs the command

    def csv(self, times: int = 1) -> Path:
        table(times * self.size, categories=2).to_csv(self.folder / "data.csv", index=False)
        return self.folder / "data.csv"

    def scans(self) -> Path:
        for number, (picture, label) in enumerate(zip(*pictures(self.size // 2, 96), strict=True)):
            (self.folder / "scans" / label).mkdir(parents=True, exist_ok=True)
            picture.save(self.folder / "scans" / label / f"{number}.png")
        return self.folder / "scans"

    def saved(self, model: Any) -> Path:
        model.save(self.folder / "model.hpo")
        return self.folder / "model.hpo"

    def command(self, *arguments: object, out: str = "out") -> Work:
        return partial(self.hpo, *arguments, "--out", self.folder / out)


Case = Callable[[Bench], Work]


def tune(classes: int = 2, **options: Any) -> Case:
    return lambda b: partial(hpo.tune, *rows_of(b.size, classes), **options)


def predict(method: str, classes: int = 2) -> Case:
    def case(b: Bench) -> Work:
        X = rows_of(20 * b.size, classes, categories=2)[0]
        return partial(getattr(tuned(200, classes).model, method), X)

    return case


def plot(name: str) -> Case:
    def case(b: Bench) -> Work:
        draw = getattr(tuned(b.size), f"plot_{name}")
        return lambda: draw(ax=Figure().subplots()).figure.savefig(b.folder / "figure.png")

    return case


def minimize(optimizer: str, trials: float) -> Case:
    space = {name: hpo.Uniform(-1, 1) for name in "abc"}
    return lambda b: partial(
        hpo.minimize,
        lambda point: sum(value**2 for value in point.values()),
        space,
        optimizer=optimizer,
        budget=round(trials * b.size),
    )


def read(suffix: str, write: Callable[[pd.DataFrame, Path], Any]) -> Case:
    def case(b: Bench) -> Work:
        write(table(5 * b.size, 0), path := b.folder / f"data{suffix}")
        return partial(load_dataset, path)

    return case


def read_wide(b: Bench) -> Work:
    table(100, numbers=b.size).to_csv(b.folder / "wide.csv", index=False)
    return partial(load_dataset, b.folder / "wide.csv")


def write_arff(data: pd.DataFrame, path: Path) -> None:
    head = "".join(f"@attribute {name} numeric\n" for name in data)
    path.write_text(f"@relation data\n{head}@data\n{data.to_csv(header=False, index=False)}")


def arrays(data: pd.DataFrame) -> dict[str, Any]:
    return {"X": data.to_numpy()[:, :-1].copy(), "y": data["target"].to_numpy(copy=True)}


def image_features(kind: str) -> Case:
    return lambda b: partial(hpo.ImageFeatures(kind).encode, np.array(pictures(b.size, 28)[0]))


def pad(b: Bench) -> Work:
    pictures(1, b.size // 2)[0][0].save(b.folder / "drawn.png")
    return partial(guess, image_model(), (b.folder / "drawn.png").read_bytes())


def study(b: Bench) -> Work:
    lines = ["format = 1", f"data = ['{b.csv()}']", "optimizers = ['pso', 'random']"]
    (b.folder / "study.toml").write_text("\n".join([*lines, "budget = 3", "repeats = 2"]))
    return b.command("run", b.folder / "study.toml")


def search_cv(b: Bench) -> Work:
    search = hpo.SearchCV(hpo.LSSVC(), {"C": hpo.LogUniform(0.1, 100)}, budget=3)
    return partial(search.fit, *rows_of(b.size))


def update(b: Bench) -> Work:
    return partial(tuned(b.size).model.update, *rows_of(20, categories=2))


def forecast(b: Bench) -> Work:
    wave = np.sin(np.arange(b.size) / 3) + np.random.default_rng(0).normal(0, 0.1, b.size)
    return partial(hpo.tune, None, wave, lags=6)


def export(target: str, suffix: str) -> Case:
    return lambda b: b.command(
        "export", b.saved(tuned(b.size).model), "--to", target, out=f"model{suffix}"
    )


def resume(b: Bench) -> Work:
    work = partial(hpo.tune, *rows_of(b.size), out=b.folder / "run")
    work()
    return work


FEW: dict[str, Any] = {"optimizer": "random", "budget": 3}
PAIR: dict[str, Any] = {"optimizers": ["pso", "random"], "budget": 3, "repeats": 2, "n_jobs": 1}
WRITERS: dict[str, Callable[[pd.DataFrame, Path], Any]] = {
    ".csv": lambda data, path: data.to_csv(path, index=False),
    ".xlsx": lambda data, path: data.to_excel(path, index=False),
    ".parquet": lambda data, path: data.to_parquet(path),
    ".arff": write_arff,
    ".mat": lambda data, path: savemat(path, arrays(data)),
    ".npz": lambda data, path: np.savez(path, **arrays(data)),
    ".libsvm": lambda data, path: dump_svmlight_file(**arrays(data), f=str(path)),
}
CASES: dict[str, Case] = {
    "tune": tune(),
    "tune, regression": tune(0),
    "tune, five classes": tune(5),
    "tune, mixed columns": lambda b: partial(hpo.tune, *rows_of(b.size, categories=8)),
    "tune, size in columns": lambda b: partial(hpo.tune, *rows_of(100, numbers=b.size)),
    "tune, shared widths": tune(widths="shared"),
    "tune, cells": tune(solver="cells"),
    "tune, fixed-size": tune(centres=30),
    "tune, leave-one-out": tune(cv="loo"),
    "tune, groups": lambda b: partial(hpo.tune, *rows_of(b.size), groups=np.arange(b.size) // 4),
    "tune, time order": tune(0, ordered=True),
    "tune, nested": tune(nested=2),
    "tune, log loss": tune(metric="log_loss"),
    "tune, balanced error": tune(metric="balanced_error"),
    "tune, robust": tune(0, robust=True, **FEW),
    "tune, pruning": tune(prune=True, **FEW),
    "tune, feature selection": tune(select_features=True, budget=10),
    "tune, PCA": tune(pca=4),
    **{f"tune, {name}": tune(model=name, **FEW) for name in ("lda", "qda", "parzen", "svc")},
    "tune, forecast": forecast,
    "AutoLSSVC.fit": lambda b: partial(hpo.AutoLSSVC().fit, *rows_of(b.size)),
    "update a model by 20 rows": update,
    "resume a finished run": resume,
    "LSSVC.fit": lambda b: partial(hpo.LSSVC().fit, *rows_of(b.size)),
    "SearchCV.fit": search_cv,
    "estimator().fit": lambda b: partial(
        tuned(200).estimator().fit, *rows_of(b.size, categories=2)
    ),
    "compare": lambda b: partial(hpo.compare, *rows_of(b.size), **PAIR),
    **{f"minimize, {name}, size in trials": minimize(name, 1) for name in ("pso", "woa", "grid")},
    "minimize, tpe, size / 10 trials": minimize("tpe", 0.1),
    "predict, 20 × size": predict("predict"),
    "predict_proba, 20 × size": predict("predict_proba"),
    "predict_interval, 20 × size": predict("predict_interval", 0),
    "save a model": lambda b: partial(b.saved, tuned(b.size).model),
    "load a model": lambda b: partial(hpo.load, b.saved(tuned(b.size).model)),
    "tune, with its folder and report": lambda b: tune(test_size=0.2, out=b.folder / "run")(b),
    **{f"plot_{name}": plot(name) for name in ("convergence", "confusion", "roc", "landscape")},
    **{f"read {suffix}, 5 × size": read(suffix, write) for suffix, write in WRITERS.items()},
    "read .csv, size in columns": read_wide,
    **{f"image features, {kind}": image_features(kind) for kind in ("hog", "lbp", "contour")},
    "the pad's guess, size / 2 pixels a side": pad,
    "hpo tune": lambda b: b.command("tune", b.csv()),
    "hpo tune, every figure": lambda b: b.command(
        "tune", b.csv(), "--figures", "landscape,slices,learning-curve,surface"
    ),
    "hpo tune, size / 2 scans": lambda b: b.command("tune", b.scans()),
    "hpo predict, 20 × size": lambda b: b.command("predict", b.saved(tuned(200).model), b.csv(20)),
    "hpo predict, size / 2 scans": lambda b: b.command(
        "predict", b.saved(image_model()), b.scans()
    ),
    "hpo update": lambda b: b.command("update", b.saved(tuned(200).model), b.csv(), out="new.hpo"),
    "hpo export, C": export("c", ".c"),
    "hpo export, ONNX": export("onnx", ".onnx"),
    "hpo export, MATLAB": export("matlab", ".mat"),
    "hpo compare": lambda b: b.command(
        "compare", b.csv(), "--optimizers", "pso,random", "--budget", 3, "--repeats", 2
    ),
    "hpo run": study,
}
