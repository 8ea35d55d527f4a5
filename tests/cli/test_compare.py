import pandas as pd
import pytest

from hpo.cli.app import execute
from studies import compare_optimizers

SMALL = ["--budget", "4", "--repeats", "2", "--jobs", "1"]


def test_it_prints_the_finding_and_writes_the_files(tmp_path, capsys):
    own = ["--optimizers", "pso,grid", "--set", "pso.particles=2", "--model", "lssvm,svc"]
    arguments = ["compare", "sklearn:wine", *own, *SMALL, "--max-rows", "90"]
    assert execute([*arguments, "--out", str(tmp_path)]) == 0
    assert "a stratified subsample" in capsys.readouterr().out
    runs = pd.read_csv(tmp_path / "runs.csv")
    first = ["dataset", "optimizer", "repeat", "best_value", "test_value", "evaluations", "seconds"]
    assert list(runs.columns[:7]) == first
    assert runs[first].notna().all(axis=None)
    labels = ["pso (particles=2)", "pso (svc, particles=2)", "grid", "grid (svc)", "untuned"]
    assert list(runs["optimizer"]) == labels * 2
    for name in ("summary.csv", "summary.tex", "report.html", "convergence.png", "held-out.svg"):
        assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--optimizers", "pso,gird"], "Did you mean 'grid'"),
        (["--set", "particles=3"], "pso.particles=30"),
        (["sklearn:wine"], "Two data sets"),
        (
            ["--metric", "rmse", "--task", "classification"],
            "wine: The metric 'rmse' is for regression",
        ),
    ],
)
def test_a_mistake_leaves_no_folder(tmp_path, capsys, arguments, words):
    assert execute(["compare", "sklearn:wine", *arguments, "--out", str(tmp_path / "out")]) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_script_prints_markdown(capsys):
    assert compare_optimizers.main([*SMALL, "--optimizers", "grid", "--max-rows", "60"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "| table | grid | untuned |"
    assert lines[2].startswith("| iris (error, %) |")
