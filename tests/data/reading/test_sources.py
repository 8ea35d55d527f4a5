from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hpo.core.errors import InputError
from hpo.core.options.interface import Interface, use_interface
from hpo.data.formats.raw import ReadOptions
from hpo.data.images.features import ImageFeatures
from hpo.data.reading.sources import Reading, load_source, load_test
from hpo.data.schema import Schema

HOG = Reading(features=ImageFeatures())


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    columns = {name: rng.random(24).round(3) for name in ("a", "b", "w")}
    return pd.DataFrame(columns | {"who": list("pqrstu") * 4, "label": ["yes", "no"] * 12})


def saved(frame, name="train.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


@pytest.mark.parametrize("header", [True, False])
def test_a_test_file_brings_its_own_weights_and_groups(frame, header):
    frame["who"] = np.repeat(list("pqrstu"), 4)
    reading = Reading(ReadOptions(weights="3", groups="4"))
    train = load_source(saved(frame[:16], header=header), reading)
    test = load_test(saved(frame[16:], "test.csv", header=header), train, reading)
    np.testing.assert_array_equal(Schema.learn(train.X).encode(test.X), frame[["a", "b"]][16:])
    assert test.y.tolist() == frame["label"][16:].tolist()
    assert test.sample_weight.tolist() == frame["w"][16:].tolist()
    assert test.groups.tolist() == frame["who"][16:].tolist()


def test_a_test_file_without_weights_says_so(frame):
    reading = Reading(ReadOptions(weights="w"))
    train = load_source(saved(frame), reading)
    test = load_test(saved(frame.drop(columns="w"), "test.csv"), train, reading)
    assert test.sample_weight is None
    assert "have no weights" in test.notes[0]


@pytest.mark.parametrize(("weight", "cause"), [("-1", "negative"), ("", "empty"), ("1x", "line 2")])
def test_a_bad_test_weight_is_refused(frame, weight, cause):
    reading = Reading(ReadOptions(weights="w"))
    train = load_source(saved(frame), reading)
    with pytest.raises(InputError, match=cause):
        load_test(saved(frame.assign(w=[weight, *frame["w"][1:]]), "test.csv"), train, reading)


def test_a_test_file_needs_labels(frame):
    train = load_source(saved(frame), Reading())
    with pytest.raises(InputError, match="no labels"):
        load_test(saved(frame.drop(columns="label"), "test.csv"), train, Reading())


def test_a_libsvm_test_file_may_lack_the_last_features(frame, tmp_path):
    (tmp_path / "train").write_text("".join(f"{i % 2} 1:0.{i}1 3:0.5\n" for i in range(8)))
    (tmp_path / "test").write_text("1 1:0.5\n0 2:0.25\n")
    test = load_test("test", load_source("train", Reading()), Reading())
    assert test.X.to_numpy().tolist() == [[0.5, 0, 0], [0, 0.25, 0]]


def test_duplicates_form_groups_and_join_the_given_ones(frame):
    frame.loc[1, ["a", "b", "w"]] = frame.loc[0, ["a", "b", "w"]]
    alone = load_source(saved(frame), Reading(ReadOptions(drop=("who",)), group_duplicates=True))
    assert pd.factorize(alone.groups)[0].tolist() == [0, *range(23)]
    both = load_source("train.csv", Reading(ReadOptions(groups="who"), group_duplicates=True))
    assert pd.factorize(both.groups)[0].tolist() == [0, 0, 1, 2, 3, 4] * 4


def test_digits_are_a_table_or_with_features_images():
    assert load_source("sklearn:digits", Reading()).X.shape == (1797, 64)
    assert load_source("sklearn:digits", HOG).X.shape == (1797, 8, 8)


def test_features_on_a_table_need_its_image_shape(frame):
    with pytest.raises(InputError, match="--image-shape"):
        load_source(saved(frame), HOG)


def test_table_options_are_refused_for_images():
    refusal = pytest.raises(InputError, match="--groups is for tables")
    with use_interface(Interface.COMMAND_LINE), refusal:
        load_source("sklearn:digits", replace(HOG, table=ReadOptions(groups="writer")))


def test_a_test_file_may_not_share_a_group_with_training(frame):
    reading = Reading(ReadOptions(groups="who"))
    train = load_source(saved(frame[:14]), reading)
    with pytest.raises(InputError, match="group 'p' is in the training rows"):
        load_test(saved(frame[14:], "test.csv"), train, reading)
