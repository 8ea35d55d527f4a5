import pytest

from hpo import InputError
from hpo.core.memory import parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("4GB", 4e9), ("1.5 g", 1.5e9), ("512 MiB", 2**29), (2e9, 2e9), (1000, 1000)],
)
def test_sizes_as_people_write_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "much", "-1GB", "0", "4,5GB"])
def test_other_sizes_are_refused(text):
    with pytest.raises(InputError, match="like 4GB"):
        parse_size(text)
