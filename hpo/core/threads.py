"""How many threads the linear algebra may use.

OpenBLAS has one count for the whole process, so calls that overlap must agree on it and the last to
end restores it. MKL and OpenMP have one for each thread, so each worker must set its own.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

MapFn = Callable[[Any, Any], Iterable[Any]]  # `map`, or a parallel form of it

_lock = threading.Lock()
_asked: dict[int, int] = {}  # by thread, its innermost count
_before: dict[str, tuple[Any, int]] = {}  # by file, each shared pool and its count before ours


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Fix the BLAS thread count. It moves results by about 1e-12, which is enough to flip a tie."""
    outer = _asked.get(threading.get_ident())
    try:
        _ask(count)
        with _in_this_thread(count):
            yield
    finally:
        _ask(outer)


def under_this_limit(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`function` for another thread, to run under the limit that this one has."""
    if (count := _asked.get(threading.get_ident())) is None:
        return function

    def limited(task: Any) -> Any:
        with _in_this_thread(count):
            return function(task)

    return limited


def in_blas_threads(function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
    """`map` in as many threads as BLAS may use here. Small matrices do best on one each."""
    pools = thread_pools().select(user_api="blas").lib_controllers
    threads = min((pool.num_threads for pool in pools), default=1)
    with blas_threads(1), ThreadPoolExecutor(threads) as executor:
        yield from executor.map(under_this_limit(function), tasks)


def _ask(count: int | None) -> None:
    pools = _blas_pools(by_thread=False)
    with _lock:
        if count is None:
            _asked.pop(threading.get_ident(), None)
        else:
            _asked[threading.get_ident()] = count
        for pool in pools:
            _before.setdefault(pool.filepath, (pool, pool.num_threads))
        for pool, before in _before.values():
            pool.set_num_threads(min(_asked.values(), default=before))
        if not _asked:
            _before.clear()


@contextmanager
def _in_this_thread(count: int) -> Iterator[None]:
    pools = [(pool, pool.num_threads) for pool in _blas_pools(by_thread=True)]
    try:
        for pool, _ in pools:
            pool.set_num_threads(count)
        yield
    finally:
        for pool, before in pools:
            pool.set_num_threads(before)


def _blas_pools(by_thread: bool) -> list[Any]:
    def has_own_count(pool: Any) -> bool:
        return pool.internal_api == "mkl" or getattr(pool, "threading_layer", None) == "openmp"

    pools = thread_pools().lib_controllers
    return [pool for pool in pools if pool.user_api == "blas" and has_own_count(pool) == by_thread]


def thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # its own BLAS would escape a limit set before it loads

    return _pools_among(len(sys.modules))


@lru_cache(maxsize=1)
def _pools_among(modules: int) -> ThreadpoolController:
    """Finding the pools takes longer than a small run, and only an import can add one."""
    return ThreadpoolController()
