"""Real processes, stopped by real signals in mid-run."""

import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from hpo.cli.app import execute

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
HPO = [sys.executable, "-c", "from hpo.cli.app import main; main()"]
SEARCH = ["sklearn:wine", "--budget", "300", "--set", "particles=2"]


def batches(folder):
    path = folder / "journal.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if "trials" in record]


def trials(folder):
    found = {}
    for batch in batches(folder):
        own = [(trial["params"], trial["value"]) for trial in batch["trials"]]
        found.setdefault(repr(batch.get("run")), []).append(own)
    return found


def stopped(arguments, folder, stop):
    """Run until ten more batches are in the journal, stop it, and see its children go too."""
    wanted, deadline = len(batches(folder)) + 10, time.monotonic() + 120
    command = [*HPO, *arguments, "--out", str(folder)]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as process:
        try:
            while len(batches(folder)) < wanted:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.005)
            children = psutil.Process(process.pid).children(recursive=True)
            stop(process.pid)
            status = process.wait(60)
        finally:
            process.kill()
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return status


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_9(pid):
    os.kill(pid, signal.SIGKILL)


def ctrl_c(pid):
    os.killpg(pid, signal.SIGINT)


def check_resumed(arguments, tmp_path):
    cut, whole = tmp_path / "cut", tmp_path / "whole"
    kept = batches(cut)
    for folder in (cut, whole):
        assert execute([*arguments, "--jobs", "1", "--out", str(folder)]) == 0
    assert len(kept) < len(batches(cut))
    assert batches(cut)[: len(kept)] == kept  # with their seconds: they were not computed again
    assert trials(cut) == trials(whole)


def test_tune_resumes_after_kill_9(tmp_path):
    arguments = ["tune", *SEARCH, "--optimizer", "pso"]
    assert stopped(arguments, tmp_path / "cut", kill_9) == -signal.SIGKILL
    check_resumed(arguments, tmp_path)


def test_a_parallel_study_resumes_after_kill_9_and_ctrl_c(tmp_path, no_figures):
    arguments = ["compare", *SEARCH, "--optimizers", "pso", "--repeats", "2"]
    assert stopped([*arguments, "--jobs", "2"], tmp_path / "cut", kill_9) == -signal.SIGKILL
    assert stopped([*arguments, "--jobs", "2"], tmp_path / "cut", ctrl_c) == 130
    check_resumed(arguments, tmp_path)
    cut, whole = (pd.read_csv(tmp_path / name / "runs.csv") for name in ("cut", "whole"))
    assert cut.drop(columns="seconds").equals(whole.drop(columns="seconds"))
