"""The target is the plain one, or hpo asks."""

import numpy as np
import pandas as pd
import pytest

from hpo.core.errors import InputError
from hpo.data.formats.raw import ReadOptions
from hpo.data.reading.load import load_dataset

ROWS = np.arange(40)
TWO, WORDS = ROWS % 2, np.where(ROWS % 2, "worn", "new")
A, B, C = np.random.default_rng(0).normal(size=(3, 40)).round(3)
SPECTRUM = {f"wl{j}": A + j * B for j in range(1, 8)}


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"diagnosis": WORDS, "a": A, "b": B}, "diagnosis"),
        ({"a": A, "FaultType": TWO, "b": B}, "FaultType"),
        ({"state": WORDS, "a": A, "b": np.where(ROWS < 30, np.nan, B)}, "state"),
        ({"X": ROWS % 7, "Y": ROWS % 5, "a": A, "area": B}, "area"),
        ({"a": A, "state": WORDS, "site": "north"}, "state"),
        ({"a": A, "state": WORDS, "": B}, "state"),
        ({"a": A, "b": TWO, "Remarks": np.where(ROWS % 3, "ok", "checked")}, "b"),
        ({"sugar": C} | SPECTRUM, "sugar"),
        ({"species": WORDS, "a": A, "mass": B}, "mass"),
        ({"x": A, "y": B, "z": C}, "z"),
        ({"V1": A, "V2": B, "V3": C}, "V3"),
        ({"sex": WORDS, "V1": A, "V2": B, "V3": TWO}, "V3"),
    ],
)
def test_the_target_is_taken_and_the_reason_given(columns, target, saved):
    dataset = load_dataset(saved(pd.DataFrame(columns)))
    assert (dataset.target, len(dataset)) == (target, 40)
    assert "--target" in dataset.notes[0]


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        ({"diagnosis": np.nan, "a": A, "b": B}, "'diagnosis', 'b'"),
        ({"status": WORDS, "a": A, "b": np.where(ROWS < 9, np.nan, B)}, "'status', 'b'"),
        ({"target_temp": 20 + TWO, "a": A, "energy": B}, "'target_temp', 'energy'"),
        ({"X1": A, "Y1": B, "Y2": C}, "'Y1', 'Y2'"),
        ({"sugar": C, "acid": B} | SPECTRUM, "'sugar', 'acid', 'wl7'"),
        ({"a": A, "kind": WORDS, "site": "north"}, "'kind', 'site'"),
        ({"diagnosis": WORDS, "a": A, "cost": B}, "'diagnosis', 'cost'"),
        ({"class": ROWS % 3, "a": A, "survived": TWO}, "'class', 'survived'"),
    ],
)
def test_a_doubt_lists_the_candidates(columns, named, saved):
    with pytest.raises(InputError, match=f"{named} could be the target.*--target"):
        load_dataset(saved(pd.DataFrame(columns)))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "2", "3"] * 33 + ["U"] * 3, ["1", "2", "3", "U"]),
        (["1.1", "1.10", "2.1"] * 9, ["1.1", "1.10", "2.1"]),
        ([" 1,1", " 1,10", " 2,1"] * 9, ["1,1", "1,10", "2,1"]),
        (["007", "07"] * 9, ["007", "07"]),
        (["1", "1.0", "2", "2.0"] * 9, [1, 2]),
    ],
)
def test_labels_are_told_apart(labels, classes, saved):
    frame = pd.DataFrame({"a": np.sin(np.arange(len(labels))), "label": labels})
    assert np.unique(load_dataset(saved(frame)).y).tolist() == classes


def test_several_targets_keep_their_names_and_are_no_features(saved):
    path = saved(pd.DataFrame({"Y1": B, "a": A, "Y2": C}))
    dataset = load_dataset(path, ReadOptions(target=("Y2", "y1")))
    assert (dataset.targets, list(dataset.X)) == (["Y2", "Y1"], ["a"])
    assert np.array_equal(dataset.y, np.c_[C, B])
