"""One table in every form gives the same floats and labels, for tuning and for prediction."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xlwt
from sklearn.datasets import dump_svmlight_file

from hpo.core.errors import InputError
from hpo.data.formats.raw import ReadOptions
from hpo.data.labels import match_labels
from hpo.data.reading.load import load_dataset
from hpo.data.reading.new_rows import read_rows
from hpo.data.schema import Schema


def csv(t, **options):
    return t.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def split(t):
    return t.iloc[:, :-1].to_numpy(), t["label"].to_numpy()


def rows(t, header=True):
    return [list(t.columns)] * header + t.to_numpy().tolist()


def xlsx(file, **sheets):
    book = openpyxl.Workbook()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(file)


def xls(t, file):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate(rows(t)):
        for j, cell in enumerate(row):
            sheet.write(i + 2, j + 1, cell)
    book.save(file)


def arff(t, sparse=False):
    head = "% made up\n@RELATION t\n" + "".join(f"@attribute '{c}' real\n" for c in t.columns[:-1])
    lines = ["{" + ", ".join(f"{j} {v}" for j, v in enumerate(r)) + "}\n" for r in rows(t, False)]
    body = "".join(lines) if sparse else csv(t, header=False)
    return f"{head}@attribute label {{3, 1, 2}}\n@data\n{body}"


def grouped(t, marks):
    spelled = t.map(lambda v: f"{v:,}".translate(str.maketrans(",.", marks)))
    return csv(spelled, sep=";")


TEXTS = {
    "clean": csv,
    "no header": lambda t: csv(t, header=False),
    "decimal commas": lambda t: "\ufeff" + csv(t.astype(float), sep=";", decimal=","),
    "decimal commas, no header": lambda t: csv(t, sep=";", decimal=",", header=False),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "thousands commas": lambda t: grouped(t, ",.").replace(";", "\t"),
    "thousands points": lambda t: grouped(t, ".,"),
    "thousands spaces": lambda t: grouped(t, "\xa0,"),
    "utf-16": lambda t: csv(t, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "old Mac line ends": lambda t: csv(t, lineterminator="\r"),
    "gzip": lambda t: gzip.compress(csv(t).encode()),
    "all quoted": lambda t: csv(t, quoting=1),
    "spaces": lambda t: csv(t).replace(",", " , "),
    "aligned": lambda t: t.to_string(index=False),
    "minus sign": lambda t: csv(t).replace("-", "−"),
    "index": lambda t: csv(t, index=True),
    "R row names": lambda t: csv(t, index=True, index_label=False),
    "id last": lambda t: csv(t.assign(SampleId=np.arange(40) * 37 + 900)),
    "target first": lambda t: csv(t[["label", "mass", "acid", "count"]]),
    "pandas' numbers as names": lambda t: csv(pd.DataFrame(t.to_numpy())),
    "comma after the header": lambda t: csv(t).replace("\n", ",\n", 1),
    "comma after each row": lambda t: csv(t).replace("\n", ",\n"),
    "title": lambda t: "Cellar, 2024\n\nRows:,40\n,,,\n" + csv(t) + "\n,,,\n",
    "title, no header": lambda t: "Cellar samples\n" + csv(t, header=False),
    "units": lambda t: csv(t).replace("\n", "\ng,-,-,\n", 1),
    "totals": lambda t: csv(t) + "Total,1,2,3\nSource: the cellar book\n",
    "two files joined": lambda t: csv(t[:25]) + csv(t[25:]),
    "arff": arff,
    "sparse arff": lambda t: arff(t, sparse=True),
}
WRITERS = {
    "savetxt": lambda t, f: np.savetxt(f, t, header=" ".join(t.columns)),
    "xlsx": lambda t, f: xlsx(f, notes=[["About"], ["by", "us"]], data=[["Title"], [], *rows(t)]),
    "xlsx, no header": lambda t, f: xlsx(f, data=rows(t, False)),
    "xls": xls,
    "parquet": lambda t, f: t.set_index(t.index * 3).to_parquet(f),
    "npy": lambda t, f: np.save(f, t.to_numpy()),
    "npz": lambda t, f: np.savez(f, X=split(t)[0], y=split(t)[1]),
    "mat": lambda t, f: scipy.io.savemat(f, {"res": t.to_numpy()}),
    "mat, turned": lambda t, f: scipy.io.savemat(f, {"res": t.to_numpy().T}),
    "mat, vectors": lambda t, f: scipy.io.savemat(f, {c: t[c].to_numpy() for c in t}),
    "mat, struct": lambda t, f: scipy.io.savemat(f, {"s": {"a": split(t)[0], "b": split(t)[1]}}),
    "mat, sparse": lambda t, f: scipy.io.savemat(
        f, {"fea": scipy.sparse.csc_matrix(split(t)[0]), "gnd": split(t)[1]}
    ),
    "mat, one-hot": lambda t, f: scipy.io.savemat(
        f, {"inputs": split(t)[0].T, "targets": np.eye(3)[split(t)[1] - 1].T}
    ),
    "libsvm": lambda t, f: dump_svmlight_file(*split(t), f, zero_based=False),
}
FORMS = [*TEXTS, *WRITERS]


@pytest.fixture
def form(table, saved):
    def write(name):
        if name in TEXTS:
            return saved(TEXTS[name](table))
        path = saved("")
        with path.open("wb") as file:
            WRITERS[name](table, file)
        return path

    return write


def assert_same(dataset, table):
    assert np.array_equal(Schema.learn(dataset.X).encode(dataset.X), split(table)[0])
    assert dataset.y.tolist() == table["label"].tolist()
    assert dataset.y.dtype == np.int64


@pytest.mark.parametrize("name", FORMS)
def test_tuning_reads_the_same_table(name, form, table):
    assert_same(load_dataset(form(name)), table)


@pytest.mark.parametrize("trained", ["clean", "no header", "index", "id last", "target first"])
def test_prediction_reads_the_same_table(trained, form, table):
    dataset = load_dataset(form(trained))
    schema = Schema.learn(dataset.X)
    for name in FORMS:
        (block,) = read_rows(form(name), schema, dataset.layout)
        assert np.array_equal(schema.encode(block.X), split(table)[0]), name
        assert match_labels(block.y, [1, 2, 3]).tolist() == (table["label"] - 1).tolist(), name


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["质量", "苹果酸", "数量", "类别"]),
        ("cp1252", ["Größe", "acidité", "número", "class"]),
        ("utf-8", ["масса", "µg", "n°", "label"]),
    ],
)
def test_encodings(encoding, names, table, saved):
    dataset = load_dataset(saved(csv(table.set_axis(names, axis=1)).encode(encoding)))
    assert [*dataset.X.columns, dataset.target] == names


def test_matlab_v73(table, tmp_path):
    h5py = pytest.importorskip("h5py", reason="needs the mat73 extra")
    path, words = tmp_path / "big.mat", ["one", "two", "très"]
    with h5py.File(path, "w", userblock_size=512) as file:
        file["X"] = split(table)[0].T
        for word in words:
            file[f"#refs#/{word}"] = np.array([[ord(c)] for c in word], np.uint16)
            file[f"#refs#/{word}"].attrs["MATLAB_class"] = np.bytes_("char")
        refs = [[file[f"#refs#/{words[k - 1]}"].ref for k in table["label"]]]
        file.create_dataset("y", data=refs, dtype=h5py.ref_dtype)
        file["y"].attrs["MATLAB_class"] = np.bytes_("cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    dataset = load_dataset(path)
    assert np.array_equal(dataset.X, split(table)[0])
    assert dataset.y.tolist() == [words[k - 1] for k in table["label"]]


def test_two_sheets_need_a_choice(table, tmp_path):
    path = tmp_path / "two.xlsx"
    xlsx(path, May=rows(table[:20]), June=rows(table))
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        load_dataset(path)
    assert_same(load_dataset(path, ReadOptions(sheet="june")), table)


def test_a_merged_cell_labels_all_its_rows(table, tmp_path):
    path = tmp_path / "merged.xlsx"
    table.assign(label=["a"] * 20 + ["b"] * 20).to_excel(path, index=False)
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("D2:D21")
    book.save(path)
    assert load_dataset(path).y.tolist() == ["a"] * 20 + ["b"] * 20


def test_two_matrices_need_a_choice(table, tmp_path):
    path, (X, y) = tmp_path / "two.npz", split(table)
    np.savez(path, X_train=X, y_train=y, other=X[:9])
    with pytest.raises(InputError, match="--sheet"):
        load_dataset(path)
    assert_same(load_dataset(path, ReadOptions(sheet="X_train")), table)


@pytest.mark.parametrize(
    ("X", "message"),
    [(np.zeros((5, 4, 4)), "stack of images"), (np.full((5, 2), None), "run code")],
)
def test_npz_refusals(X, message, tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=np.arange(5))
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["gzip", "xlsx", "xls", "parquet", "npz", "mat"])
def test_a_truncated_file_is_an_input_error(name, form, saved):
    whole = form(name).read_bytes()
    with pytest.raises(InputError):
        load_dataset(saved(whole[: len(whole) // 2]))


@pytest.mark.parametrize("dtype", [object, str])
def test_matlab_text_labels(dtype, table, tmp_path):
    words = np.array(["one", "two", "three"], dtype)[table["label"] - 1]
    scipy.io.savemat(tmp_path / "a.mat", {"meas": split(table)[0], "species": words})
    assert load_dataset(tmp_path / "a.mat").y.tolist() == words.tolist()
