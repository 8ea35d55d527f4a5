import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from hpo.core import threads
from hpo.core.threads import limit_blas_threads
from hpo.search.workers import Workers


class SharedPool:
    user_api, internal_api, filepath, num_threads = "blas", "openblas", "a", 8

    def set_num_threads(self, count):
        self.num_threads = count


class PoolByThread(threading.local, SharedPool):
    internal_api, filepath = "mkl", "b"


@pytest.fixture(params=[SharedPool, PoolByThread])
def pool(request, monkeypatch):
    pools = SimpleNamespace(lib_controllers=[request.param()])
    monkeypatch.setattr(threads, "find_thread_pools", lambda: pools)
    return pools.lib_controllers[0]


def test_overlapping_limits_hold_to_the_end_and_are_undone(pool):
    first, second = limit_blas_threads(1), limit_blas_threads(1)
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert other.submit(lambda: pool.num_threads).result() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert other.submit(lambda: pool.num_threads).result() == pool.num_threads == 8


def test_workers_run_under_the_innermost_limit(pool):
    with closing(Workers(2)) as workers, limit_blas_threads(1):
        with limit_blas_threads(3):
            assert set(workers.map_in_threads(lambda _: pool.num_threads, range(4))) == {3}
        assert set(workers.map_in_threads(lambda _: pool.num_threads, range(4))) == {1}
