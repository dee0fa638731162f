"""Ctrl-C inside libraries that would lose it, or turn it into an error of their own."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.05


@contextmanager
def deferred_interrupt() -> Iterator[list[Any]]:
    """Hold Ctrl-C back, in a list, until the block ends, which must be soon. It also serves as a decorator."""
    handler, held = signal.getsignal(signal.SIGINT), list[Any]()
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield held
        return
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield held
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


def interruptible(call: Callable[[], T], stop: Callable[[], object]) -> T:
    """The result of a long call into a library. It runs on another thread, so that Ctrl-C can `stop` it."""
    from concurrent.futures import ThreadPoolExecutor, wait

    with deferred_interrupt() as held, ThreadPoolExecutor(1) as pool:
        running = pool.submit(call)
        while not wait([running], _POLL_SECONDS).done:
            if held:
                stop()
        return running.result()
