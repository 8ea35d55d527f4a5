"""Writing a file so that a crash leaves the old one or the new one, never half of either."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = ".hpo-"
# A writer makes this inside its private folder once it holds the folder's lock.
_UNFINISHED = "unfinished"


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place and the mode of `path` once the block succeeds.

    The scratch path lies in a private folder, so that no other writer meets it and no other user
    reads it. If the process is killed, the next write beside `path` removes that folder.
    """
    target = Path(os.path.realpath(path))  # A symbolic link stays a link.
    with name_path_in_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_folders(target.parent)
        folder = tempfile.TemporaryDirectory(
            prefix=_PREFIX, dir=target.parent, ignore_cleanup_errors=True
        )
    with folder, _try_lock(Path(folder.name)):
        scratch = Path(folder.name, _UNFINISHED, target.name)
        with name_path_in_errors(path):
            scratch.parent.mkdir()
        with name_path_in_errors(path, only=scratch):
            yield scratch
        with name_path_in_errors(path):
            with suppress(FileNotFoundError):
                shutil.copymode(target, scratch)
            scratch.replace(target)


def _remove_abandoned_folders(parent: Path) -> None:
    """Remove the private folders of writers that were killed, and no other."""
    for unfinished in parent.glob(f"{_PREFIX}*/{_UNFINISHED}"):
        with _try_lock(unfinished.parent) as is_abandoned:
            pass  # Windows cannot remove a lock that is held.
        if is_abandoned:
            shutil.rmtree(unfinished.parent, ignore_errors=True)


@contextmanager
def _try_lock(folder: Path) -> Iterator[bool]:
    """Yield whether the folder's lock was free. It ends with this process, however that ends."""
    from filelock import FileLock

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "lock", timeout=0))
            is_locked = True
        except (OSError, NotImplementedError):  # It is held, or the file system has no locks.
            is_locked = False
        yield is_locked


@contextmanager
def name_path_in_errors(path: str | Path, only: Path | None = None) -> Iterator[None]:
    """Make an OSError in the block name `path`.

    If `only` is given, an error that names some other file than that passes unchanged.
    """
    try:
        yield
    except OSError as error:
        names_other_file = only is not None and error.filename not in (None, str(only))
        if error.errno is None or names_other_file:
            raise
        hint = ""
        # Windows denies access to a file that another program has open.
        if error.errno == errno.EACCES and Path(path).is_file():
            hint = " (if a program such as Excel has the file open, close it)"
        raise OSError(error.errno, f"{error.strerror}{hint}", str(path)) from None


def write_file(path: str | Path, content: str | bytes) -> None:
    """Write a file atomically. Text is written as UTF-8, with its line ends as they are."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
