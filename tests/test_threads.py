"""The threads that kernels run on."""

import threading

import pytest

from psddlogic.errors import ArgumentError
from psddlogic.threads import get_threads, map_chunks, set_threads, single_threaded


@pytest.fixture(autouse=True)
def default_threads():
    yield
    set_threads(None)


def test_the_number_of_threads(monkeypatch):
    for variable, n in ("OMP_NUM_THREADS", 3), ("NUMBA_NUM_THREADS", 5), ("PSDDLOGIC_THREADS", 7):
        monkeypatch.setenv("PSDDLOGIC_THREADS", "0")
        monkeypatch.setenv("NUMBA_NUM_THREADS", "many" if n == 3 else "5")
        monkeypatch.setenv(variable, str(n))
        assert get_threads() == n
    set_threads(9)
    with single_threaded():
        assert get_threads() == 1
    assert get_threads() == 9
    with pytest.raises(ArgumentError, match="threads"):
        set_threads(0)


def test_chunks_come_back_in_order_and_small_jobs_start_no_thread():
    set_threads(4)
    assert list(map_chunks(lambda *chunk: chunk, 95, 5)) == [(i, i + 5) for i in range(0, 95, 5)]
    assert set(map_chunks(lambda *_: threading.get_ident(), 7, 5)) == {threading.get_ident()}
    assert threading.get_ident() not in set(map_chunks(lambda *_: threading.get_ident(), 70, 5))


def test_an_interrupt_stops_the_work_and_leaves_no_thread():
    set_threads(2)
    begun = []

    def task(first, last):
        begun.append(first)
        if first == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(map_chunks(task, 1000, 1))
    assert len(begun) < 10
    assert not any(thread.name.startswith("psddlogic") for thread in threading.enumerate())
