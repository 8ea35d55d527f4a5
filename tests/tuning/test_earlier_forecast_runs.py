"""Unfinished forecast runs of release 0.2.0, whose rows this release builds otherwise."""

import json
import zlib

import numpy as np
import pandas as pd
import pytest

import hpo

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STEPS = np.arange(130)
SERIES = pd.Series(STEPS * 37 % 101 / 8, name="y")
OPTIONS = {"lags": 2, "optimizer": "random", "budget": 3}
# Each table has the digests of the data and the folds that release 0.2.0 wrote for it.
RUNS = {
    "another column": ({"heat": STEPS * 13 % 17 / 4}, "18ef3d216382058e", "2746d04d5f5f"),
    "weekdays": (
        {"day": pd.bdate_range("2024-01-01", periods=130)},
        "79a7f4c76c8e438b",
        "ba3e493e78d0",
    ),
    "Excel's days": ({"date": 45_000 + STEPS}, "ca54ac7afc12d211", "2746d04d5f5f"),
}
# These are C, sigma and the value of each trial on the first table.
TRIALS = [
    (23421.616907208907, 0.4388376207430668, 8.144163934919472),
    (0.025688292599186355, 0.0764949003397231, 6.056475628752848),
    (1357382.9570576437, 37.01714264940108, 5.053388186335213),
]


def begin_run(folder, name):
    """Write the run's journal without its last line, and return the run's table."""
    columns, data, folds = RUNS[name]
    settings = OPTIONS | {"optimizer settings": {"type": "RandomSearch"}, "horizon": 1}
    settings |= {"ordered": True, "data": data, "folds": folds}
    header = {"format": 2, "settings": settings, "versions": {"lssvm-hpo": "0.2.0"}}
    trials = [
        {"params": {"C": C, "sigma": sigma}, "seconds": 0.01, "value": value, "selection": value}
        for C, sigma, value in TRIALS
    ]
    lines = []
    for record in (header, {"plan": {"centres": None}}, {"elapsed": 0.01, "trials": trials}):
        checksum = zlib.crc32(json.dumps(record).removesuffix("}").encode())
        lines.append(json.dumps(record | {"check": checksum}) + "\n")
    (folder / "journal.jsonl").write_text("".join(lines))
    return pd.DataFrame(columns)


@pytest.mark.parametrize("name", RUNS)
def test_the_same_call_is_refused_with_the_reason_and_changes_nothing(name, tmp_path):
    X = begin_run(tmp_path, name)
    before = (tmp_path / "journal.jsonl").read_bytes()
    with pytest.raises(hpo.InputError, match=r"the data differ.*hpo 0\.2\.0 began that run"):
        hpo.tune(X, SERIES, out=tmp_path, **OPTIONS)
    assert (tmp_path / "journal.jsonl").read_bytes() == before
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["journal.jsonl"]


def test_naming_the_known_columns_resumes_it(tmp_path):
    X = begin_run(tmp_path, "another column")
    result = hpo.tune(X, SERIES, known="heat", out=tmp_path, **OPTIONS)
    assert result.best_value == TRIALS[-1][-1]
