"""The child processes in which PySDD runs.

PySDD cannot be interrupted, and ends its process when it runs out of memory or stack. So each job goes to a
child that can be killed. Idle children wait for the next job, and exit when their pipes close.
"""

from __future__ import annotations

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from psddlogic.compiler.budget import Clock
from psddlogic.errors import MissingDependencyError, PsddLogicError

# The child ignores the working directory and PYTHONPATH. It imports this copy of the package, but skips its
# __init__.py, so that it loads only what it needs.
_BOOTSTRAP = """
import sys
sys.modules["psddlogic"] = package = type(sys)("psddlogic")
package.__path__ = [sys.argv[1]]
sys.path.append(sys.argv[2])
from psddlogic.compiler.child.server import serve
serve()
"""
_MOST_IDLE = 4  # An idle child saves the next job a start of Python, but holds memory.
_WAKE_EVERY = 0.05  # Seconds between looks for an interrupt: too short for a user to notice.
_RETIRE_AFTER = 2.0  # Seconds. A long job leaves a large heap, which only exiting gives back.


class _Child:
    """One process, which runs one job at a time."""

    def __init__(self) -> None:
        pysdd = find_spec("pysdd")
        if pysdd is None or pysdd.origin is None:
            raise MissingDependencyError("Compiling rules needs PySDD: pip install pysdd")
        package = Path(__file__).absolute().parents[1]
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-c", _BOOTSTRAP, package, Path(pysdd.origin).absolute().parents[1]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,  # A buffer's lock or content would be copied into a fork.
                cwd=package.anchor,
                env={**os.environ, "MALLOC_ARENA_MAX": "1"},  # Each malloc arena counts against the memory limit.
                start_new_session=True,  # Ctrl-C is for the parent, which then kills a busy child.
            )
        except OSError as error:
            raise PsddLogicError(f"Cannot start the process that compiles rules: {error}.") from None
        self.pipes = cast("list[IO[bytes]]", [self.process.stdin, self.process.stdout, self.process.stderr])
        self._pipe_thread = threading.Thread()
        _children.add(self)

    def exchange(self, request: bytes) -> bytes:
        """The reply to a request. Raises EOFError or BrokenPipeError if the child dies."""
        # Only a signal breaks a wait on a pipe, and Jupyter on Windows interrupts without one. So a thread waits.
        outcome: SimpleQueue[bytes | Exception] = SimpleQueue()
        self._pipe_thread = threading.Thread(target=self._send_and_receive, args=(request, outcome), daemon=True)
        self._pipe_thread.start()
        while True:
            with suppress(Empty):
                reply = outcome.get(timeout=_WAKE_EVERY)
                if isinstance(reply, Exception):
                    raise reply
                return reply

    def _send_and_receive(self, request: bytes, outcome: SimpleQueue[bytes | Exception]) -> None:
        try:
            rest = memoryview(request)
            while rest:
                rest = rest[self.pipes[0].write(rest) :]
            outcome.put(self._read(int.from_bytes(self._read(8))))
        except Exception as error:
            outcome.put(error)

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            parts.append(self.pipes[1].read(min(size, 1 << 16)))
            if not parts[-1]:
                raise EOFError
            size -= len(parts[-1])
        return b"".join(parts)

    def exit_error(self, clock: Clock) -> PsddLogicError:
        """The error that explains why the child ended in mid-job."""
        stderr = self.pipes[2].read().decode(errors="replace").strip()
        status = self.process.wait()
        clock.check()
        if "alloc" in stderr or "MemoryError" in stderr or status == -signal.SIGSEGV:
            return clock.budget._exceeded("memory")
        reason = stderr.rpartition("\n")[2] or "the system may have run out of memory"
        return PsddLogicError(f"The process that compiles rules ended with status {status}: {reason}.")

    def stop(self) -> None:
        """End the process and close its pipes."""
        self.process.kill()
        self.process.wait()
        if self._pipe_thread.is_alive():
            self._pipe_thread.join()  # First, since a closed pipe's descriptor may be given to another file.
        for pipe in self.pipes:
            pipe.close()
        _children.discard(self)


_children: set[_Child] = set()
_idle: list[_Child] = []


def run(job: str, nodes: tuple[int | None, ...], clock: Clock, *arguments: object) -> Any:
    """The result of one of the server's `JOBS` on the vtree with these nodes, in what is left of a budget."""
    budget, seconds = clock.budget, clock.check()
    size = None if budget.size is None else int(budget.size)
    request = pickle.dumps((job, nodes, seconds, int(budget.memory), size, arguments))
    child, started, reusable = _take(), time.monotonic(), False
    try:
        limit, result = pickle.loads(child.exchange(request))
        reusable = limit != "memory" and time.monotonic() - started < _RETIRE_AFTER
    except (EOFError, BrokenPipeError):
        raise child.exit_error(clock) from None
    finally:
        if reusable and len(_idle) < _MOST_IDLE:
            _idle.append(child)
        else:
            child.stop()
    if limit:
        raise budget._exceeded(limit)
    return result


def _take() -> _Child:
    """An idle child that is still alive, or else a new one."""
    with suppress(IndexError):  # Popping is atomic, so threads need no lock.
        while True:
            child = _idle.pop()
            if child.process.poll() is None:
                return child
            child.stop()
    return _Child()


@atexit.register
def _stop_all() -> None:
    _idle.clear()
    for child in list(_children):
        child.stop()


def _disown_all() -> None:
    """In a fork, let go of the parent's children."""
    for child in _children:
        child.process.returncode = 0  # So that nothing here signals it or waits for it.
    _stop_all()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
