"""The child process: it reads jobs, runs each within its budget, and writes plain results."""

from __future__ import annotations

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from psddlogic.compiler.child.clauses import Gates
from psddlogic.compiler.child.conjunction import conjoin
from psddlogic.compiler.child.manager import Manager, SizeExceeded
from psddlogic.compiler.child.normalisation import CircuitArrays, circuit_arrays
from psddlogic.compiler.child.proof import elements_of, find_fault, node_sdds, normalise, overlapping_primes
from psddlogic.compiler.child.records import records
from psddlogic.vtrees.tree import Tree


def _attempt(manager: Manager, formulas: list[Gates], work: int) -> tuple[CircuitArrays, int] | None:
    """The circuit and the work that it took, unless that would pass a limit."""
    manager.most_work = work
    try:
        return circuit_arrays(manager, conjoin(manager, formulas)), manager.work()
    except SizeExceeded:
        return None


JOBS: dict[str, Callable[..., object]] = {
    "compile": lambda manager, formulas: circuit_arrays(manager, conjoin(manager, formulas)),
    "satisfiable": lambda manager, formulas: not conjoin(manager, formulas).is_false(),
    "attempt": _attempt,
    "verify": find_fault,
    "overlapping primes": overlapping_primes,
    "normalise": normalise,
    "records": lambda manager, arrays: records(node_sdds(manager, elements_of(arrays))[-1]),
}
MEGABYTE = 1 << 20
STACK_PER_LEVEL = 100_000  # Bytes. PySDD's apply operation takes about half of this at each level of the vtree.
STACK_PER_NODE = 500  # Bytes. PySDD recurses over the right-linear vtree that every manager starts with.
RESERVED = 200 * MEGABYTE  # Address space that Python and an empty manager take, and hardly touch.


def serve() -> None:
    """Answer requests until the parent closes the pipe."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The C library prints its errors to standard output.
    _tie_to_parent()
    gc.set_threshold(100_000)  # Jobs make many tuples and no cycles, so frequent collections find nothing.
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        job, nodes, seconds, memory, size, arguments = pickle.load(requests)
        # This watchdog is a C thread, so it fires even while PySDD holds the interpreter.
        faulthandler.dump_traceback_later(seconds, exit=True)
        tree = Tree[int](nodes)
        reply = _on_large_stack(_stack_for(tree), memory, partial(_answer, job, tree, size, arguments))
        faulthandler.cancel_dump_traceback_later()
        replies.write(len(reply).to_bytes(8))
        replies.write(reply)
        replies.flush()


def _answer(job: str, tree: Tree[int], size: int | None, arguments: tuple[Any, ...]) -> bytes:
    """The name of the limit that was passed, if any, and the result."""
    try:
        return pickle.dumps((None, JOBS[job](Manager(tree, size), *arguments)))
    except SizeExceeded:
        return pickle.dumps(("size", None))


def _stack_for(tree: Tree[int]) -> int:
    """The bytes of stack that PySDD may need on a tree."""
    heights: list[int] = []
    for left, right in zip(tree.left, tree.right, strict=True):
        heights.append(0 if left < 0 else 1 + max(heights[left], heights[right]))
    return max(heights, default=0) * STACK_PER_LEVEL + len(heights) * STACK_PER_NODE


def _on_large_stack(stack: int, memory: int, function: Callable[[], bytes]) -> bytes:
    """Call a function in a thread with a stack of its own, within a limit on memory."""
    reply = [pickle.dumps(("memory", None))]

    def call() -> None:
        try:
            reply[0] = function()
        except MemoryError:
            pass
        except Exception:
            traceback.print_exc()
            os._exit(1)

    stack = (8 + min(stack, memory) // MEGABYTE) * MEGABYTE
    if sys.platform == "win32":
        stack = min(stack, 255 * MEGABYTE)  # Python refuses 256 MB or more there.
    _limit_address_space(memory + stack + RESERVED)
    threading.stack_size(stack)
    thread = threading.Thread(target=call)
    thread.start()
    threading.stack_size(0)
    thread.join()
    _limit_address_space(sys.maxsize)
    return reply[0]


def _limit_address_space(size: int) -> None:
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (size if hard < 0 else min(size, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _tie_to_parent() -> None:
    """Have the kernel end this process, even in mid-apply, when the parent's end of standard error closes."""
    if sys.platform == "linux":
        import fcntl

        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(2, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(2, fcntl.F_SETFL, fcntl.fcntl(2, fcntl.F_GETFL) | os.O_ASYNC)
