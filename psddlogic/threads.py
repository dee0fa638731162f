"""Threads for the kernels. Work is cut into chunks of a fixed size, so results never depend on their number."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from psddlogic.arguments import whole_number

Result = TypeVar("Result")

# joblib and Dask set the last two in their workers.
_ENVIRONMENT_VARIABLES = ("PSDDLOGIC_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
_FEWEST_CHUNKS = 3  # With fewer chunks, starting threads costs about as much as it saves.
_chosen: int | None = None
_single_threaded: ContextVar[bool] = ContextVar("single_threaded", default=False)


def set_threads(n: int | None) -> None:
    """Limit the threads for passes over many rows. Results are the same for any number.

    Args:
        n: The most threads. None restores the default: the first of the environment variables PSDDLOGIC_THREADS,
            NUMBA_NUM_THREADS and OMP_NUM_THREADS that holds a positive whole number, or else the cores that this
            process may use.

    Raises:
        ArgumentError: `n` is neither None nor a whole number of 1 or more.

    Example:
        >>> from psddlogic import set_threads
        >>> set_threads(1)
        >>> set_threads(None)
    """
    global _chosen
    _chosen = None if n is None else whole_number("The number of threads", n, least=1)


def get_threads() -> int:
    """The most threads that a pass started here would use."""
    if _single_threaded.get():
        return 1
    if _chosen is not None:
        return _chosen
    for variable in _ENVIRONMENT_VARIABLES:
        text = os.environ.get(variable, "").strip()
        if text.isdecimal() and int(text):
            return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep passes in the calling thread, for code that is parallel already. Other threads are unaffected."""
    token = _single_threaded.set(True)
    try:
        yield
    finally:
        _single_threaded.reset(token)


def map_chunks(task: Callable[[int, int], Result], n: int, size: int) -> Iterator[Result]:
    """`task(first, last)` for consecutive ranges of `size` that cover `range(n)`, in order.

    The threads last for one call, so a forked process inherits none. Ctrl-C is answered between chunks.
    """
    chunks = [(first, min(first + size, n)) for first in range(0, n, size)]
    threads = min(get_threads(), len(chunks)) if len(chunks) >= _FEWEST_CHUNKS else 1
    if threads == 1:
        yield from (task(*chunk) for chunk in chunks)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="psddlogic")
    pending: deque[Future[Result]] = deque()
    try:
        for chunk in chunks:
            pending.append(pool.submit(task, *chunk))
            if len(pending) > 2 * threads:  # Results may be large, so few wait at a time.
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_chunks(task: Callable[[int, int], object], n: int, size: int) -> None:
    """`map_chunks` for a task that writes its results in place."""
    deque(map_chunks(task, n, size), maxlen=0)
