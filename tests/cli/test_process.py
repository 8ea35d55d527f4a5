"""What only a real process shows."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import hpo as library

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(library.__file__).parents[1])}


def python(*arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, env=ENVIRONMENT | variables, timeout=120)


def test_help_loads_no_numerical_library():
    done = python("-X", "importtime", "-m", "hpo", "tune", "--help")
    loaded = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "sklearn", "matplotlib", "optuna", "pyswarms", "torch"}


def test_version_and_usage_errors(hpo):
    assert hpo("--version").out == f"hpo {library.__version__}\n"
    assert "Missing argument" in hpo("tune", status=2).err


def test_a_message_is_one_plain_line(hpo):
    path = "[bold]" + "a long name/" * 20 + "[/red].csv"
    message = hpo("tune", path, status=1).err
    assert path in message
    assert message.count("\n") == 1


def test_an_ascii_console_does_not_crash_and_the_csv_stays_utf8(tuned, table):
    table.assign(label=["甲", "b", "c"] * 30, 地点=["n", "s"] * 45).to_parquet("old")
    tuned("old")
    table.assign(地点="e").to_parquet("new")
    done = python("-m", "hpo", "predict", "run", "new", PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stdout.decode().split()[:2]) == (0, ["prediction", "甲"])
    assert rb"\u5730\u70b9" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_with_a_summary_and_a_model(hpo, table):
    arguments = ["tune", "table.csv", "--optimizer", "pso", "--budget", "10000000", "--out", "run"]
    journal = Path("run/journal.jsonl")
    with subprocess.Popen(
        [sys.executable, "-m", "hpo", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=ENVIRONMENT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not journal.exists() or journal.read_bytes().count(b"\n") < 5:
                assert process.poll() is None
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, err) == (130, b"")
    assert b"repeat the command with --out run" in out
    assert (library.load("run").predict(table) == table["label"]).all()
