"""Named formulas over a schema: everything about some rules that needs no compiling."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

from psddlogic.columns.column import Column
from psddlogic.errors import RuleError
from psddlogic.logic.events import Event, is_assignment, refuse_misspelling
from psddlogic.logic.formula import Formula
from psddlogic.logic.rules import MAX_NAME, RuleReader, name_rules, refuse_blank, schema_of
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules by name, and the columns that they speak of.

    Attributes:
        formulas: Each rule's formula over columns.
        schema: The columns, which may be more or finer than the formulas need.
        ordered: Whether someone stated the order of the columns, so that it can name those of an array.
        compared: The columns in SymPy's own comparisons, which no later rule may put in blank().
    """

    formulas: Mapping[str, Formula]
    schema: Schema
    ordered: bool = True
    compared: frozenset[str] = frozenset()
    _lowered: dict[str, Formula] = field(default_factory=dict, init=False, repr=False)  # Filled on first need.

    def __post_init__(self) -> None:
        refuse_blank(self.compared, self.schema)
        object.__setattr__(self, "formulas", MappingProxyType(dict(self.formulas)))

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleSet, (dict(self.formulas), self.schema, self.ordered, self.compared)

    @property
    def order(self) -> tuple[str, ...] | None:
        """The names of the columns, if their order was stated."""
        return self.schema.names if self.ordered else None

    @cached_property
    def lowered(self) -> Mapping[str, Formula]:
        """Each rule's formula over bits."""
        if not self._lowered:
            self._lowered.update({name: self.schema.lower(formula) for name, formula in self.formulas.items()})
        return MappingProxyType(self._lowered)

    @cached_property
    def conjuncts(self) -> tuple[Formula, ...]:
        """The formulas over bits that valid rows satisfy: one state in each column, and the rules."""
        return (*self.schema.domain(), *self.lowered.values())

    def with_schema(self, schema: Schema) -> RuleSet:
        """The same rules over more columns or finer states, in a stated order."""
        rules = replace(self, schema=schema, ordered=True)
        if schema == self.schema:
            rules._lowered.update(self._lowered)
        return rules

    def with_rules(
        self, more: Mapping[str, Formula], columns: Iterable[Column] = (), compared: Iterable[str] = ()
    ) -> RuleSet:
        """These rules and more, over any further `columns` too."""
        added = [(name, formula) for name, formula in more.items() if self.formulas.get(name) != formula]
        formulas = name_rules([*self.formulas.items(), *added])
        schema = schema_of(formulas, known=(*self.schema.columns, *columns))
        return RuleSet(formulas, schema, self.order == schema.names, self.compared.union(compared))

    def with_denial(self, event: Any) -> RuleSet:
        """These rules and the negation of an event, which no row satisfies if the rules entail the event."""
        reader = RuleReader()
        if is_assignment(event):
            asked = Event.asked(event, self.schema)
            # The rules cannot entail a category that none of them names, so such an event counts as false.
            formula = Formula.of("or") if asked.names_unseen else asked.formula
        else:
            formula = reader.formula(event)
        for atom in formula.atoms():
            column = self.schema.columns[self.schema.index(atom.column)]
            if atom.op == "blank" and not column.blank:
                raise RuleError(f"No rule has blank({atom.column}), so an empty cell there is not a value.")
            for value in atom.data[1] if atom.op == "in" else ():
                refuse_misspelling(column, value)
        return self.with_rules({"denial": Formula.of("not", formula)}, compared=reader.compared)

    def restricted(self, states: Mapping[int, int]) -> RuleSet:
        """The simplified rules on the other columns, once some are in the given states, both by position."""
        true, false = Formula.of("and"), Formula.of("or")
        entries: list[tuple[str | None, Formula]] = []
        for name, formula in self.formulas.items():
            if (rest := self.schema.substitute(formula, states)) != true:
                # A rule that is called by its text takes its new text, unless that would only say "false".
                unnamed = rest != false and re.sub(r" \(\d+\)$", "", name) == to_text(formula, MAX_NAME)
                entries.append((None if unnamed else name, rest))
        schema = Schema(tuple(column for index, column in enumerate(self.schema.columns) if index not in states))
        return replace(self, formulas=name_rules(entries), schema=schema)
