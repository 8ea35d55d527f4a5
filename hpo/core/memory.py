"""How much memory the machine has, and sizes as people write them."""

import re
from functools import cache
from pathlib import Path, PurePosixPath

from hpo.core.errors import InputError

_SIZE = re.compile(r"(?P<number>\d+\.?\d*(?:E\+?\d+)?) *(?:(?P<prefix>[KMGT])(?P<binary>I?))?B?")
_POWERS = {None: 0, "K": 1, "M": 2, "G": 3, "T": 4}
_ROOT = Path("/")


def read_machine_memory() -> int:
    """Return the machine's bytes of memory, or the limit of a container or job if that is lower."""
    import psutil

    contents = [path.read_text().strip() for path in _find_limit_files(_ROOT)]
    limits = [int(text) for text in contents if text.isdigit()]  # No limit is written "max".
    return min([psutil.virtual_memory().total, *limits])


@cache
def _find_limit_files(root: Path) -> list[Path]:
    """Return the files with the memory limits of this process's cgroup and of each one above it."""
    listing = root / "proc/self/cgroup"
    if not listing.is_file():
        return []
    mount = root / "sys/fs/cgroup"
    files = []
    for line in listing.read_text().splitlines():
        _, controllers, group_path = line.split(":", 2)
        innermost = PurePosixPath(group_path.lstrip("/"))
        for group in (innermost, *innermost.parents):
            if not controllers:  # Version 2 of cgroups names no controllers.
                files.append(mount / group / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(mount / "memory" / group / "memory.limit_in_bytes")
    return [path for path in files if path.is_file()]


def parse_size(size: str | float) -> int:
    """Return a size in bytes, from a number of them or from text such as "4GB" or "512 MiB"."""
    match = _SIZE.fullmatch(str(size).strip().upper())
    if not match or not float(match["number"]):
        raise InputError(f"The memory size {size!r} is not understood. Write it like 4GB or 500MB.")
    base = 1024 if match["binary"] else 1000
    return int(float(match["number"]) * base ** _POWERS[match["prefix"]])


def format_size(size: float) -> str:
    """Return a number of bytes as text in GB or MB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
