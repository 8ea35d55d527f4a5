import numpy as np
import openpyxl
import pandas as pd
import pytest

from hpo.core.errors import InputError
from hpo.data import limits
from hpo.data.formats import delimited
from hpo.data.formats.raw import ReadOptions
from hpo.data.reading.load import load_dataset


def with_cell(table, column, text, row=7):
    table = table.astype(object)
    table.loc[row, column] = text
    return table


@pytest.mark.parametrize("column", ["acid", "label"])
@pytest.mark.parametrize("typo", ["1.7o", "1..2", "1,5", "inf", "5%"])
def test_a_mistyped_number_names_its_line_and_column(column, typo, table, saved):
    table["label"] += 0.25
    with pytest.raises(InputError, match=f"line 11, column '{column}'"):
        load_dataset(saved("Title\n\n" + with_cell(table, column, typo).to_csv(index=False)))


def test_a_typo_in_the_first_row_does_not_make_it_a_header(table, saved):
    with pytest.raises(InputError, match="line 1, column 2"):
        load_dataset(saved(with_cell(table, "acid", "1.7o", 0), header=False))


@pytest.mark.parametrize("gap", ["", "?", "NA", " n/a ", "NaN", "#DIV/0!", "-"])
def test_a_gap_leaves_the_column_numeric(gap, table, saved):
    acid = load_dataset(saved(with_cell(table, "acid", gap))).X["acid"]
    assert np.array_equal(acid, table["acid"].where(table.index != 7), equal_nan=True)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("7%", 0.07),
        ("$1,234.50", 1234.5),
        ("(3.5)", -3.5),
        ("1.5D+03", 1500),
        ("１２．５", 12.5),
        ("1'234.5", 1234.5),
        ("0.1000000000000000055511151231257827", 0.1),
        ("TRUE", 1),
    ],
)
def test_number_spellings(text, value, table, saved):
    assert set(load_dataset(saved(table.assign(acid=text))).X["acid"]) == {value}


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_an_ambiguous_mark_needs_the_option(decimal, value, saved):
    path = saved("size;label\n" + "1,234;a\n2,345;b\n" * 3)
    with pytest.raises(InputError, match=r"line 2, column 'size'.*'1,234'.*--decimal"):
        load_dataset(path)
    assert load_dataset(path, ReadOptions(decimal=decimal)).X["size"][0] == value


def test_thousands_that_contradict_the_other_columns_are_not_guessed(saved):
    with pytest.raises(InputError, match="--decimal"):
        load_dataset(saved("a;size;label\n" + "0,5;1,020;a\n0,25;520;b\n" * 3))


@pytest.mark.parametrize("cells", ["1,2", "1,2,3,4,5"])
def test_a_shifted_row_is_an_error(cells, table, saved):
    lines = table.to_csv(index=False).splitlines()
    with pytest.raises(InputError, match="line 6 there are"):
        load_dataset(saved("\n".join([*lines[:5], cells, *lines[5:]])))


def test_unquoted_decimal_commas_are_an_error(table, saved):
    with pytest.raises(InputError, match="header in line 1 has 4 names"):
        load_dataset(saved(table.to_csv(index=False).replace(".", ",")))


def test_an_open_quote_is_an_error(table, saved):
    with pytest.raises(InputError, match="line 42 is not closed"):
        load_dataset(saved(table.to_csv(index=False) + '1,2,3,"2\n1,2,3,1\n'))


def test_blocks_keep_rows_and_line_numbers(monkeypatch, table, saved):
    monkeypatch.setattr(delimited, "BLOCK", 50)
    long = pd.concat([table] * 8, ignore_index=True)
    long.insert(0, "site", ["a\n\nb", "c", "c", "c"] * 80)
    assert load_dataset(saved(long)).X.to_numpy().tolist() == long.iloc[:, :-1].to_numpy().tolist()
    with pytest.raises(InputError, match="line 481, column 'acid'"):
        load_dataset(saved(with_cell(long, "acid", "x", 319)))


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Obs", np.arange(40) + 1, "row numbers"),
        ("Obs", np.arange(40)[::-1], "row numbers"),
        ("Obs", np.delete(np.arange(42), [3, 30]), "row numbers"),
        ("patient_id", np.arange(40) // 2, "ids"),
        ("编号", np.arange(40) * 7, "ids"),
        ("tube", [f"S{i}" for i in range(40)], "ids"),
        ("day", ["2024-01-31"] * 40, "dates"),
        ("remark", [f"seen by {i} people" for i in range(40)], "free text"),
        ("spare", [""] * 40, "no values"),
    ],
)
def test_columns_that_are_never_features(name, values, reason, table, saved):
    table.insert(0, name, values)
    dataset = load_dataset(saved(table))
    assert list(dataset.X) == ["mass", "acid", "count"]
    assert f"Left out column {name!r}: {reason}." in dataset.describe()


