import pytest

from hpo.core.options.interface import Interface, use_interface


@pytest.fixture(autouse=True)
def command_line():
    """Word the messages for the command line, through which users reach the file readers."""
    with use_interface(Interface.COMMAND_LINE):
        yield
