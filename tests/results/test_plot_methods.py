import inspect
import subprocess
import sys

import pytest

import hpo
from hpo import reports

PLOTS = [name for name in reports.__all__ if name.startswith("plot_")]


def test_the_methods_are_the_plots_of_the_reports():
    assert sorted(PLOTS) == [name for name in dir(hpo.Result) if name.startswith("plot_")]


@pytest.mark.parametrize("name", PLOTS)
def test_a_method_hands_its_arguments_and_defaults_to_the_function(name, monkeypatch):
    method = getattr(hpo.Result, name)
    function_signature = inspect.signature(getattr(reports, name))
    _, *method_parameters = inspect.signature(method).parameters.values()
    _, *function_parameters = function_signature.parameters.values()
    defaults = [(parameter.name, parameter.default) for parameter in method_parameters]
    assert defaults == [(parameter.name, parameter.default) for parameter in function_parameters]

    monkeypatch.setitem(vars(reports), name, function_signature.bind)
    result = object()
    arguments = {parameter.name: object() for parameter in method_parameters}
    assert method(result, **arguments).arguments == {"result": result} | arguments


def test_a_result_loads_matplotlib_only_to_draw():
    code = "import sys, hpo; hpo.Result.plot_roc; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