def test_lookalikes_stay_features(table, saved):
    table = table.assign(NO=table["mass"], humid=1, doors=["2", "4", "5more", "3"] * 10)
    assert list(load_dataset(saved(table)).X) == ["mass", "acid", "count", "NO", "humid", "doors"]


def test_the_default_target_skips_ids_and_dates(table, saved):
    table = table.rename(columns={"label": "grade"}).assign(id=range(40), day="2024-01-31")
    assert load_dataset(saved(table)).target == "grade"


@pytest.mark.parametrize("names", [{"label": "species_id"}, {"count": "Class"}])
def test_a_doubtful_target_needs_the_option(names, table, saved):
    path = saved(table.rename(columns=names))
    with pytest.raises(InputError, match="--target"):
        load_dataset(path)
    assert load_dataset(path, ReadOptions(target="4")).y.tolist() == table["label"].tolist()


def test_options(table, saved):
    table = table.assign(who=list("ab") * 20, w=[1, 2] * 20, year=range(1980, 2020))
    options = ReadOptions(
        target="MASS",
        drop=("2",),
        groups="who",
        weights="w",
        categorical=("label",),
        keep=("year",),
    )
    dataset = load_dataset(saved(table), options)
    assert (dataset.task, list(dataset.X)) == ("regression", ["count", "label", "year"])
    assert dataset.X["label"].dtype == "category"
    assert dataset.groups.tolist() == list("ab") * 20
    assert dataset.sample_weight.tolist() == [1, 2] * 20


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["None", "NA", "Mild", "None"], ["Mild", "NA", "None"]),
        (["1", "1.0", "1.000e+00", "-1"], [-1, 1]),
        (["Yes", "Yes", " yes ", "No"], ["No", "Yes"]),
        (["a", "A", "b", "c"], ["A", "a", "b", "c"]),
        (["01", "02", "10", "01"], ["01", "02", "10"]),
        (["True", "False"] * 2, ["False", "True"]),
    ],
)
def test_labels(written, classes, table, saved):
    dataset = load_dataset(saved(table.assign(label=written * 10)))
    assert (len(dataset), np.unique(dataset.y).tolist()) == (40, classes)


def test_a_row_without_a_label_is_left_out(table, saved):
    dataset = load_dataset(saved(with_cell(table, "label", "")))
    assert dataset.X["mass"].tolist() == table["mass"].drop(7).tolist()
    assert "Left out 1 row without a label (line 9)." in dataset.describe()


def test_one_class(table, saved):
    with pytest.raises(InputError, match="'label' has only one class"):
        load_dataset(saved(table.assign(label=1)))


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_words(header, saved):
    words = pd.DataFrame(
        {"cap": list("xyzx") * 5, "smell": list("pq") * 10, "eat": list("ny") * 10}
    )
    dataset = load_dataset(saved(words, header=header))
    assert dataset.X.shape == (20, 2)


def test_wavelengths_as_names(saved):
    spectra = pd.DataFrame(np.random.default_rng(0).random((20, 6)), columns=range(400, 412, 2))
    dataset = load_dataset(saved(spectra.assign(variety=list("ab") * 10)))
    assert (len(dataset), dataset.target, dataset.X.columns[0]) == (20, "variety", "400")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_BYTES"])
def test_limits(limit, monkeypatch, table, saved):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match="limit"):
        load_dataset(saved(table))


def test_small_files_that_would_fill_the_memory(saved, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    for path in (tmp_path / "far.xlsx", saved("1 1:1 2000000000:1\n")):
        with pytest.raises(InputError, match="limit"):
            load_dataset(path)


def test_a_bad_libsvm_row_names_its_line(saved):
    with pytest.raises(InputError, match="line 5"):
        load_dataset(saved("1 1:1 2:1\n\n2 1:3\n1 2:1\n2 1:x\n1 1:4\n"))


@pytest.mark.parametrize("content", ["", "a,b\n", "\n\n", bytes(range(256)), '{"a": 1}', "1\n2\n"])
def test_files_without_a_table(content, saved):
    with pytest.raises(InputError):
        load_dataset(saved(content))


@pytest.mark.parametrize(
    ("name", "shape", "task"),
    [("diabetes", (442, 10), "regression"), ("digits", (1797, 64), "classification")],
)
def test_builtin_tables(name, shape, task):
    dataset = load_dataset(f"sklearn:{name}")
    assert (dataset.X.shape, dataset.task) == (shape, task)


@pytest.mark.parametrize("labels", [["b", "c", "甲"], ["+1", "-1"], ["a", "é"]])
def test_labels_come_back_as_written(labels, table, saved):
    table["label"] = np.resize(labels, len(table))
    assert sorted(set(load_dataset(saved(table)).y.tolist())) == labels
