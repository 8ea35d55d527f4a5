"""Headers, cells, formats and encodings as they are in users' own files."""

import bz2
import lzma
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from hpo.core.errors import InputError
from hpo.data.formats.raw import ReadOptions
from hpo.data.reading.load import load_dataset
from hpo.data.reading.sources import Reading, load_source, load_test

X = np.random.default_rng(0).normal(size=(40, 6)).round(3)
Y = np.arange(40) % 2


@pytest.mark.parametrize("form", ["{}", "Spectra,,,,,,,\n{}", "{}Total,900,900,900,900,900,900,\n"])
def test_uneven_wavelengths_are_a_header(form, saved):
    frame = pd.DataFrame(X, [f"S{n}" for n in range(40)], [901, 903, 904, 906, 908, 909])
    text = frame.assign(variety=np.where(Y, "late", "early")).to_csv(index_label="sample")
    dataset = load_dataset(saved(form.format(text)))
    assert (len(dataset), dataset.target, dataset.X.columns[0]) == (40, "variety", "901")


@pytest.mark.parametrize("code", [-999, -200, 9999])
def test_a_code_for_gaps_is_read_so_in_training_and_later(code, saved):
    frame = pd.DataFrame(X[:, :3], columns=["a", "b", "target"], copy=True)
    frame.loc[:2, "a"] = frame.loc[5, "b"] = frame.loc[7, "target"] = code
    with pytest.raises(InputError, match=f"{code} in 1 row.*--missing none.*--missing {code}"):
        load_dataset(path := saved(frame))
    guessed = load_dataset(saved(frame.drop(7)))
    assert guessed.X.isna().sum().tolist() == [3, 1] and "target" not in guessed.layout["missing"]
    dataset = load_dataset(path, ReadOptions(missing=(str(code),)))
    assert (len(dataset), dataset.X.isna().sum().tolist()) == (39, [3, 1])
    assert f"Read {code} as missing" in dataset.notes[0]
    later = load_test(path, dataset, Reading())
    assert (later.X.isna().sum().tolist(), np.isnan(later.y).sum()) == ([3, 1], 1)
    assert load_dataset(path, ReadOptions(missing=("none",))).X["a"][0] == code
    named = load_dataset(path, ReadOptions(missing=(str(X[9, 1]),)))
    assert np.isnan(named.X["b"][9]) and named.X["a"][0] == code


def test_999_among_prices_is_a_price(saved):
    prices = np.resize([19, 49, 99, 199, 999], 40)
    dataset = load_dataset(saved(pd.DataFrame({"a": X[:, 0], "price": prices})))
    assert dataset.y.tolist() == prices.tolist()


def test_row_labels_and_ticket_codes_are_no_features(table, saved):
    table.insert(0, "ticket", [f"KX {n}" if n % 3 == 0 else str(7 * n) for n in range(40)])
    path = saved(table.set_axis([f"run {n // 10}" for n in range(40)]), index=True)
    assert list(load_dataset(path).X) == ["mass", "acid", "count"]


def test_typed_decimals_are_not_parsed_again(tmp_path):
    columns = {"a": [Decimal("1.126"), Decimal("2.500")] * 5, "b": ["1,5", "2,25"] * 5}
    pd.DataFrame(columns).assign(label=Y[:10]).to_parquet(tmp_path / "a.parquet")
    assert load_dataset(tmp_path / "a.parquet").X.iloc[0].tolist() == [1.126, 1.5]


def test_a_wide_table_reads_as_pandas_reads_it(saved):
    frame = pd.DataFrame(np.tile(X, 130)).add_prefix("g").assign(label=Y)
    frame.loc[3, "g300"] = np.nan
    assert load_dataset(saved(frame)).X.equals(frame.drop(columns="label"))


def test_arff_comments_weights_dates_and_declared_words(saved):
    head = "@relation r\n@attribute t date yyyy\n@attribute g {null,'5%'} % why\n"
    head += "@attribute class {null,effect}\n@data\n"
    path = saved(head + "2001,null,effect,{2} % checked\n2003,'5%',null\n" * 3)
    dataset = load_dataset(path)
    assert dataset.X.to_dict("list") == {"g": ["null", "5%"] * 3}
    assert (dataset.y.tolist(), dataset.sample_weight.tolist()) == (
        ["effect", "null"] * 3,
        [2, 1] * 3,
    )
    assert load_test(path, dataset, Reading()).y.tolist() == dataset.y.tolist()


def test_formatting_on_far_cells_is_no_data(table, tmp_path):
    from openpyxl.styles import Font

    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as writer:
        table.to_excel(writer, index=False)
        writer.book.active["XFD1048576"].font = Font(bold=True)
    assert load_dataset(tmp_path / "a.xlsx").X.shape == (40, 3)


