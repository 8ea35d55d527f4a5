"""A comparison words its remedies for the interface through which it was started."""

import pytest

import hpo
from hpo.core.options.interface import Interface, spell_option, use_interface


@pytest.mark.parametrize(
    ("interface", "remedy"),
    [
        (Interface.COMMAND_LINE, "--no-ordered"),
        (Interface.STUDY_FILE, "ordered = false"),
        (Interface.PYTHON, "ordered=False"),
    ],
)
def test_workers_speak_the_interface_of_their_caller(interface, remedy):
    class Refusing(hpo.CubeOptimizer):
        def search(self, space, budget, rng):
            yield rng.random((1, space.size))
            raise hpo.InputError(spell_option("ordered", False))

    with use_interface(interface):
        comparison = hpo.compare("function:sphere:2", optimizers=[Refusing()], repeats=2, n_jobs=2)
    assert list(comparison.runs["error"]) == [remedy, remedy]


@pytest.mark.parametrize(
    ("interface", "remedy"),
    [
        (Interface.COMMAND_LINE, "such as --population 30 --iterations 50."),
        (Interface.STUDY_FILE, "such as population = 30, iterations = 50."),
        (Interface.PYTHON, "such as population=30, iterations=50."),
    ],
)
def test_a_short_search_is_advised_in_the_callers_interface(interface, remedy):
    with use_interface(interface), pytest.warns(UserWarning, match=remedy):
        hpo.compare("function:sphere:2", optimizers=[hpo.PSO(particles=30)], repeats=1)
