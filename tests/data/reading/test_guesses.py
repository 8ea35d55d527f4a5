"""No guess removes a column or a row that the model needs, and a guess says that it is one."""

import numpy as np
import pandas as pd
import pytest

from hpo.core.errors import InputError
from hpo.data.building import make_dataset
from hpo.data.copies import find_copy_groups
from hpo.data.formats.raw import ReadOptions
from hpo.data.reading.load import load_dataset
from hpo.data.reading.sources import Reading, load_test

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = np.arange(240)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def noise(rng):
    return pd.DataFrame({"a": rng.normal(size=240), "target": rng.normal(size=240)}).round(3)


@pytest.mark.parametrize(("name", "n_levels"), [("product_id", 30), ("StoreID", 5)])
def test_recurring_ids_of_things_are_categories(name, n_levels, noise, saved):
    frame = noise.assign(**{name: ROWS % n_levels})
    for dataset in (load_dataset(saved(frame)), make_dataset(frame[["a", name]], frame["target"])):
        assert dataset.groups is None
        assert len(dataset.X[name].cat.categories) == n_levels


@pytest.mark.parametrize(
    ("name", "dtype"), [("material", object), ("material", "category"), ("patient", "category")]
)
def test_a_category_that_decides_the_label_stays(name, dtype, noise, rng):
    X = noise[["a"]].assign(**{name: pd.Series([f"m{row % 24}" for row in ROWS], dtype=dtype)})
    dataset = make_dataset(X, rng.integers(0, 2, 24)[ROWS % 24])
    assert (list(dataset.X), dataset.groups) == (["a", name], None)
    assert dataset.alike_levels.name == name


@pytest.mark.parametrize(
    ("name", "are_persons"),
    [
        *((name, True) for name in ("patient", "Patient Name", "speaker", "ChildID", "athlete_id")),
        *((name, False) for name in ("subject", "animal", "driver", "customer_type")),
    ],
)
def test_persons_who_go_by_their_names_are_the_groups(name, are_persons, noise, saved):
    names = [first + last for first in "BDJLMT" for last in ("an", "en", "ill", "oy")]
    frame = noise.assign(**{name: names * 10})
    for dataset in (load_dataset(saved(frame)), make_dataset(frame[["a", name]], frame["target"])):
        assert (name not in dataset.X) == are_persons
        assert (dataset.groups is not None) == are_persons


@pytest.mark.parametrize("header", [True, False])
def test_sorting_removes_no_measurement(header, noise, rng, saved):
    noise.insert(0, "spindle_rpm", np.sort(rng.choice(9000, 240, replace=False)))
    assert load_dataset(saved(noise, header=header)).X.shape[1] == 2


def test_row_numbers_with_holes_are_found_in_any_order(noise, rng):
    X = noise.assign(n=rng.permutation(260)[:240])
    assert make_dataset(X, ROWS % 2).layout["left_out"] == {"n": "row numbers"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sku", [f"k{row}" for row in ROWS]),
        ("id", ROWS * 7),
        ("patient_id", ROWS // 4),
        ("comments", ["too loud", "fine"] * 120),
        ("when", pd.date_range("2024-01-01", periods=24).repeat(10)),
    ],
)
def test_any_column_can_be_kept(name, values, noise, saved):
    frame = noise.assign(**{name: values})
    assert list(load_dataset(saved(frame)).X) == (["a", name] if name == "when" else ["a"])
    from_file = load_dataset(saved(frame), ReadOptions(keep=(name,)))
    from_python = make_dataset(frame[["a", name]], frame["target"], keep=[name])
    for dataset in (from_file, from_python):
        assert (list(dataset.X), dataset.groups) == (["a", name], None)
        assert (dataset.timeline is not None) == (name == "when")


def test_a_total_loss_is_asked_about(noise, rng, saved):
    path = saved(noise.assign(target=np.where(ROWS % 4, rng.uniform(5, 20, 240), -100)))
    with pytest.raises(InputError, match=r"-100 in 60 rows.*--missing none.*--missing -100"):
        load_dataset(path)
    assert len(load_dataset(path, ReadOptions(missing=("none",)))) == 240
    assert len(load_dataset(path, ReadOptions(missing=("-100",)))) == 180


