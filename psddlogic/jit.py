"""How kernels, the inner loops, are compiled by Numba and cached on disk. Only its documented interface is used."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.extending import intrinsic, register_jitable

P = ParamSpec("P")
R = TypeVar("R")

# Division follows NumPy's rules, so it needs no test for zero. `fastmath` is off: log probabilities may be -inf.
_OPTIONS = {"nogil": True, "error_model": "numpy"}
# What Numba raises for a full disk or a damaged cache file. It does so before the kernel starts to run.
_CACHE_ERRORS = OSError, EOFError, UnpicklingError

_definitions: dict[int, Callable[..., Any]] = {}  # The Python function of each subroutine or instruction, by `id`.
_file_hashes: dict[str, str] = {}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A function for Python to call, which is compiled, or loaded from the cache, at its first call."""
    _hash_file_of(function)
    compiled: Callable[P, R] | None = None

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal compiled
        if compiled is None:
            # Numba watches only the kernel's own file. It names cache files after the function, so with the
            # fingerprint in that name it also recompiles after a change to what the kernel uses from other files.
            function.__qualname__ = f"{function.__name__}_{_fingerprint(function)}"
            compiled = _jit(function, cache=True)
        try:
            return compiled(*args, **kwargs)
        except _CACHE_ERRORS:
            with suppress(OSError):
                _jit(function, cache=True).recompile()  # Empties this kernel's cache, for the next process to fill.
            compiled = cast("Callable[P, R]", _jit(function, cache=False))
            return compiled(*args, **kwargs)

    return call


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """A function for kernels and other subroutines to call. It is compiled and cached as part of each kernel."""
    _hash_file_of(function)
    _definitions[id(function)] = function
    return cast("Callable[P, R]", register_jitable(**_OPTIONS)(function))


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """A Numba intrinsic. `define` maps argument types to a signature and a function that emits LLVM code."""
    _hash_file_of(define)
    defined: Callable[..., Any] = intrinsic(define)
    _definitions[id(defined)] = define
    return defined


def _jit(function: Callable[..., Any], *, cache: bool) -> Any:
    with suppress(RuntimeError):  # No cache folder is writable, so each process compiles for itself.
        return numba.njit(function, cache=cache, **_OPTIONS)
    return numba.njit(function, **_OPTIONS)


def _fingerprint(function: Callable[..., Any]) -> str:
    """A hash of the options, and of the source files and global constants of a kernel and all that it calls."""
    found, waiting, facts = {function}, [function], {repr(_OPTIONS)}
    while waiting:
        caller = waiting.pop()
        facts.add(_hash_file_of(caller))
        for name in caller.__code__.co_names:
            value = caller.__globals__.get(name)
            if isinstance(value, int | float | str | tuple):
                facts.add(f"{caller.__name__}: {name}={value!r}")
            elif (callee := _definitions.get(id(value))) and callee not in found:
                found.add(callee)
                waiting.append(callee)
    return hashlib.sha256(repr(sorted(facts)).encode()).hexdigest()[:12]  # Short, because Windows limits paths.


def _hash_file_of(function: Callable[..., Any]) -> str:
    """A hash of a function's source file. The decorators ask at import, so that it describes the code that runs."""
    path = function.__code__.co_filename
    if path not in _file_hashes:
        _file_hashes[path] = ""
        with suppress(OSError):  # Without the file, as in a frozen program, there is nothing to edit.
            _file_hashes[path] = hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return _file_hashes[path]
