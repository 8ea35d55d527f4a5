import numpy as np
import pandas as pd
import pytest

from hpo.reports import style
from hpo.reports.tables import Best, to_latex, to_markdown

ARTICLE = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
NAMES = ["a_rather_long_name_" * 5, "WWW MMM " * 9, r"50% & #1 {x} \relax ~^ $[*]", "σ ± α"]


def frames():
    yield (
        pd.DataFrame({"name": NAMES, "value": Best("-1.23e-45 ± 6.78e+90"), "why": NAMES[::-1]}),
        1,
    )
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 14)))
    yield wide, 1
    yield wide.assign(a=np.repeat(NAMES, 30), b=NAMES * 30)[["a", "b", *range(14)]], 2
    for columns in range(3, 9):  # around each width at which the layout changes
        yield pd.DataFrame([[Best("-8.88e-88")] * columns]).assign(name="pso (svc)"), 1


def test_any_table_fits_a_plain_article(pdflatex):
    pdflatex(ARTICLE % "\n\n".join(r"\noindent " + to_latex(*case) for case in frames()))


def test_the_check_sees_a_table_that_is_too_wide(pdflatex):
    with pytest.raises(AssertionError, match="Overfull"):
        pdflatex(ARTICLE % (r"\begin{tabular}{l}" + "wide " * 30 + r"\end{tabular}"))


def test_cutting_a_table_loses_no_cell():
    numbers = np.arange(100_000, 101_500).reshape(100, 15)
    text = to_latex(pd.DataFrame(numbers))
    assert text.count(r"\begin{tabular}") > 2
    assert all(text.count(str(number)) == 1 for number in numbers[:, 1:].ravel())


def test_the_best_is_bold():
    frame = pd.DataFrame({"x": [Best("-0.1 ± 0.2"), "0.3 ± 0.2"]})
    assert r"{\bfseries\boldmath $-$0.1 $\pm$ 0.2} \\" in to_latex(frame)
    assert to_markdown(frame).splitlines()[1:] == [
        "| ---: |",
        "| **-0.1 ± 0.2** |",
        "| 0.3 ± 0.2 |",
    ]


def test_long_names_stay_distinct():
    names = [
        f"inner race fault of the bearing, {size} mm, at the drive end" for size in (7, 14, 21)
    ]
    labels = style.shorten_labels([*names, "normal"], 24)
    assert [f"{size} mm" in label for size, label in zip((7, 14, 21), labels, strict=False)] == [
        True
    ] * 3
    assert labels[3] == "normal"
    assert max(map(len, labels)) <= 24
