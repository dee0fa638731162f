"""How kernels are compiled."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first call. A kernel neither makes nor returns an array, so it needs no allocator to start.

    Floats stay strict, because log probabilities include minus infinity.
    """
    _digest(function.__code__.co_filename)
    compiled = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # Where no folder is writable, each process compiles for itself.
        compiled._cache = _Cache(function)
    return cast("Callable[P, R]", compiled)


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that only other kernels may call. It is cached as part of them."""
    _digest(function.__code__.co_filename)
    return cast("Callable[P, R]", numba.njit(function, **_OPTIONS, no_cpython_wrapper=True))


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic. `define` maps argument types to a signature and a function that emits the code."""
    _digest(define.__code__.co_filename)
    return cast("Callable[..., Any]", intrinsic(define))


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, made to watch what a kernel uses from other files, and to survive its own damage."""

    def load_overload(self, signature: object, context: Any) -> object:
        # Numba would first set up its compiler, which takes ten times as long as loading.
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, UnpicklingError, AttributeError, ImportError):
            with suppress(OSError):  # The files are damaged, or name types of another release.
                self.flush()
            return None

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):  # A full disk costs the next process a compilation, and nothing more.
            super().save_overload(signature, result)

    def _index_key(self, signature: object, codegen: object) -> object:
        found, waiting, facts = {self._py_func}, [self._py_func], set()
        while waiting:
            caller = waiting.pop()
            facts.add(_digest(caller.__code__.co_filename))
            for name in caller.__code__.co_names:
                value = caller.__globals__.get(name)
                if isinstance(value, int | float):
                    facts.add(f"{name}={value}")
                elif type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
                    waiting.extend({value.__wrapped__} - found)
                    found.add(value.__wrapped__)
        return super()._index_key(signature, codegen), tuple(sorted(facts))


@cache
def _digest(path: str) -> str:
    """A hash of a source file. The decorators ask at import, so that it describes the code that runs."""
    with suppress(OSError):  # Without the file, as in a frozen program, there is nothing to edit.
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return ""
