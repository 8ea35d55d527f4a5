import subprocess
import sys
from html import escape

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import hpo
from hpo.reports.run.report import check_figures, write_run_report
from hpo.reports.run.summary import summary_lines

NAMES = ["<script>document.title='run'</script>", "=1+1", "$x_$"]
X, Y = make_blobs(120, 3, centers=3, cluster_std=3.0, random_state=0)


def test_the_page_works_offline_and_keeps_text_as_text(browser, tmp_path):
    table, y = pd.DataFrame(X, columns=NAMES), pd.Series(np.array(NAMES)[Y], name="<b>")
    result = hpo.tune(table, y, optimizer="pso", budget=20, test_size=0.3, out=tmp_path)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("script, b").count() == 0
    assert page.locator(".finding p").all_inner_texts() == summary_lines(result.facts)
    assert set(NAMES) <= set(page.locator("td").all_inner_texts())
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 6
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    with page.expect_download() as download:
        page.click("a[download='classes.csv']")
    assert "'=1+1" in pd.read_csv(download.value.path())["class"].tolist()


def test_figures_on_request_are_saved_and_add_no_trials(tmp_path):
    result = hpo.tune(X, Y, optimizer="pso", budget=20, prune=0.2)
    write_run_report(result, tmp_path, ("landscape", "slices", "swarm", "learning-curve", "svg"))
    files = {path.name for path in tmp_path.iterdir()}
    assert {"landscape.png", "slices-2.svg", "swarm.gif", "alphas.svg", "roc.svg"} <= files
    assert "roc.png" not in files and "not drawn" not in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    assert len(pd.read_csv(tmp_path / "trials.csv")) == len(result.history.trials) == 20


def test_figures_that_do_not_apply_are_explained(tmp_path):
    result = hpo.minimize(lambda p: 1 / p["a"], {"a": hpo.Choice([0, 1, "<i>"])}, optimizer="grid")
    kinds = ("landscape", "slices", "swarm", "learning-curve", "surface")
    write_run_report(result, tmp_path, kinds)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert all(f"The {kind} figure is not drawn. " in html for kind in kinds)
    assert "ZeroDivisionError" in html and "<i>" not in html


def test_several_targets(tmp_path):
    result = hpo.tune(X, np.sin(X[:, :2]), optimizer="random", budget=4, out=tmp_path)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert html.count("<img") == 7 and "y[1]" in html
    assert escape(summary_lines(result.facts)[1]) in html


def test_names_of_figures_are_checked():
    assert check_figures(["Landscape, learning_curve", "svg"]) == (
        "landscape",
        "learning-curve",
        "svg",
    )
    with pytest.raises(hpo.InputError, match="Did you mean 'slices'"):
        check_figures("slice")


def test_a_report_leaves_pyplot_and_rcparams_alone(tmp_path):
    code = """
import sys, pathlib, matplotlib, hpo
from hpo.reports.run.report import write_run_report
before = dict(dict.items(matplotlib.rcParams))
result = hpo.minimize(lambda p: p["a"], {"a": hpo.Uniform(0, 1)}, budget=9)
write_run_report(result, pathlib.Path(sys.argv[1]), ("pdf",))
print(before == dict(dict.items(matplotlib.rcParams)), "matplotlib.pyplot" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert printed.split() == ["True", "False"]
