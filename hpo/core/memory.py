"""How much memory the machine has, and sizes as people write them."""

import math
import re
from pathlib import Path

from hpo.core.errors import InputError

_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def machine_memory() -> int:
    """The total in bytes, or a container's limit where that is lower."""
    import psutil

    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file()]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def parse_size(size: str | float) -> int:
    """Bytes, from a number of them or from text such as "4GB" or "512 MiB"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:E\+?\d+)?) *(?:([KMGT])(I?))?B?", str(size).strip().upper())
    if not match or not float(match[1]):
        raise InputError(f"The memory size {size!r} is not understood. Write it like 4GB or 500MB.")
    unit = _UNITS[match[2] or ""]
    return int(float(match[1]) * (1024 ** round(math.log10(unit) / 3) if match[3] else unit))


def format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
