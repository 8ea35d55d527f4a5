"""How many threads the linear algebra may use."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

Spread = Callable[[Any, Any], Iterable[Any]]  # `map`, or a parallel form of it


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Fix the BLAS thread count. It moves results by about 1e-12, which is enough to flip a tie."""
    with thread_pools().limit(limits=count, user_api="blas"):
        yield


def thread_pools() -> ThreadpoolController:
    return _pools_among(len(sys.modules))


@lru_cache(maxsize=1)
def _pools_among(modules: int) -> ThreadpoolController:
    """Finding the pools takes longer than a small run, and only an import can add one."""
    return ThreadpoolController()
