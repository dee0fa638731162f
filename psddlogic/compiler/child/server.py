"""The child process: it reads jobs, runs each within its budget, and writes plain results."""

from __future__ import annotations

import faulthandler
import gc
import math
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

from psddlogic.compiler.child.conjunction import conjoin
from psddlogic.compiler.child.manager import Manager, SizeExceeded
from psddlogic.compiler.child.normalisation import circuit_arrays
from psddlogic.compiler.child.proof import elements_of, find_fault, node_sdds, normalise, overlapping_primes, quantify
from psddlogic.compiler.child.records import Recipe, records
from psddlogic.vtrees.tree import Tree


def _on_conjunction(job: Callable[..., object], manager: Manager, recipe: Recipe, work: float, *arguments: Any) -> Any:
    """The result of a job on a recipe's SDD, and the work that the SDD took. None if it passes limited `work`."""
    manager.most_work = work
    try:
        node = conjoin(manager, recipe)
        manager.most_work = math.inf
        return job(manager, node, *arguments), manager.work()
    except SizeExceeded:
        if work == math.inf:
            raise
        return None


JOBS: dict[str, Callable[..., object]] = {
    "compile": partial(_on_conjunction, circuit_arrays),
    "satisfiable": partial(_on_conjunction, lambda _, node: not node.is_false()),
    "verify": partial(_on_conjunction, find_fault),
    "deterministic": lambda manager, circuit: find_fault(manager, None, circuit),
    "overlapping primes": overlapping_primes,
    "normalise": normalise,
    "quantify": quantify,
    "records": lambda manager, arrays: records(node_sdds(manager, elements_of(arrays))[-1]),
}
_OUT_OF_MEMORY = pickle.dumps(("memory", None))
MEGABYTE = 1 << 20
STACK_PER_LEVEL = 100_000  # Bytes. PySDD's apply operation takes about half of this at each level of the vtree.
STACK_PER_NODE = 500  # Bytes. PySDD recurses over the right-linear vtree that every manager starts with.
RESERVED = 170 * MEGABYTE  # Address space that an empty manager takes, and hardly touches.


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
        _on_large_stack(_stack_for(tree), memory, partial(_answer, replies, job, tree, size, arguments))


def _answer(replies: IO[bytes], job: str, tree: Tree[int], size: int | None, arguments: tuple[Any, ...]) -> None:
    """Write the name of the limit that was passed, if any, and the result. The manager is freed only afterwards."""
    try:
        manager = Manager(tree, size)
        reply = pickle.dumps((None, JOBS[job](manager, *arguments)))
    except SizeExceeded:
        reply = pickle.dumps(("size", None))
    except MemoryError:
        reply = _OUT_OF_MEMORY
    except Exception:
        traceback.print_exc()
        os._exit(1)
    faulthandler.cancel_dump_traceback_later()
    replies.write(len(reply).to_bytes(8))
    replies.write(reply)
    replies.flush()


def _stack_for(tree: Tree[int]) -> int:
    """The bytes of stack that PySDD may need on a tree."""
    heights: list[int] = []
    for left, right in zip(tree.left, tree.right, strict=True):
        heights.append(0 if left < 0 else 1 + max(heights[left], heights[right]))
    return max(heights, default=0) * STACK_PER_LEVEL + len(heights) * STACK_PER_NODE


def _on_large_stack(stack: int, memory: int, function: Callable[[], None]) -> None:
    """Call a function in a thread with a stack of its own, within a limit on memory."""
    stack = (8 + min(stack, memory) // MEGABYTE) * MEGABYTE
    if sys.platform == "win32":
        stack = min(stack, 255 * MEGABYTE)  # Python refuses 256 MB or more there.
    _limit_address_space(memory + stack + RESERVED)
    threading.stack_size(stack)
    thread = threading.Thread(target=function)
    thread.start()
    threading.stack_size(0)
    thread.join()
    _limit_address_space(sys.maxsize)


def _limit_address_space(more: int) -> None:
    """Allow so many bytes besides those mapped now, among which may be the stack of the last job."""
    if sys.platform == "linux":
        import resource

        size = min(more + int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize(), sys.maxsize)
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
