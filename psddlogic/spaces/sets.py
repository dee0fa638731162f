"""Spaces of sets, with a variable for each item: prerequisites, label hierarchies and subsets of one size."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

from psddlogic.arguments import is_collection, whole_number
from psddlogic.arrays import Bits
from psddlogic.columns.column import Column
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, DataError, RuleError
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.spaces.courses.catalogue import Catalogue
from psddlogic.spaces.courses.needs import Needs
from psddlogic.spaces.courses.sources import is_worded
from psddlogic.spaces.requirements import predecessors, read_requirements
from psddlogic.spaces.space import Items, Space, exactly
from psddlogic.vtrees.shapes import right_linear
from psddlogic.vtrees.tree import ColumnTree


class Sets(Space):
    """Sets of items, from `prerequisites`, `hierarchy` or `subsets`.

    `encode` takes any collections of items, valid or not, and `decode` gives frozen sets.
    """

    _items: Items

    @classmethod
    def _over(
        cls, items: Items, rules: Mapping[str, Formula], budget: Budget | None, vtree: ColumnTree | None = None
    ) -> Self:
        schema = Schema.of(rules.values(), known=map(Column, items.names))
        compiled = CompiledRules(RuleSet(rules, schema), as_budget(budget), vtree)
        return cls._of(_compiled=compiled, _items=items, _object_variables=items.names)

    def variable(self, item: Hashable) -> str:
        """The name of the variable which says that an item is in the set.

        Args:
            item: One of the items.

        Returns:
            The name, which can be a key in a dict of values.

        Raises:
            DataError: The item is unknown.

        Example:
            >>> from psddlogic.spaces import subsets
            >>> subsets([10, 20], 1).variable(20)
            '20'
        """
        return self._object_variables[self._items.number(item)]

    def _extended(self, rules: RuleSet) -> Self:
        """A copy with more rules and a new vtree, since the arbitrary order that `subsets` uses may not suit them."""
        return self._with(CompiledRules(rules, self._compiled.budget))

    def _write(self, obj: Any, bits: Bits) -> None:
        if isinstance(obj, Mapping):
            raise DataError("Expected a set of items, not a dict. A list of dicts is a table already.")
        bits[[self._items.number(item) for item in obj]] = 1

    def _read(self, bits: Bits) -> frozenset[Any]:
        return frozenset(self._items.values[number] for number in self._ones(bits))


def subsets(items: Iterable[Hashable], k: int, *, budget: Budget | None = None) -> Sets:
    """The sets of exactly `k` of the items.

    Args:
        items: Distinct hashable objects.
        k: The size of each set.
        budget: The time and memory that one compilation may take.

    Returns:
        A space of `Sets`, with one rule named `size`.

    Raises:
        ArgumentError: An item is repeated or cannot be hashed, or `k` is out of range.

    Example:
        >>> from psddlogic.spaces import subsets
        >>> subsets(["a", "b", "c", "d"], 2).count()
        6
    """
    members, k = Items(items), whole_number("k", k)
    if k > len(members):
        raise ArgumentError(f"There is no subset of {k} among {len(members)} items.")
    vtree = right_linear(members.names) if members.names else None
    return Sets._over(members, {"size": exactly(k, members.names)}, budget, vtree)


def prerequisites(graph: Any, *, skip_unread: bool = False, budget: Budget | None = None) -> Sets:
    """The sets of courses in which each course has what it requires. Each rule is named after its course.

    Args:
        graph: A NetworkX `DiGraph`, where an edge from u to v means that v requires u. Or a dict from each
            course to its requirement: a course, a list of courses that are all needed, `{"or": [...]}` or
            `{"and": [...]}` nested at will, a SymPy formula, a string in the rule language, or None.
            Or a catalogue's table or file, as for `enrolments`, whose grades and order of terms then do not count.
        skip_unread: As for `enrolments`.
        budget: The time and memory that one compilation may take.

    Returns:
        A space of `Sets`.

    Raises:
        ArgumentError: `graph` is not a directed graph, a dict or a catalogue.
        DataError, FileError: A file or table cannot be read.
        RuleError: A requirement is malformed.

    Example:
        >>> from psddlogic.spaces import prerequisites
        >>> prerequisites({"KR": {"or": ["AI", "Logic"]}}).count()
        7
    """
    if isinstance(graph, Mapping) and not any(is_worded(need, graph) for need in graph.values()):
        items, rules = read_requirements(graph)
        if any(isinstance(item, Needs) for item in items.values):
            raise RuleError("A set of courses has no terms or grades. Use enrolments for requirements with Needs.")
        return Sets._over(items, rules, budget)
    if hasattr(graph, "adj"):  # A NetworkX graph.
        return _closed_sets(predecessors(graph), "course", budget)
    catalogue = Catalogue.of(graph, skip_unread=skip_unread)
    return Sets._over(catalogue.courses, catalogue.rules_on_sets(), budget)


def hierarchy(graph: Any, *, budget: Budget | None = None) -> Sets:
    """The sets of labels in which each label has all of its parents. Each rule is named after its label.

    Args:
        graph: A NetworkX `DiGraph` with edges from parent to child, or a dict from each parent to its children.
        budget: The time and memory that one compilation may take.

    Returns:
        A space of `Sets`.

    Raises:
        ArgumentError: `graph` is neither a directed graph nor a dict of lists.

    Example:
        >>> from psddlogic.spaces import hierarchy
        >>> hierarchy({"animal": ["cat", "dog"]}).entails("cat -> animal")
        True
    """
    if not isinstance(graph, Mapping):
        return _closed_sets(predecessors(graph), "label", budget)
    parents: dict[Hashable, list[Hashable]] = {label: [] for label in graph}
    for parent, children in graph.items():
        if not is_collection(children) or (isinstance(children, Mapping) and any(children.values())):
            raise ArgumentError(f"The children of {parent!r} must be a list of labels, not {children!r}.")
        for child in Items(children, "label").values:
            parents.setdefault(child, []).append(parent)
    return _closed_sets(parents, "label", budget)


def _closed_sets(needs: Mapping[Hashable, list[Hashable]], noun: str, budget: Budget | None) -> Sets:
    """The sets in which each item comes with all those that it needs."""
    items, rules = Items(needs, noun), {}
    for name, needed in zip(items.names, needs.values(), strict=True):
        required = [Formula.of("var", data=items.names[items.number(item)]) for item in needed]
        if required:
            conclusion = required[0] if len(required) == 1 else Formula.of("and", *required)
            rules[name] = Formula.of("implies", Formula.of("var", data=name), conclusion)
    return Sets._over(items, rules, budget)
