import numpy as np
import pandas as pd
import pytest

from hpo.core.errors import InputError
from hpo.core.options.interface import Interface, use_interface
from hpo.data.building import make_dataset
from hpo.data.missing_codes import describe_codes


@pytest.mark.parametrize(
    ("interface", "remedy"),
    [
        (Interface.PYTHON, "Convert the column to numbers first"),
        (Interface.COMMAND_LINE, "Name the decimal mark: --decimal . or --decimal ,"),
        (Interface.STUDY_FILE, 'Name the decimal mark: decimal = "." or decimal = ","'),
    ],
)
def test_an_ambiguous_mark_has_a_remedy_in_each_interface(interface, remedy):
    frame = pd.DataFrame({"size": ["1,234", "2,345", "3,456", "4,567"]})
    with use_interface(interface), pytest.raises(InputError) as error:
        make_dataset(frame, [0, 1, 0, 1])
    assert remedy in str(error.value)
    assert ("--" in str(error.value)) == (interface is Interface.COMMAND_LINE)


@pytest.mark.parametrize(
    ("interface", "ending"),
    [
        (Interface.PYTHON, "2 cells of 'a'."),
        (Interface.COMMAND_LINE, "'a'. --missing none keeps it as a number."),
        (Interface.STUDY_FILE, "'a'. missing = \"none\" keeps it as a number."),
    ],
)
def test_a_missing_value_code_has_a_remedy_where_there_is_an_option(interface, ending):
    with use_interface(interface):
        (note,) = describe_codes({"a": np.array([1.0, -999, -999])}, {"a": [-999.0]})
    assert note.endswith(ending)
