import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hpo.core.files import atomic_path, write_file


def test_threads_that_save_to_one_path_do_not_meet(tmp_path):
    path, together = tmp_path / "model.hpo", threading.Barrier(4)

    def save(letter):
        with atomic_path(path) as scratch:
            scratch.write_text(letter * 100)
            together.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, "abcd"))
    assert len(set(path.read_text())) == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    path, link, usual = tmp_path / "model.hpo", tmp_path / "link", tmp_path / "usual"
    write_file(path, "old")
    usual.touch()
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    write_file(link, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def test_a_full_disk_names_the_users_file_and_keeps_the_old_one(tmp_path):
    write_file(path := tmp_path / "a.csv", "old")
    with pytest.raises(OSError, match="No space") as caught, atomic_path(path):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (caught.value.filename, path.read_text()) == (str(path), "old")
    with pytest.raises(FileNotFoundError, match=r"input\.csv"), atomic_path(path):
        (tmp_path / "input.csv").read_text()


def test_a_file_that_another_program_holds_is_named(tmp_path, monkeypatch):
    def refuse(scratch, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(scratch))

    write_file(path := tmp_path / "a.csv", "old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError, match=r"Excel.*a\.csv") as caught:
        write_file(path, "new")
    assert caught.value.filename == str(path)
