import threading

import pytest
from threadpoolctl import threadpool_limits

from skfair._utils._parallel import thread_map


@pytest.fixture(autouse=True)
def _two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with threadpool_limits(2):
        yield


def test_results_keep_their_order_over_many_rounds():
    assert list(thread_map(abs, range(0, -500, -1))) == list(range(500))


def test_two_threads_work_and_start_no_others():
    both = threading.Barrier(2, timeout=30)

    def outer(_):
        both.wait()
        return set(thread_map(lambda _: threading.get_ident(), range(50)))

    first, second = thread_map(outer, range(2))
    assert len(first) == len(second) == 1
    assert first != second


def test_an_error_reaches_the_caller_and_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(thread_map(lambda x: 1 / x, range(-20, 20)))
    assert set(threading.enumerate()) <= before
