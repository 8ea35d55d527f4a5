import csv

import numpy as np
import pandas as pd
import pytest

from hpo.core.files import write_file
from hpo.reports.tables import format_cell, to_csv, to_latex, to_markdown, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1"]


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path, dtype):
    texts = [*FORMULAS, "-1", "+1.5e3", "a=b", "a\r=1"]
    frame = pd.DataFrame({"=h": pd.Series(texts, dtype=dtype), "n": -1 / 3})
    before = frame.copy()
    write_file(tmp_path / "t.csv", to_csv(frame))
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=h", "n"]
    assert [row[0] for row in rows] == [f"'{t}" for t in FORMULAS] + texts[len(FORMULAS) :]
    assert {float(row[1]) for row in rows} == {-1 / 3}
    pd.testing.assert_frame_equal(frame, before)


def test_mixed_columns_keep_their_values(tmp_path):
    write_file(tmp_path / "t.csv", to_csv(pd.DataFrame({"a": ["=1", -2, None, [1, 2]], "b": 0})))
    assert (tmp_path / "t.csv").read_text().split("\n")[1:5] == [
        "'=1,0",
        "-2,0",
        ",0",
        '"[1, 2]",0',
    ]


def test_chinese_text_is_marked_as_utf_8_for_excel(tmp_path):
    write_table(pd.DataFrame({"类别": ["甲"]}), tmp_path / "v1.0")
    assert (tmp_path / "v1.0.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert pd.read_csv(tmp_path / "v1.0.csv").to_dict("list") == {"类别": ["甲"]}
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".md", ".tex"]


def test_markdown_and_latex_escape_their_own_syntax():
    frame = pd.DataFrame({"a|b": ["$x_$", "[5%]\n<i>"], "R²": [0.5, np.nan]})
    assert to_markdown(frame).splitlines() == [
        r"| a\|b | R² |",
        "| --- | ---: |",
        r"| \$x\_\$ | 0.5000 |",
        r"| \[5%\] \<i\> |  |",
    ]
    assert to_latex(frame).splitlines()[2:6] == [
        r"a\textbar{}b & R$^2$ \\",
        r"\midrule",
        r"\$x\_\$ & 0.5000 \\",
        r"{[}5\%{]} \textless{}i\textgreater{} &  \\",
    ]


def test_cells_have_four_digits_and_never_round_to_zero():
    values = [0.96491, 1234.6, 999.99, 1.5e-9, 12, True, None]
    assert [format_cell(v) for v in values] == [
        "0.9649",
        "1235",
        "1000",
        "1.500e-09",
        "12",
        "yes",
        "",
    ]
