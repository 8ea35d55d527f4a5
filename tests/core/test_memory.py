import pytest

from hpo import InputError
from hpo.core import memory
from hpo.core.files import write_file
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


@pytest.mark.parametrize(
    ("line", "name"), [("0::", "{}/memory.max"), ("4:memory:", "memory/{}/memory.limit_in_bytes")]
)
def test_the_lowest_limit_of_nested_cgroups_counts(tmp_path, monkeypatch, line, name):
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    write_file(tmp_path / "proc/self/cgroup", f"9:cpu:/other\n{line}/slurm/job/step\n")
    for group, limit in {
        "slurm": 900,
        "slurm/job": 700,
        "slurm/job/step": "max",
        "other": 5,
    }.items():
        write_file(tmp_path / "sys/fs/cgroup" / name.format(group), f"{limit}\n")
    assert memory.read_machine_memory() == 700
