"""The space of rankings, with a variable for each item in each place."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from psddlogic.arrays import UNKNOWN, Bits
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, DataError, TooLargeError
from psddlogic.logic.formula import FormulaBuilder
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.spaces.space import Items, Space, exactly
from psddlogic.vtrees.shapes import right_linear

MOST_ITEMS = 300  # That is 90,000 variables, which can be checked. Far fewer items can be compiled.


class Rankings(Space):
    """Orders of items, best first, from `rankings`.

    The variable `item@place` says that an item is in a place, counted from 1. `encode` takes sequences of the items,
    with None in each unknown place, or dicts from items to their places. `decode` gives tuples, likewise with None.
    """

    _items: Items

    def variable(self, item: Hashable, place: int) -> str:
        """The name of the variable which says that an item is in a place.

        Args:
            item: One of the items.
            place: Its place, from 1.

        Returns:
            The name, which can be a key in a dict of values.

        Raises:
            DataError: The item or the place is unknown.

        Example:
            >>> from psddlogic.spaces import rankings
            >>> rankings(["tea", "coffee", "juice"]).variable("tea", 1)
            'tea@1'
        """
        return self._object_variables[self._place(place) * len(self._items) + self._items.number(item)]

    def before(self, first: Hashable, second: Hashable) -> Any:
        """The event that one item is ranked above another.

        Args:
            first: The higher item.
            second: The lower item.

        Returns:
            A SymPy formula, for use as an event or a rule.

        Raises:
            DataError: An item is unknown.

        Example:
            >>> from psddlogic.spaces import rankings
            >>> drinks = rankings(["tea", "coffee", "juice"])
            >>> (drinks & drinks.before("tea", "coffee")).count()
            3
        """
        from psddlogic.logic.symbolic import to_sympy

        builder, places = FormulaBuilder(), range(1, len(self._items) + 1)
        above, below = ([builder.add("var", data=self.variable(x, p)) for p in places] for x in (first, second))
        cases = [builder.add("and", [above[p - 1], builder.add("or", below[p:])]) for p in places[:-1]]
        return to_sympy(builder.build(builder.add("or", cases)))

    def _place(self, place: Any) -> int:
        if not isinstance(place, Real) or place not in range(1, len(self._items) + 1):
            raise DataError(f"Places are numbered from 1 to {len(self._items)}, not {place!r}.")
        return int(float(place)) - 1

    def _write(self, obj: Any, bits: Bits) -> None:
        n, number = len(self._items), self._items.number
        if isinstance(obj, set | frozenset):
            raise DataError("A set has no order. A ranking is a list of the items, best first.")
        if isinstance(obj, Mapping):
            given = [(number(item), place) for item, place in obj.items()]
            known = [(self._place(place), item) for item, place in given if not _is_missing(place)]
        elif len(order := list(obj)) == n:
            known = [(place, number(item)) for place, item in enumerate(order) if not _is_missing(item)]
        else:
            raise DataError(f"A ranking has {n} places, not {len(order)}. Put None in those that are not known.")
        places, items = {place for place, _ in known}, {item for _, item in known}
        if len(places) < len(known) or len(items) < len(known):
            raise DataError("Two items share a place." if len(places) < len(known) else "An item is in two places.")
        if len(known) < n:
            bits.reshape(n, n)[np.ix_(*([i for i in range(n) if i not in used] for used in (places, items)))] = UNKNOWN
        bits[[place * n + item for place, item in known]] = 1

    def _read(self, bits: Bits) -> tuple[Any, ...]:
        n = len(self._items)
        known = [divmod(bit, n) for bit in (bits == 1).nonzero()[0].tolist()]
        order = dict(known)
        if len(set(order.values())) < len(known) or (len(known) < n and not bits.reshape(n, n).any(axis=1).all()):
            raise DataError("It is not a ranking. check names the rules that it breaks.")
        return tuple(self._items.values[order[place]] if place in order else None for place in range(n))


def rankings(items: Iterable[Hashable], *, budget: Budget | None = None) -> Rankings:
    """All orders of the items. The circuit fills the places in turn, and remembers which items are used.

    Args:
        items: Distinct hashable objects.
        budget: The time and memory that one compilation may take.

    Returns:
        A space of `Rankings`.

    Raises:
        ArgumentError: There are no items, or one is repeated, missing or cannot be hashed.
        TooLargeError: There are more than 300 items.

    Example:
        >>> from psddlogic.spaces import rankings
        >>> rankings(["tea", "coffee", "juice"]).count()
        6
    """
    members = Items(items)
    if not members.values or any(map(_is_missing, members.values)):
        raise ArgumentError("A ranking needs at least one item, and None or NaN cannot be one.")
    n = len(members)
    if n > MOST_ITEMS:
        raise TooLargeError(f"{n:,} items are more than the {MOST_ITEMS} that a ranking may have.")
    names = tuple(f"{name}@{place}" for place in range(1, n + 1) for name in members.names)
    rules = {f"one item in place {place + 1}": exactly(1, names[place * n : place * n + n]) for place in range(n)}
    rules |= {f"one place for {name}": exactly(1, names[item::n]) for item, name in enumerate(members.names)}
    compiled = CompiledRules(RuleSet(rules, Schema.boolean(names)), as_budget(budget), right_linear(names))
    return Rankings._of(_compiled=compiled, _items=members, _object_variables=names)


def _is_missing(value: Any) -> bool:
    """Whether a value is None, NaN or pandas' NA."""
    return value is None or (isinstance(value, Real) and value != value) or type(value).__name__ == "NAType"
