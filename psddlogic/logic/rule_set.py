"""Named formulas over a schema: everything about some rules that needs no compiling."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

from psddlogic.columns.column import Column
from psddlogic.errors import RuleError, listing
from psddlogic.logic.events import Event, is_assignment, refuse_misspelling
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.relations import rewrite_all
from psddlogic.logic.rules import MAX_NAME, RuleReader, name_rules, refuse_blank, schema_of, warnings_of
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import has_terms, is_binding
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
    def binding(self) -> Mapping[str, Formula]:
        """The rules that say which single rows are valid: all but `warn` and `unique`."""
        return MappingProxyType({name: formula for name, formula in self.formulas.items() if is_binding(formula)})

    @cached_property
    def keys(self) -> Mapping[str, tuple[str, ...]]:
        """The columns of each `unique` rule."""
        return {name: tuple(f.columns()) for name, f in self.formulas.items() if f.gates[-1].op == "unique"}

    @cached_property
    def warnings(self) -> RuleSet | None:
        """The formulas inside `warn` rules as rules of their own, over columns of the kinds that all rules give."""
        formulas, schema = warnings_of(self.formulas)
        return RuleSet(formulas, schema, False, self.compared) if formulas else None

    @cached_property
    def _theory(self) -> dict[str, dict[int, Formula]]:
        """For each rule that has theory atoms, those by position."""
        rules = {name: formula for name, formula in self.binding.items() if has_terms(formula)}
        found = zip(rules.items(), rewrite_all(list(rules.values()), self.schema.by_name), strict=True)
        return {
            name: {position: _in_standard_order(formula, position) for position in own.theory}
            for (name, formula), own in found
            if own.theory
        }

    @cached_property
    def theory_atoms(self) -> tuple[Formula, ...]:
        """The distinct relations and patterns in the binding rules that the columns' states cannot decide."""
        return tuple(dict.fromkeys(atom for atoms in self._theory.values() for atom in atoms.values()))

    @property
    def abstraction(self) -> RuleSet:
        """The rules with a further Boolean column in place of each theory atom."""
        return self._abstraction if self._theory else self

    @cached_property
    def _abstraction(self) -> RuleSet:
        taken, prefix = {*self.schema.names, *(name for f in self.formulas.values() for name in f.columns())}, "\0"
        while any(name.startswith(prefix) for name in taken):
            prefix += "\0"
        names = {atom: f"{prefix}{number}" for number, atom in enumerate(self.theory_atoms)}
        formulas = dict(self.formulas)
        for rule, atoms in self._theory.items():
            builder, moved = FormulaBuilder(), list[int]()
            for position, (op, args, data) in enumerate(formulas[rule].gates):
                if position in atoms:
                    moved.append(builder.add("var", data=names[atoms[position]]))
                else:
                    moved.append(builder.add(op, [moved[arg] for arg in args], data))
            formulas[rule] = builder.build(moved[-1])
        return replace(self, formulas=formulas, schema=Schema((*self.schema.columns, *map(Column, names.values()))))

    def refuse_theory_atoms(self) -> None:
        """Raise an error that names the rules with theory atoms, which no circuit can hold, if there are any."""
        if rules := list(self._theory):
            raise RuleError(
                f"Cannot count, sample, export or learn under the rule{'s' * (len(rules) > 1)} {listing(map(repr, rules), 20)}: "
                f"{to_text(self.theory_atoms[0], 80)} depends on more than the categories and intervals of its columns. "
                "Such rules can be checked, linted and repaired, so leave them out only here. If the columns of a sum "
                "are Boolean, say so with boolean(...)."
            )

    @cached_property
    def lowered(self) -> Mapping[str, Formula]:
        """Each binding rule's formula over bits. Raises if there are theory atoms."""
        if not self._lowered:
            self.refuse_theory_atoms()
            self._lowered.update({name: self.schema.lower(formula) for name, formula in self.binding.items()})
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


def _in_standard_order(formula: Formula, root: int) -> Formula:
    """The subformula at a gate, with its gates in an order that does not depend on the rest of the formula."""
    builder, moved, pending = FormulaBuilder(), dict[int, int](), [root]
    while pending:
        op, args, data = formula.gates[pending[-1]]
        if unmoved := [arg for arg in reversed(args) if arg not in moved]:
            pending += unmoved
        else:
            moved[pending.pop()] = builder.add(op, [moved[arg] for arg in args], data)
    return builder.build(moved[root])
