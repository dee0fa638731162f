"""Checks on the arguments that many public calls share."""

from __future__ import annotations

import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from psddlogic.errors import ArgumentError, listing, option, python_only

if TYPE_CHECKING:
    from sympy import Symbol

Seed: TypeAlias = "int | np.random.Generator | None"
Variable: TypeAlias = "str | int | Symbol"


def generator(seed: Seed) -> np.random.Generator:
    """The random generator that a `seed` argument stands for."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        allowed = "an integer of 0 or more" + python_only(", or a NumPy generator")
        raise ArgumentError(f"{option('seed')} must be {allowed}, not {seed!r}.") from None


def whole_number(name: str, value: object, least: int = 0) -> int:
    """`value`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"{option(name)} must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def real_number(name: str, value: object, least: float = 0.0, most: float = math.inf) -> float:
    """`value`, if it is a finite number from `least` to `most`."""
    if not isinstance(value, Real) or not least <= value <= min(most, sys.float_info.max):  # type: ignore[operator]
        bounds = f"of {least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise ArgumentError(f"{option(name)} must be a number {bounds}, not {value!r}.")
    return float(value)


def worker_count(n_jobs: object) -> int | None:
    """`n_jobs`, if it is one that joblib understands."""
    if n_jobs is None:
        return None
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or not n_jobs:
        raise ArgumentError(
            f"{option('n_jobs')} must be a number of workers, or -1 for one on each core, not {n_jobs!r}."
        )
    return int(n_jobs)


def choice(name: str, value: object, *options: str) -> str:
    """`value`, if it is one of the options."""
    if not isinstance(value, str) or value not in options:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def name_of(variable: object) -> str:
    """The name of a variable given as a string, a SymPy symbol or the integer that labels a column."""
    if isinstance(variable, int | np.integer) and not isinstance(variable, bool):
        return str(variable)
    name = getattr(variable, "name", None) if getattr(variable, "is_Symbol", False) else variable
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"A variable must be a name or a SymPy Symbol, not {variable!r}.")
    return str(name)


def names_of(variables: Iterable[Variable]) -> tuple[str, ...]:
    """The distinct names of a list of variables."""
    if not is_collection(variables):
        raise ArgumentError(f"Expected a list of variables, not {variables!r}.")
    names = tuple(map(name_of, in_stable_order(variables)))
    if len(set(names)) < len(names):
        repeated = (repr(name) for name, times in Counter(names).items() if times > 1)
        raise ArgumentError(f"These variables are listed more than once: {listing(repeated)}.")
    return names


def is_collection(value: object) -> bool:
    """Whether a value is iterable, and not text."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def in_stable_order(items: Iterable[Any]) -> list[Any]:
    """The items as a list. A set is sorted, since its own order changes from run to run."""
    if isinstance(items, set | frozenset):
        return sorted(items, key=lambda item: (natural_key(stable_text(item)), stable_text(item, repr)))
    return list(items)


def stable_text(item: object, spell: Callable[[object], str] = str) -> str:
    """An object's text, in which the members of a frozen set come in the same order in every run."""
    if type(item) is frozenset:
        return "{" + ", ".join(stable_text(member, repr) for member in in_stable_order(item)) + "}"
    if type(item) is tuple:
        return "(" + ", ".join(stable_text(member, repr) for member in item) + "," * (len(item) == 1) + ")"
    return spell(item)


def natural_key(name: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts x2 before x10."""
    parts = re.split(r"([0-9]+)", name)
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[i]), digits[i]) if i % 2 else (0, part) for i, part in enumerate(parts)], name
