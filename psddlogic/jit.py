"""How kernels are compiled."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call. Floats stay strict, because log probabilities include minus infinity."""
    return _compile(function)


def lean_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that neither makes nor returns an array. It counts no references, so it compiles sooner."""
    return _compile(function, _nrt=False)


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """A lean kernel that only other kernels may call. It is cached as part of them."""
    return cast("Callable[P, R]", numba.njit(function, **_OPTIONS, _nrt=False, no_cpython_wrapper=True))


_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _compile(function: Callable[P, R], **options: bool) -> Callable[P, R]:
    compiled = numba.njit(function, **_OPTIONS, **{"_nrt": True, **options})
    with suppress(RuntimeError):  # Where no folder is writable, each process compiles for itself.
        compiled._cache = _Cache(function)
    return cast("Callable[P, R]", compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache watches only a kernel's own file. This one also watches the files of what it calls."""

    def _index_key(self, signature: object, codegen: object) -> object:
        found, waiting = {self._py_func}, [self._py_func]
        while waiting:
            caller = waiting.pop()
            used: list[Any] = [caller.__globals__.get(name) for name in caller.__code__.co_names]
            callees = {inspect.unwrap(value) for value in used if hasattr(value, "__wrapped__")}
            ours = {f for f in callees if inspect.isfunction(f) and f.__module__.startswith("psddlogic.")}
            waiting.extend(ours - found)
            found |= ours
        digests = sorted({_digest(function.__code__.co_filename) for function in found})
        return super()._index_key(signature, codegen), tuple(digests)


@cache
def _digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()
