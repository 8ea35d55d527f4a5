"""The test functions that a text such as function:cec2022:10 or mine.py:spring stands for."""

from hpo.core.errors import InputError, build_unknown_name_error
from hpo.core.options.interface import spell_option
from hpo.search.fixed_functions import FIXED_FUNCTIONS, FixedFunction
from hpo.search.functions import (
    DEFAULT_DIMENSIONS,
    FUNCTIONS,
    MAX_DIMENSIONS,
    OWN_FUNCTIONS,
    PREFIX,
    BenchmarkFunction,
    StandardFunction,
    is_test_function,
)
from hpo.search.ioh_functions import SUITES, IohFunction, import_ioh
from hpo.tuning.own_functions import load_own_functions


def parse_test_functions(source: str, centred: bool = False) -> list[BenchmarkFunction]:
    """Return the functions that function:NAME[:DIMENSIONS] or FILE.py[:NAME] names."""
    if own := OWN_FUNCTIONS.fullmatch(source):
        _refuse_centring(source, centred)
        return [*load_own_functions(own["file"], own["name"])]

    name, colon, size = source.lower().removeprefix(PREFIX).partition(":")
    is_size_valid = size.isdecimal() and 0 < int(size) <= MAX_DIMENSIONS
    if not is_test_function(source) or (colon and not is_size_valid):
        raise InputError(
            f"{source!r} is not understood. Write a test function like function:sphere:30, with 1 "
            f"to {MAX_DIMENSIONS:,} dimensions."
        )
    dimensions = int(size) if size else None
    if name.partition("-")[0] in SUITES:
        _refuse_centring(source, centred)
        return _select_from_suite(name, dimensions)
    if name in FIXED_FUNCTIONS:
        function = FixedFunction(name)
        if dimensions not in (None, len(function.bounds)):
            raise InputError(f"{name} has {len(function.bounds)} dimensions. Write {PREFIX}{name}.")
        return [function]
    if name in FUNCTIONS:
        return [StandardFunction(name, dimensions or DEFAULT_DIMENSIONS, centred)]
    if name not in ("classic", "classic23"):
        known = [*FUNCTIONS, *FIXED_FUNCTIONS, "classic", "classic23", *SUITES]
        raise build_unknown_name_error("test function", name, known)
    scalable = [
        StandardFunction(key, dimensions or DEFAULT_DIMENSIONS, centred) for key in FUNCTIONS
    ]
    fixed = map(FixedFunction, FIXED_FUNCTIONS) if name == "classic23" else ()
    return [*scalable, *fixed]


def _select_from_suite(name: str, dimensions: int | None) -> list[BenchmarkFunction]:
    """Return all the functions of a suite such as bbob, or one such as bbob-f8."""
    suite_name = name.partition("-")[0]
    suite = SUITES[suite_name]
    dimensions = dimensions or suite.usual_dimensions
    if dimensions not in suite.dimensions:
        joint = "to" if suite.dimensions.step == 1 else "or"
        raise InputError(
            f"{suite_name} has {suite.dimensions[0]} {joint} {suite.dimensions[-1]} dimensions. "
            f"Write it like {PREFIX}{name}:{suite.usual_dimensions}."
        )
    numbers = range(1, suite.n_functions + 1)
    members = [IohFunction(suite_name, number, dimensions) for number in numbers]
    selected = [member for member in members if name in (suite_name, member.name)]
    if not selected:
        raise InputError(
            f"There is no test function {name}. Choose from {members[0].name} to "
            f"{members[-1].name}, or {suite_name} for all."
        )
    import_ioh()  # A missing library is reported now, and not by every run.
    return [*selected]


def _refuse_centring(source: str, centred: bool) -> None:
    if centred:
        raise InputError(
            f"hpo does not shift {source}, and cannot centre it. Leave out "
            f"{spell_option('centred')}."
        )
