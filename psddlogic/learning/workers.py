"""How the learner's work is spread over workers, bounded in time, and shown."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from threading import Lock
from time import time
from typing import Any, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from psddlogic.progress import progress_bar
from psddlogic.threads import single_threaded

Result = TypeVar("Result")


class OutOfTime(Exception):
    """The time limit has passed, so the work in hand is given up."""


@dataclass(frozen=True)
class Deadline:
    """A moment on the wall clock, which workers in other processes share."""

    moment: float = math.inf

    @property
    def remaining(self) -> float:
        """The seconds left."""
        return self.moment - time()

    def check(self) -> None:
        """Raise `OutOfTime` once the moment has passed."""
        if self.remaining <= 0:
            raise OutOfTime


@dataclass(frozen=True)
class Workers:
    """Runs independent tasks through joblib, and moves the progress bar as they finish."""

    n_jobs: int | None
    deadline: Deadline
    bar: Any = None

    def run(self, description: str, tasks: Sequence[Callable[[], Result]]) -> list[Result | None]:
        """Each task's result, or None where time ran out."""
        if self.bar is not None:
            self.bar.total += len(tasks)
            self.bar.set_description(description)
        if len(tasks) < 2:
            finished = map(self.run_here, tasks)
        else:  # Kernels release the interpreter's lock, so threads serve unless a backend was configured.
            parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator", batch_size=1)
            finished = parallel(delayed(_attempt_on_one_thread)(task, self.deadline) for task in tasks)
        results = []
        for result in finished:
            results.append(result)
            if self.bar is not None:
                self.bar.update()
        return results

    def with_half_the_time(self) -> Workers:
        """The same workers with half of the time that is left."""
        return replace(self, deadline=Deadline(time() + self.deadline.remaining / 2))

    def run_here(self, task: Callable[[], Result]) -> Result | None:
        """One task's result, or None if time ran out."""
        return _attempt(task, self.deadline)


@contextmanager
def workers(n_jobs: int | None, time_limit: float | None) -> Iterator[Workers]:
    """The workers for one call of `learn`, with a progress bar on a terminal or in a notebook."""
    deadline = Deadline() if time_limit is None else Deadline(time() + time_limit)
    with _ONE_BLAS_THREAD, progress_bar("Learning") as bar:
        yield Workers(n_jobs, deadline, bar)


class _OneBlasThread:
    """Holds BLAS to one thread, since its rounding depends on their number, until the last user leaves."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_ONE_BLAS_THREAD = _OneBlasThread()


def _attempt(task: Callable[[], Result], deadline: Deadline) -> Result | None:
    try:
        deadline.check()
        return task()
    except OutOfTime:
        return None


def _attempt_on_one_thread(task: Callable[[], Result], deadline: Deadline) -> Result | None:
    with _ONE_BLAS_THREAD, single_threaded():
        return _attempt(task, deadline)
