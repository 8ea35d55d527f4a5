import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo import InputError
from tests.textbook import DEVICES, KERNELS, close, fitted, table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.hpo"


def reloaded(model, path):
    model.save(path)
    return hpo.load(path)


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in (members | {name: change(members[name])}).items():
            archive.writestr(member, content)


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        *((3, {"space": kernel | {"C": 2.0}}) for kernel in KERNELS),
        (0, {"robust": True, "scale": None}),
        (0, {"centres": 10, "scale": "robust"}),
        (2, {"class_weight": "balanced", "pca": 2, "clip": 0.05, "scale": "minmax"}),
        (4, {"multiclass": "ovo"}),
        (4, {"multiclass": "ovo", "centres": 10}),
        (3, {"prune": 0.2, "refit_all": True, "test_size": 0.2}),
        (3, {"select_features": True, "budget": 3}),
        *((3, {"model": name, "space": None, "budget": 2}) for name in ("lda", "qda", "parzen")),
    ],
    ids=str,
)
def test_every_kind_of_model_comes_back_the_same(path, classes, options):
    X, y = table(classes)
    X[::6, 2] = np.nan
    frame = pd.DataFrame(X, columns=["a", "b", "重量", "d"]).assign(kind=[*"uvw"] * 20)
    model = fitted(frame, y, **options).model
    back, method = reloaded(model, path), "predict_proba" if classes else "predict_interval"
    close(back.scores(frame), model.scores(frame), 1e-12)
    close(getattr(back, method)(frame), getattr(model, method)(frame), 1e-12)
    assert (back.params, back.features) == (model.params, model.features)


@pytest.mark.parametrize(
    "labels", [[-1, 1], [0.5, 2.0], [False, True], ["007", "7.0"], ["是", "None"], [2**60 + 1, 3]]
)
def test_labels_keep_their_value_and_type(path, labels):
    X, y = table(2)
    model = fitted(X, np.array(labels)[y]).model
    assert repr(reloaded(model, path).predict(X).tolist()) == repr(model.predict(X).tolist())


@pytest.mark.parametrize(
    "labels",
    [pd.interval_range(0, 2), pd.to_datetime(["2020-01-01", "2021-01-01"]), pd.Index([b"a", b"b"])],
)
def test_labels_that_json_lacks_come_back_as_text(path, labels):
    X, y = table(2)
    result = fitted(X, pd.Series(labels[y]), test_size=0.2)
    found = reloaded(result.model, path).predict(X)
    assert found.tolist() == result.model.predict(X).astype(str).tolist()
    assert json.loads(json.dumps(result.facts))["test"]["accuracy"] > 0.7


@pytest.mark.parametrize("device", DEVICES[1:])
def test_a_model_from_another_device_loads_without_torch_or_scikit_learn(path, device):
    X, y = table(3)
    fitted(X, y, device=device, multiclass="ovo").model.save(path)
    script = f"""
import sys, hpo
print(hpo.load(sys.argv[1]).scores({X[:3].tolist()}).tolist())
assert not {{"torch", "sklearn"}} & sys.modules.keys()
"""
    printed = subprocess.check_output([sys.executable, "-c", script, path])
    close(json.loads(printed), fitted(X, y, multiclass="ovo").model.scores(X[:3]))


def test_damage_is_an_error_or_harmless(path):
    X, y = table(3, 200)
    model = fitted(X, y, pca=2).model
    model.save(path)
    content, expected, refused = path.read_bytes(), model.predict_proba(X[:5]), 0
    for size in range(0, len(content), 499):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="cut short"):
            hpo.load(path)
    places = [*range(0, len(content), 61), *range(len(content) - 1100, len(content), 3)]
    for place in places:
        flipped = bytearray(content)
        flipped[place] ^= 1 << place % 8
        path.write_bytes(flipped)
        try:
            close(hpo.load(path).predict_proba(X[:5]), expected, 1e-12)
        except InputError:
            refused += 1
    assert refused > len(places) / 3


def test_a_newer_format_is_refused(path):
    fitted(*table(2)).model.save(path)
    rewrite(path, "model.json", lambda text: json.dumps(json.loads(text) | {"format": 4}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        hpo.load(path)


def test_a_pickled_array_is_not_read(path):
    fitted(*table(2)).model.save(path)
    pickled = io.BytesIO()
    np.save(pickled, np.array([0.5], object))
    rewrite(path, "predictor/bias.npy", lambda _: pickled.getvalue())
    with pytest.raises(InputError, match="allow_pickle=False"):
        hpo.load(path)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(InputError, match="no model file"):
        hpo.load(tmp_path)
    with pytest.raises(InputError, match="is a folder"):
        fitted(*table(2)).model.save(tmp_path)
