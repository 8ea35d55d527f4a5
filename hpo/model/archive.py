"""model.hpo: a zip file of JSON and arrays, without pickle. docs/formats.md has the format."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hpo.core.errors import InputError, check_format
from hpo.core.files import atomic_path
from hpo.data.images.features import ImageFeatures
from hpo.data.preprocess import FittedPipeline, FittedPreprocessor
from hpo.data.schema import Schema
from hpo.families import FAMILIES
from hpo.model.fitted import FittedModel
from hpo.model.seen_rows import SeenRows
from hpo.validation.calibration import Calibration

M = TypeVar("M", bound=FittedModel)

FORMAT = 2
# A file names a kind; only this table and the families name code.
_ENCODERS: dict[str, Any] = {"table": Schema, "images": ImageFeatures}


def _stored_classes() -> dict[str, Any]:
    return {part.kind: part for family in FAMILIES.values() for part in family.stored}


def can_save(model: FittedModel) -> bool:
    parts = (*model.transform.steps, model.predictor)
    return all(type(part) in _stored_classes().values() for part in parts)


def save(model: FittedModel, path: str | Path) -> None:
    if not can_save(model):
        raise InputError(
            "model.hpo is not written for a scikit-learn estimator, which only pickle can store. "
            "Use result.model in Python, or store it with joblib.dump."
        )
    if Path(path).is_dir():
        raise InputError(
            f"{path} is a folder. Give a file name, such as {Path(path, 'model.hpo')}."
        )
    kind = next(name for name, encoder in _ENCODERS.items() if type(model.encoder) is encoder)
    description: dict[str, Any] = {
        "format": FORMAT,
        "target": model.target,
        "classes": stored_labels(model.classes),
        "params": model.params,
        "layout": model.layout,
        "positive": model.positive,
        "spellings": model.category_aliases,
        "encoder": {"kind": kind, "settings": model.encoder.to_json()},
    }
    folders = {
        "transform": vars(model.transform.preprocessing),
        "calibration": vars(model.calibration) if model.calibration else {},
        "intervals": {} if model.abs_residuals is None else {"misses": model.abs_residuals},
        "validation": {} if model.errors is None else {"errors": model.errors},
        "seen": vars(model.seen) if model.seen else {},
    }
    steps = {f"step-{number}": step for number, step in enumerate(model.transform.steps)}
    growth = {"growth": model.growth} if model.growth else {}
    for name, part in (steps | growth | {"predictor": model.on("cpu").predictor}).items():
        settings, folders[name] = part.state()
        description[name] = {"kind": part.kind, "settings": settings}
    # Listed, so that an optional array whose name is damaged is missed, and not taken for absent.
    description["arrays"] = [
        f"{folder}/{name}.npy" for folder in folders for name in folders[folder]
    ]
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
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


def read_model(model_type: type[M], path: str | Path) -> M:
    """The model in a file that `Model.save` or `hpo tune` wrote, or in that run's folder."""
    path = Path(path) / "model.hpo" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `hpo tune` writes one as model.hpo.")
    try:
        with zipfile.ZipFile(path) as archive:
            description = json.loads(archive.read("model.json"))
            check_format(path, "model", description["format"], FORMAT)
            return _model(model_type, description, archive)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile raises a dozen kinds, by where the damage lies
        raise InputError(
            f"{path} is cut short, damaged or not an hpo model ({error}). "
            "Copy it again, or tune the model again."
        ) from None


def _model(model_type: type[M], description: dict[str, Any], archive: zipfile.ZipFile) -> M:
    def arrays(folder: str) -> dict[str, np.ndarray]:
        # Read whole, since only then is a member's checksum compared.
        return {
            Path(name).stem: np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in description.get("arrays", archive.namelist())
            if name.startswith(f"{folder}/")
        }

    def part(name: str) -> Any:
        kind, settings = description[name]["kind"], description[name]["settings"]
        return _stored_classes()[kind].from_state(settings, arrays(name))

    encoder, classes = description["encoder"], description["classes"]
    steps = tuple(part(name) for name in description if name.startswith("step-"))
    return model_type(
        _ENCODERS[encoder["kind"]].from_json(encoder["settings"]),
        FittedPipeline(FittedPreprocessor(**arrays("transform")), steps),
        part("predictor"),
        description["params"],
        description["target"],
        None if classes is None else np.array(classes),
        None if classes is None else Calibration(**arrays("calibration")),
        arrays("intervals")["misses"] if classes is None else None,
        description["layout"],
        SeenRows(**seen) if (seen := arrays("seen")) else None,
        part("growth") if "growth" in description else None,
        arrays("validation").get("errors"),
        description.get("spellings", {}),
        description.get("positive"),
    )
