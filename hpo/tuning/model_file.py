"""model.hpo: a zip file of JSON and arrays, without pickle. docs/model-file.md has the format."""

import io
import json
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from hpo.data.preprocess import Transform
from hpo.errors import InputError
from hpo.files import replacing
from hpo.tuning.calibration import Calibration
from hpo.tuning.model import Model

FORMAT = 1
# A file names a kind; only these tables name code.
_ENCODERS = {
    "table": ("data.schema", "Schema"),
    "images": ("data.images.features", "ImageFeatures"),
}
_PREDICTORS = {
    "lssvm": ("lssvm.machine", "Machine"),
    "gaussian": ("bayes.gaussian", "Gaussian"),
    "parzen": ("bayes.parzen", "Parzen"),
}
FOREIGN = (
    "model.hpo is not written for a scikit-learn estimator, which only pickle can store. "
    "Use result.model in Python, or store it with joblib.dump."
)


def can_save(model: Model) -> bool:
    return getattr(type(model.predictor), "kind", None) in _PREDICTORS


def save(model: Model, path: str | Path) -> None:
    if not can_save(model):
        raise InputError(FOREIGN)
    if Path(path).is_dir():
        raise InputError(
            f"{path} is a folder. Give a file name, such as {Path(path, 'model.hpo')}."
        )
    settings, fitted = model.on("cpu").predictor.state()
    kind = next(k for k, (_, name) in _ENCODERS.items() if name == type(model.encoder).__name__)
    description = {
        "format": FORMAT,
        "target": model.target,
        "classes": stored_labels(model.classes),
        "params": model.params,
        "layout": model.layout,
        "encoder": {"kind": kind, "settings": model.encoder.to_json()},
        "predictor": {"kind": model.predictor.kind, "settings": settings},
    }
    folders = {
        "transform": model.transform.arrays(),
        "predictor": fitted,
        "calibration": vars(model.calibration) if model.calibration else {},
        "intervals": {} if model.misses is None else {"misses": model.misses},
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(description, indent=1))
        for folder, arrays in folders.items():
            for name, array in arrays.items():
                with archive.open(f"{folder}/{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def stored_labels(classes: np.ndarray | None) -> list[Any] | None:
    """Numbers, booleans and text as they are; any other label, such as a date, as text."""
    if classes is None:
        return None
    return (classes if classes.dtype.kind in "biuf" else classes.astype(str)).tolist()


def load(path: str | Path) -> Model:
    """The model in a file that `Model.save` or `hpo tune` wrote, or in that run's folder."""
    path = Path(path) / "model.hpo" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `hpo tune` writes one as model.hpo.")
    try:
        with zipfile.ZipFile(path) as archive:
            description = json.loads(archive.read("model.json"))
            if description["format"] != FORMAT:
                raise InputError(
                    f"{path} has model format {description['format']}, and this hpo reads format "
                    f"{FORMAT}. Upgrade hpo to use it."
                )
            return _model(description, archive)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile raises a dozen kinds, by where the damage lies
        raise InputError(
            f"{path} is cut short, damaged or not an hpo model ({error}). "
            "Copy it again, or tune the model again."
        ) from None


def _model(description: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    def arrays(folder: str) -> dict[str, np.ndarray]:
        # Read whole, since only then is a member's checksum compared.
        return {
            Path(name).stem: np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name.startswith(f"{folder}/")
        }

    encoder, predictor, classes = (description[key] for key in ("encoder", "predictor", "classes"))
    return Model(
        _class(*_ENCODERS[encoder["kind"]]).from_json(encoder["settings"]),
        Transform(**arrays("transform")),
        _class(*_PREDICTORS[predictor["kind"]]).from_state(
            predictor["settings"], arrays("predictor")
        ),
        description["params"],
        description["target"],
        None if classes is None else np.array(classes),
        None if classes is None else Calibration(**arrays("calibration")),
        arrays("intervals")["misses"] if classes is None else None,
        description["layout"],
    )


def _class(module: str, name: str) -> Any:
    return getattr(import_module(f"hpo.{module}"), name)
