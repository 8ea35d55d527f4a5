import os
import threading
from contextlib import closing

import pytest

from hpo.core.errors import InputError
from hpo.search.workers import Workers


def test_threads_overlap_and_results_keep_their_order():
    second_done, progress = threading.Event(), []

    def task(number):
        if number == 0:
            assert second_done.wait(10)
        second_done.set()
        return number

    with closing(Workers(2, lambda *counts: progress.append(counts))) as workers:
        assert list(workers.map_in_threads(task, range(3))) == [0, 1, 2]
    assert progress == [(1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize(("n_jobs", "most"), [(1, None), (2, 1)])
def test_one_thread_is_the_callers(n_jobs, most):
    threads = Workers(n_jobs).map_in_threads(lambda _: threading.get_ident(), range(4), most)
    assert set(threads) == {threading.get_ident()}


def test_an_error_in_a_thread_reaches_the_caller_and_the_workers_stay_usable():
    workers = Workers(2)
    with pytest.raises(ZeroDivisionError), closing(workers):
        list(workers.map_in_threads(lambda number: 1 / number, [1, 0, 2]))
    with closing(workers):
        assert list(workers.map_in_threads(abs, [-1, -2])) == [1, 2]


@pytest.mark.parametrize(("n_jobs", "here"), [(None, True), (1, True), (2, False)])
def test_processes_start_only_on_request(n_jobs, here):
    results = Workers(n_jobs).map_in_processes(lambda number: (number, os.getpid()), range(4))
    assert [(n, pid == os.getpid()) for n, pid in results] == [(n, here) for n in range(4)]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_worker_count_is_refused(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        Workers(n_jobs)


def test_ctrl_c_drops_the_tasks_that_have_not_started():
    started, stopped = [], threading.Event()

    def task(number):
        started.append(threading.current_thread())
        assert number == 0 or stopped.wait(10)

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), closing(Workers(2, interrupt)) as workers:
        list(workers.map_in_threads(task, range(100)))
    stopped.set()
    for thread in started:
        thread.join(10)
    assert len(started) <= 3
