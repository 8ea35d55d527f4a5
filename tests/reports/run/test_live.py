from base64 import b64decode

import pytest

from hpo import InputError
from hpo.reports.run.live import LiveConvergence

CELL = """
import hpo
from hpo.reports.run.live import LiveConvergence
from hpo.reports.style import create_axes, render_png
live = LiveConvergence(every=1e9)
result = hpo.minimize(lambda p: p["a"], {"a": hpo.Uniform(0, 1)}, callback=live)
open("final.png", "wb").write(render_png(result.plot_convergence(ax=create_axes()).figure));
"""


def test_a_notebook_ends_with_one_picture_of_the_whole_search(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    nbclient.execute(notebook, cwd=str(tmp_path))
    [shown] = [output for output in notebook.cells[0].outputs if "data" in output]
    assert b64decode(shown.data["image/png"]) == (tmp_path / "final.png").read_bytes()


def test_outside_a_notebook_it_says_what_to_do():
    with pytest.raises(InputError, match="plot_convergence"):
        LiveConvergence()