def test_99_is_missing_only_beside_999(noise, rng, saved):
    frame = noise.assign(height=np.where(ROWS % 4, rng.integers(58, 72, 240), 99))
    assert not load_dataset(saved(frame)).X["height"].isna().any()
    frame["weight"] = np.where(ROWS % 9, rng.integers(100, 180, 240), 999)
    assert load_dataset(saved(frame)).X["height"].isna().sum() == 60


@pytest.mark.parametrize("n_rows", [300, 5000])
def test_counts_that_thin_out_are_a_regression(n_rows, rng):
    visits = np.minimum(rng.geometric(0.25, n_rows) - 1, 19)
    X = rng.normal(size=(n_rows, 2))
    assert make_dataset(X, visits).task == "regression"
    assert make_dataset(X, pd.Series(visits, name="label")).task == "classification"


def test_equally_common_codes_are_classes_although_the_features_follow_them(rng):
    y = np.arange(990) % 11
    assert make_dataset(y[:, None] + rng.normal(size=(990, 3)), y).task == "classification"


def test_a_part_of_the_dates_is_not_the_target(noise, saved):
    dates = pd.date_range("2000-01-01", periods=240, freq="MS")
    frame = noise.rename(columns={"target": "flow"}).assign(month=dates.month, year=dates.year)
    assert load_dataset(saved(frame)).target == "year"
    frame.insert(0, "date", dates)
    dataset = load_dataset(saved(frame))
    assert (dataset.target, dataset.is_target_guessed) == ("flow", True)
    assert not load_dataset(saved(noise)).is_target_guessed


def test_the_one_column_beside_lettered_markers_is_the_target(rng, saved):
    frame = pd.DataFrame(rng.normal(size=(40, 5)), columns=[f"marker {c}" for c in "ABCDE"])
    frame.insert(0, "state", ["tumour", "normal"] * 20)
    assert load_dataset(saved(frame)).target == "state"


def test_options_take_the_names_that_hpo_prints(rng, saved):
    matrix = np.column_stack([ROWS + 1, rng.normal(size=(240, 4)), ROWS % 2]).round(3)
    path = saved(pd.DataFrame(matrix), header=False)
    dataset = load_dataset(path, ReadOptions(drop=("x2",)))
    assert np.array_equal(dataset.X, matrix[:, [1, 3, 4]])
    assert dataset.layout["columns"][1:5] == ["x1", "#3", "x3", "x4"]
    assert np.array_equal(load_test(path, dataset, Reading()).X, matrix[:, [1, 3, 4]])
    assert np.array_equal(load_dataset(path, ReadOptions(target="x4")).y, matrix[:, 4])
    assert load_dataset(path, ReadOptions(keep=("#1",))).X.shape[1] == 5
    with pytest.raises(InputError, match="x1, x2, x3, x4"):
        load_dataset(path, ReadOptions(drop=("x9",)))


def test_a_recurring_code_among_numbers_is_no_typo(noise, saved):
    family = (ROWS // 4).astype(str).astype(object)
    family[:4] = "36A"
    assert "36A" in load_dataset(saved(noise.assign(family=family))).X["family"].cat.categories
    family[1:4] = "0"
    with pytest.raises(InputError, match="36A"):
        load_dataset(saved(noise.assign(family=family)))


def test_rows_that_share_a_many_valued_target_are_copies(rng):
    X = np.indices((10, 8, 6)).reshape(3, -1).T.astype(float)
    y = X.sum(axis=1) + rng.normal(size=480)
    rows = rng.integers(0, 480, 480)
    assert np.array_equal(find_copy_groups(X[rows], y[rows], False), pd.factorize(rows)[0])
    assert find_copy_groups(X[rows], y[rows] + rng.normal(size=480), False) is None


@pytest.mark.parametrize("name", ["µm", "m²", "£", "€", "Dicke (µm)"])
def test_western_symbols_are_read_as_written(name, noise, saved):
    text = noise.rename(columns={"a": name}).to_csv(index=False)
    assert list(load_dataset(saved(text.encode("cp1252"))).X) == [name]


@pytest.mark.parametrize("form", ["£{:.2f}", "-£{:.1f}"])
def test_prices_in_pounds_are_numbers_in_cp1252(form, noise, rng, tmp_path):
    prices = [form.format(price) for price in rng.uniform(1, 999, 240)]
    noise.assign(price=prices).to_csv(tmp_path / "prices.csv", index=False, encoding="cp1252")
    read = load_dataset(tmp_path / "prices.csv").X["price"]
    assert read.tolist() == [float(price.replace("£", "")) for price in prices]
