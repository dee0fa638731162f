"""Checks on the arguments that many public calls share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from numbers import Integral, Real
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from psddlogic.errors import ArgumentError, listing

if TYPE_CHECKING:
    from sympy import Symbol

Seed: TypeAlias = "int | np.random.Generator | None"
Variable: TypeAlias = "str | Symbol"


def generator(seed: Seed) -> np.random.Generator:
    """The random generator that a `seed` argument stands for."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ArgumentError(f"seed must be an integer of 0 or more, or a NumPy generator, not {seed!r}.") from None


def whole_number(name: str, value: object, least: int = 0) -> int:
    """`value`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return int(value)


def real_number(name: str, value: object, least: float = 0.0, most: float = math.inf) -> float:
    """`value`, if it is a finite number from `least` to `most`."""
    if not isinstance(value, Real) or not math.isfinite(value) or not least <= float(value) <= most:
        bounds = f"of {least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise ArgumentError(f"{name} must be a number {bounds}, not {value!r}.")
    return float(value)


def choice(name: str, value: object, *options: str) -> str:
    """`value`, if it is one of the options."""
    if not isinstance(value, str) or value not in options:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def name_of(variable: object) -> str:
    """The name of a variable given as a string or a SymPy symbol."""
    name = getattr(variable, "name", None) if getattr(variable, "is_Symbol", False) else variable
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"A variable must be a name or a SymPy Symbol, not {variable!r}.")
    return str(name)


def names_of(variables: Iterable[Variable]) -> tuple[str, ...]:
    """The distinct names of a list of variables."""
    if isinstance(variables, str) or not isinstance(variables, Iterable):
        raise ArgumentError(f"Expected a list of variables, not {variables!r}.")
    names = tuple(map(name_of, variables))
    if isinstance(variables, set | frozenset):  # A set's own order changes from run to run.
        names = tuple(sorted(names))
    if len(set(names)) < len(names):
        repeated = (repr(name) for name, times in Counter(names).items() if times > 1)
        raise ArgumentError(f"These variables are listed more than once: {listing(repeated)}.")
    return names
