"""Ids that recur, and whole numbers that are a regression target."""

import numpy as np
import pandas as pd
import pytest

from hpo.core.options.interface import Interface, use_interface
from hpo.data.formats.raw import ReadOptions
from hpo.data.labels import infer_task
from hpo.data.reading.load import load_dataset

ROWS = np.arange(120)


def load(tmp_path, name, values, interface=Interface.COMMAND_LINE, **options):
    noise = np.random.default_rng(0).normal(size=len(ROWS))
    path = tmp_path / "sorted.csv"
    pd.DataFrame({name: values, "noise": noise, "label": ROWS // 60}).to_csv(path, index=False)
    with use_interface(interface):
        return load_dataset(path, ReadOptions(**options))


@pytest.mark.parametrize("name", ["subject", "Subject#", "patient_no", "subjectid", "patient_id"])
@pytest.mark.parametrize("values", [ROWS // 4, [f"S{i // 4:02}" for i in ROWS]])
def test_a_subject_with_several_rows_is_no_feature(tmp_path, name, values):
    dataset = load(tmp_path, name, values)
    assert list(dataset.X.columns) == ["noise"]
    assert np.array_equal(dataset.groups, pd.factorize(pd.Series(values))[0])


@pytest.mark.parametrize(
    "values", [ROWS % 2, np.array(["art", "law", "maths", "music", "physics"])[ROWS % 5]]
)
def test_a_flag_or_topic_of_that_name_is_a_feature(tmp_path, values):
    assert list(load(tmp_path, "subject", values).X.columns) == ["subject", "noise"]


def test_distinct_ids_need_no_groups(tmp_path):
    assert not any("--groups" in note for note in load(tmp_path, "id", ROWS).notes)


def test_a_study_file_is_told_its_own_key_for_keeping_a_column(tmp_path):
    notes = load(tmp_path, "heat", ROWS + 20, Interface.STUDY_FILE).notes
    assert """If 'heat' is a measurement, pass keep = ["heat"].""" in notes


def test_a_rising_column_names_the_option_that_keeps_it(tmp_path):
    assert any("--keep 'heat'" in note for note in load(tmp_path, "heat", ROWS + 20).notes)
    assert "heat" in load(tmp_path, "heat", ROWS + 20, keep=("heat",)).X


@pytest.mark.parametrize("seed", range(5))
def test_whole_quantities_are_regression(seed):
    rng = np.random.default_rng(seed)
    ages = rng.normal(10, 3, 240).round()
    prices = 1000 * rng.normal(10, 2.5, 500).round()
    rings = np.r_[np.arange(1, 30), rng.gamma(9, 1.1, 4000).round().clip(1, 29)]
    assert [infer_task(y) for y in (ages, prices, rings)] == ["regression"] * 3


@pytest.mark.parametrize(
    "counts",
    [
        [30] * 26,
        [500 // rank for rank in range(1, 21)],
        [245, 44, 15, 15, 13, 25, 3, 2, 9, 50, 4, 5, 22],
        [4, 90, 7, 40, 200, 6, 33, 120, 9, 60, 15, 3],
        [10, 53, 681, 638, 199, 18],
    ],
)
def test_uneven_classes_stay_classes(counts):
    assert infer_task(np.repeat(np.arange(len(counts)), counts)) == "classification"
