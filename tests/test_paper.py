"""docs/paper.md works as written, at a smaller size, and its document compiles."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hpo.cli.app import execute
from hpo.reports.comparison import report

PAGE = (Path(__file__).parents[1] / "docs" / "paper.md").read_text("utf-8")


def block(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S))


def smaller(text):
    text = re.sub(r"(iterations|repeats)( =)? \d+", r"\1\2 2", text)
    text = re.sub(r"(population)( =)? \d+", r"\1\2 3", text)
    text = text.replace("--horizon", "--cv 2 --horizon")
    return text.replace("cancer --optimizers", "cancer --max-rows 60 --cv 2 --optimizers")


@pytest.mark.filterwarnings("ignore:With 2 repeats")
def test_the_page_leads_from_an_optimizer_file_to_a_pdf(tmp_path, monkeypatch, pdflatex):
    monkeypatch.chdir(tmp_path)
    draw, document = report._add_figure, block("latex")

    def only_those_shown(page, plot, caption, path):
        if f"{path.parent.name}/{path.stem}}}" in document:
            draw(page, plot, caption, path)

    monkeypatch.setattr(report, "_add_figure", only_those_shown)
    Path("iwoa.py").write_text(block("python"))
    Path("cancer.toml").write_text(smaller(block("toml")) + "max_rows = 60\ncv = 2\n")
    hours = pd.date_range("2024-01-01", periods=200, freq="h", name="date")
    load = 50 + 10 * np.sin(hours.hour * np.pi / 12) + np.random.default_rng(0).normal(size=200)
    pd.Series(load, hours, name="load").to_csv("load.csv")
    commands = smaller(block("sh")).splitlines()
    assert len(block("python").splitlines()) <= 25
    assert len(commands) < 10
    for command in commands:
        if command.startswith("hpo run"):
            before = shutil.copy("cancer/journal.jsonl", "before")
        jobs = [] if command.startswith("hpo predict") else ["--jobs", "1"]
        assert execute([*shlex.split(command)[1:], *jobs]) == 0, command
    assert Path("cancer/journal.jsonl").read_bytes() == Path(before).read_bytes()
    assert len(pd.read_csv("functions/signs.csv")) == 13 * 4
    assert len(pd.read_csv("cec/signs.csv")) == 12 * 4
    predictions = pd.read_csv("models/predictions.csv")
    assert {"iwoa", "pso (elm)", "untuned (pls)", "persistence"} <= set(predictions["optimizer"])
    assert pd.read_csv("models/pairs.csv")["p"].notna().all()
    rivals = ["pso (svc)", "untuned (rf)", "untuned (mlp)", "untuned (elm)", "untuned"]
    scores = pd.read_csv("cancer/scores.csv")
    assert list(scores["optimizer"]) == ["iwoa", "pso", "gwo", "woa", "ssa", *rivals]
    assert scores["test_f1_mean"].between(0.3, 1).all()
    assert pd.read_csv("next.csv")["time"].iloc[-1] == "2024-01-09 08:00:00"
    pdflatex(document)
