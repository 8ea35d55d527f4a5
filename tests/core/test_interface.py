from concurrent.futures import ThreadPoolExecutor

import pytest

from hpo.core.options.interface import (
    Interface,
    get_interface,
    has_option,
    spell_option,
    use_interface,
)

SPELLINGS = [
    (("task",), "task", "--task", "task"),
    (("sample_weight",), "sample_weight", "--weights", "weights"),
    (("ordered", False), "ordered=False", "--no-ordered", "ordered = false"),
    (("groups", False), "groups=False", "--no-groups", "no_groups = true"),
    (("robust", True), "robust=True", "--robust", "robust = true"),
    (("lags", 24), "lags=24", "--lags 24", "lags = 24"),
    (("solver", "cells"), 'solver="cells"', "--solver cells", 'solver = "cells"'),
    (("scale", None), "scale=None", "--scale none", 'scale = "none"'),
    (
        ("space", {"C": (0.01, 1000)}),
        'space={"C": (0.01, 1000)}',
        "--param C=0.01:1000",
        'param = { C = "0.01:1000" }',
    ),
    (("decimal", ","), "--decimal ,", "--decimal ,", 'decimal = ","'),
    (("n_jobs", 2), "n_jobs=2", "--jobs 2", "--jobs 2"),
    (("verbose", True), "verbose=True", "verbose=True", "verbose=True"),
]


@pytest.mark.parametrize("row", SPELLINGS, ids=lambda row: row[1])
def test_an_option_is_spelled_in_each_interface(row):
    arguments, *expected = row
    for interface, spelling in zip(Interface, expected, strict=True):
        with use_interface(interface):
            assert spell_option(*arguments) == spelling


def test_an_interface_lacks_some_options():
    names = ["decimal", "nested", "verbose"]
    expected = [["nested", "verbose"], ["decimal", "nested"], ["decimal"]]
    for interface, present in zip(Interface, expected, strict=True):
        with use_interface(interface):
            assert list(filter(has_option, names)) == present


def test_the_interface_holds_in_threads_and_ends_with_its_block():
    with pytest.raises(KeyError), use_interface(Interface.COMMAND_LINE):
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(spell_option, "cv").result() == "--cv"
        spell_option("no such option")
    assert get_interface() is Interface.PYTHON
