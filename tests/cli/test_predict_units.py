"""A new file in other units than the training file."""

import numpy as np
import pandas as pd

from hpo.cli.app import execute


def test_a_column_in_other_units_is_named(tmp_path, capsys):
    rng = np.random.default_rng(0)
    shares = rng.integers(30, 100, 60)
    table = pd.DataFrame({"town": rng.choice(["a", "b"], 60), "size": rng.normal(size=60)})
    table = table.assign(share=[f"{share}%" for share in shares], label=shares > 60)
    old, new, run = (str(tmp_path / name) for name in ("old.csv", "new.csv", "run"))
    table.to_csv(old, index=False)
    table.assign(share=shares).to_csv(new, index=False)
    assert execute(["tune", old, "--budget", "3", "--out", run]) == 0
    assert execute(["predict", run, old]) == 0
    assert "units" not in capsys.readouterr().err
    assert execute(["predict", run, new]) == 0
    assert "Most values of 'share' are far" in capsys.readouterr().err