@pytest.mark.parametrize("packer", [bz2, lzma])
def test_compressed_libsvm(packer, saved):
    text = "".join(f"{y} 1:{x[0]} 2:{x[1]}\n" for x, y in zip(X, Y, strict=True))
    assert np.array_equal(load_dataset(saved(packer.compress(text.encode()))).X, X[:, :2])


def test_a_precomputed_kernel_is_refused(saved):
    with pytest.raises(InputError, match="precomputed"):
        load_dataset(saved("".join(f"{n % 2} 0:{n} 1:1 2:1 3:1 4:{n}.5\n" for n in range(1, 5))))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", "温度 压力 流量 故障类型 正常 故障"),
        ("big5", "溫度 壓力 流量 類別 正常 故障"),
        ("shift_jis", "温度 圧力 流量 ラベル 正常 異常"),
        ("cp949", "길이 너비 높이 종류 정상 고장"),
        ("cp1251", "длина ширина высота класс норма отказ"),
        ("cp1250", "délka šířka výška třída dobrý špatný"),
    ],
)
def test_encodings_are_detected_and_named(encoding, words, table, saved):
    *names, good, bad = words.split()
    frame = table.assign(label=np.where(Y, bad, good)).set_axis(names, axis=1)
    dataset = load_dataset(saved(frame.to_csv(index=False).encode(encoding)))
    assert (list(dataset.X), dataset.y[0]) == (names[:3], good)
    assert "--encoding" in dataset.notes[0]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
@pytest.mark.parametrize("width", [0, 300])
def test_a_few_chinese_names_are_not_drowned_by_numbers(encoding, width, saved):
    frame = pd.DataFrame(np.resize(X, (40, width + 3))).add_prefix("f").assign(类别=Y)
    frame.columns = [*frame.columns[:width], "温度", "湿度", "压力", "类别"]
    dataset = load_dataset(saved(frame.to_csv(index=False).encode(encoding)))
    assert [*dataset.X, dataset.target] == list(frame)


@pytest.mark.parametrize("name", ["durée", "a"])
def test_utf_8_with_one_odd_character_is_utf_8(name, saved):
    text = pd.DataFrame({name: X[:, 0], "label": Y}).to_csv(index=False)
    dataset = load_dataset(saved(text.replace("-", "−" if name == "a" else "-").encode()))
    assert dataset.X[name].tolist() == X[:, 0].tolist()


def test_a_named_encoding_is_obeyed(table, saved):
    path = saved(table.set_axis(["质量", "苹果酸", "数量", "类别"], axis=1).to_csv().encode("gbk"))
    assert load_dataset(path, ReadOptions(encoding="gbk")).target == "类别"
    with pytest.raises(InputError, match="--encoding"):
        load_dataset(path, ReadOptions(encoding="utf-8"))


@pytest.mark.parametrize(
    "names",
    ["X Y Xt Yt", "X_train y_train X_test y_test", "P_train T_train P_test T_test",
     "train_data train_label test_data test_label", "trainX trainY testX testY", "Xtr Ytr Xte Yte"],
)  # fmt: skip
def test_matlab_test_rows_get_their_own_labels(names, tmp_path):
    path, names = tmp_path / "a.mat", names.split()
    savemat(path, dict(zip(names, (X[:20], Y[:20], X[20:], 1 - Y[20:]), strict=True)))
    for target in (None, names[1]):
        train = load_dataset(path, ReadOptions(target=target))
        assert (train.y.tolist(), train.test_sheet) == (Y[:20].tolist(), names[2])
        test = load_test(path, train, Reading(ReadOptions(target=target, sheet=names[2])))
        assert np.array_equal(test.X, X[20:]) and test.y.tolist() == (1 - Y[20:]).tolist()


def test_matlab_test_rows_never_borrow_the_training_labels(tmp_path):
    savemat(path := tmp_path / "a.mat", {"X": X[:20], "Y": Y[:20], "Xt": X[20:]})
    with pytest.raises(InputError, match="no labels"):
        load_test(path, load_dataset(path), Reading(ReadOptions(sheet="Xt")))


def test_a_v73_image_stack_is_read_beside_an_object(tmp_path):
    h5py = pytest.importorskip("h5py")
    path, stack = (
        tmp_path / "a.mat",
        np.random.default_rng(0).integers(0, 255, (8, 9, 12), np.uint8),
    )
    with h5py.File(path, "w", userblock_size=512) as file:
        file["X"], file["y"], file["title"] = stack.T, Y[None, :12], np.ones((1, 6))
        file["title"].attrs["MATLAB_object_decode"] = 3
        file.create_group("#subsystem#")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    dataset = load_source(path, Reading.from_options({}, path))
    assert np.array_equal(dataset.X, np.moveaxis(stack, -1, 0))
    assert dataset.y.tolist() == Y[:12].tolist()
