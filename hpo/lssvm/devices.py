"""The devices by name. Everything else in this package is written against `Device`."""

from functools import cache

from hpo.core.errors import build_unknown_name_error
from hpo.lssvm.cpu import Array, Device

__all__ = ["Array", "Device", "get_device"]


@cache
def get_device(name: str) -> Device:
    """Return the device called "cpu", "cuda", "cuda:N", or "torch" for PyTorch on the CPU."""
    if name == "cpu":
        return Device()
    if name == "torch" or str(name).partition(":")[0] == "cuda":
        from hpo.lssvm.gpu import TorchDevice  # PyTorch is optional, and slow to load.

        return TorchDevice("cpu" if name == "torch" else name)
    raise build_unknown_name_error("device", name, ["cpu", "cuda", "cuda:N", "torch"])
