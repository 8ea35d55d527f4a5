"""How much memory the machine has, and sizes as people write them."""

import math
import re
from functools import cache
from pathlib import Path, PurePosixPath

from hpo.core.errors import InputError

_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_ROOT = Path("/")


def machine_memory() -> int:
    """The total in bytes, or the limit of a container or a job where that is lower."""
    import psutil

    limits = [path.read_text().strip() for path in _limit_files(_ROOT)]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


@cache
def _limit_files(root: Path) -> list[Path]:
    """Those of this process's cgroup and of each one above it, in both versions of cgroups."""
    listing, mount, files = root / "proc/self/cgroup", root / "sys/fs/cgroup", []
    for line in listing.read_text().splitlines() if listing.is_file() else ():
        _, controllers, place = line.split(":", 2)
        own = PurePosixPath(place.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:
                files.append(mount / group / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(mount / "memory" / group / "memory.limit_in_bytes")
    return [path for path in files if path.is_file()]


def parse_size(size: str | float) -> int:
    """Bytes, from a number of them or from text such as "4GB" or "512 MiB"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:E\+?\d+)?) *(?:([KMGT])(I?))?B?", str(size).strip().upper())
    if not match or not float(match[1]):
        raise InputError(f"The memory size {size!r} is not understood. Write it like 4GB or 500MB.")
    unit = _UNITS[match[2] or ""]
    return int(float(match[1]) * (1024 ** round(math.log10(unit) / 3) if match[3] else unit))


def format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
