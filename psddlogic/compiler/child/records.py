"""The plain values that the two processes exchange."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

Gates: TypeAlias = Sequence[tuple[str, tuple[int, ...], Any]]  # A formula's gates, as plain tuples.


class Recipe(NamedTuple):
    """What to conjoin: formulas, clauses of literals, and the rows of a `top_down` trace, one after another.

    Where the trace decides on a bit, it also sets that bit's `equal_literals`.
    """

    formulas: Sequence[Gates]
    clauses: Sequence[Sequence[int]] = ()
    trace: Sequence[int] = ()
    equal_literals: Mapping[int, Sequence[int]] = {}


class SddRecord(NamedTuple):
    """One node of an SDD, as in an .sdd file: false (F), true (T), a literal (L) or a decision (D).

    `position` is that of its vtree node, and `elements` are positions of earlier records.
    """

    kind: str
    position: int = 0
    literal: int = 0
    elements: tuple[tuple[int, int], ...] = ()


def records(root: Any) -> list[SddRecord]:
    """The nodes of an SDD, children first. Reading them makes no node and changes nothing in its manager."""
    listed: list[SddRecord] = []
    numbers: dict[int, int] = {}
    pending: list[tuple[Any, Any]] = [(root, None)]
    while pending:
        node, elements = pending.pop()
        if node.id in numbers:
            continue
        if elements is not None:
            pairs = tuple((numbers[p.id], numbers[s.id]) for p, s in elements)
            listed.append(SddRecord("D", node.vtree().position(), elements=pairs))
        elif node.is_decision():
            elements = node.elements()
            pending += [(node, elements), *((child, None) for element in elements for child in element)]
            continue
        elif node.is_literal():
            listed.append(SddRecord("L", node.vtree().position(), node.literal))
        else:
            listed.append(SddRecord("T" if node.is_true() else "F"))
        numbers[node.id] = len(numbers)
    return listed
