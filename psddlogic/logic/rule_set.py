"""Named formulas over a schema: everything about some rules that needs no compiling."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from psddlogic.columns.column import Column
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.parsing import is_empty
from psddlogic.errors import DataError, RuleError, listing
from psddlogic.logic.boolean_sums import MOST_NODES
from psddlogic.logic.clauses import Conjuncts, NamedClauses
from psddlogic.logic.components import merged_sets
from psddlogic.logic.events import Event, check_event, is_assignment, refuse_misspelling, states_of, values_of
from psddlogic.logic.formula import Formula, FormulaBuilder, Gate
from psddlogic.logic.relations import rewrite_all
from psddlogic.logic.relaxation import implied_bounds, relaxed
from psddlogic.logic.rules import MAX_NAME, RuleReader, name_rules, refuse_blank, schema_of, warnings_of
from psddlogic.logic.schema import Schema
from psddlogic.logic.substitution import Substitution, is_one_value
from psddlogic.logic.terms import Sums, has_terms, is_binding
from psddlogic.logic.text import to_text


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules by name, and the columns that they speak of.

    Attributes:
        formulas: Each rule's formula over columns.
        schema: The columns, which may be more or finer than the formulas need.
        ordered: Whether someone stated the order of the columns, so that it can name those of an array.
        compared: The columns in SymPy's own comparisons, which no later rule may put in blank().
        locked: The columns that a repair on the way to learning leaves alone.
        repair_purpose: What such a repair would do, for the message about invalid rows.
        weights: The weights of false and true that a DIMACS file gave some columns, or None where two disagree.
    """

    formulas: Mapping[str, Formula]
    schema: Schema
    ordered: bool = True
    compared: frozenset[str] = frozenset()
    locked: frozenset[str] = frozenset()
    weights: Mapping[str, tuple[Decimal | Fraction, Decimal | Fraction] | None] = field(default_factory=dict)
    repair_purpose: str = ""
    _lowered: dict[str, Formula] = field(default_factory=dict, init=False, repr=False)  # Filled on first need.

    def __post_init__(self) -> None:
        refuse_blank(self.compared, self.schema)
        if not isinstance(self.formulas, NamedClauses):
            object.__setattr__(self, "formulas", MappingProxyType(dict(self.formulas)))

    def __reduce__(self) -> tuple[Any, ...]:
        formulas = self.formulas if isinstance(self.formulas, NamedClauses) else dict(self.formulas)
        return RuleSet, (
            formulas,
            self.schema,
            self.ordered,
            self.compared,
            self.locked,
            self.weights,
            self.repair_purpose,
        )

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
    def required(self) -> Mapping[str, list[str]]:
        """For each rule that forbids empty cells outright, the columns in which it does."""
        if isinstance(self.formulas, NamedClauses):
            return {}
        columns = {name: formula.required() for name, formula in self.binding.items()}
        return {name: names for name, names in columns.items() if names}

    @property
    def required_columns(self) -> frozenset[str]:
        """The columns in which some rule forbids empty cells outright."""
        return frozenset(name for names in self.required.values() for name in names)

    @property
    def with_required_blanks(self) -> RuleSet:
        """The rules with an empty cell as a value in each required column, so that reasoning can rule it out."""
        required = self.required_columns
        columns = (replace(column, blank=True) if column.name in required else column for column in self.schema.columns)
        return replace(self, schema=Schema(tuple(columns)), compared=self.compared - required) if required else self

    @cached_property
    def warnings(self) -> RuleSet | None:
        """The formulas inside `warn` rules as rules of their own, over columns of the kinds that all rules give."""
        formulas, schema = warnings_of(self.formulas)
        return RuleSet(formulas, schema, False, self.compared) if formulas else None

    @cached_property
    def _theory(self) -> dict[str, dict[int, Formula]]:
        """For each rule that has theory atoms, those by position."""
        if isinstance(self.formulas, NamedClauses):
            return {}
        rules = {name: formula for name, formula in self.binding.items() if has_terms(formula)}
        pairs = zip(rules.items(), rewrite_all(list(rules.values()), self.schema.by_name), strict=True)
        return {
            name: {position: _in_standard_order(formula, position) for position in rewritten.theory}
            for (name, formula), rewritten in pairs
            if rewritten.theory
        }

    @cached_property
    def theory_atoms(self) -> tuple[Formula, ...]:
        """The distinct relations and patterns in the binding rules that the columns' states cannot decide."""
        return tuple(dict.fromkeys(atom for atoms in self._theory.values() for atom in atoms.values()))

    @cached_property
    def equalities(self) -> frozenset[Formula]:
        """The theory atoms which say, of every row, that two terms are equal."""
        tops = (atoms.get(part) for name, atoms in self._theory.items() for part in self.formulas[name].conjuncts())
        return frozenset(atom for atom in tops if atom is not None and atom.gates[-1].data == "==")

    @property
    def with_shared_categories(self) -> RuleSet:
        """The rules, in which columns of text that are compared with each other all have the same named values."""
        return (self._theory and self._shared) or self

    @cached_property
    def _shared(self) -> RuleSet | None:
        columns = dict(self.schema.by_name)
        relations = ((atom, gate) for atom in self.theory_atoms for gate in atom.gates if gate.op == "relation")
        pairs = [[n for n in atom.bare_columns(gate) if columns[n].kind == "categorical"] for atom, gate in relations]
        for names in map(sorted, merged_sets(pairs)):
            named = [category for name in names for category in columns[name].categories]
            for name in names:
                keys = set(map(TextKind.of(columns[name]).key, columns[name].categories))
                new = dict.fromkeys(text for text in named if TextKind.of(columns[name]).key(text) not in keys)
                columns[name] = replace(columns[name], categories=(*columns[name].categories, *new))
        return None if columns == self.schema.by_name else replace(self, schema=Schema(tuple(columns.values())))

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
            variables = {position: Gate("var", data=names[atom]) for position, atom in atoms.items()}
            formulas[rule] = formulas[rule].replaced(variables)
        return replace(self, formulas=formulas, schema=Schema((*self.schema.columns, *map(Column, names.values()))))

    @property
    def relaxation(self) -> RuleSet:
        """As much of each rule as the columns' states can decide. Every valid row satisfies it."""
        return self._relaxation if self._theory else self

    @cached_property
    def _relaxation(self) -> RuleSet:
        columns = self.schema.by_name
        formulas = {name: relaxed(self.formulas[name], atoms, columns) for name, atoms in self._theory.items()}
        bounds = (
            (None, Formula.of("compare", data=(name, "<=" if is_upper else ">=", number)))
            for name, number, is_upper in self._bounds
            if columns[name].cut_at(number, is_upper) in columns[name].cuts
        )
        return replace(self, formulas=name_rules([*{**self.formulas, **formulas}.items(), *bounds]))

    @cached_property
    def _bounds(self) -> list[tuple[str, float, bool]]:
        return implied_bounds(list(self.binding.values()), self.schema.by_name) if self._theory else []

    @property
    def schema_with_bounds(self) -> Schema:
        """The columns, cut at the bounds that the rules imply, so that the relaxation can hold those too."""
        columns = dict(self.schema.by_name)
        for name, number, is_upper in self._bounds:
            column = columns[name]
            columns[name] = replace(column, cuts=tuple(sorted({*column.cuts, column.cut_at(number, is_upper)})))
        return Schema(tuple(columns.values())) if self._bounds else self.schema

    @property
    def as_written(self) -> RuleSet:
        """The binding rules over the columns that they name, each of its present kind but with the fewest states."""
        formulas, columns = self.binding, self.schema.by_name
        atoms = (atom for formula in formulas.values() for atom in formula.atoms() if atom.op == "in")
        named = {(atom.column, columns[atom.column].as_category(value)) for atom in atoms for value in atom.data[1]}
        used = {name for formula in formulas.values() for name in formula.columns()}
        known = (
            replace(
                c,
                cuts=(),
                density=None,
                categories=tuple(text for text in c.categories if (c.name, text) in named),
                empty_is_false=False,
            )
            for c in self.schema.columns
            if c.name in used
        )
        return RuleSet(formulas, Schema.of(formulas.values(), known=known))

    def refuse_theory_atoms(self) -> None:
        """Raise an error that names the rules with theory atoms, which no circuit can hold, if there are any."""
        if not (rules := list(self._theory)):
            return
        atom, named = self.theory_atoms[0], f"rule{'s' * (len(rules) > 1)} {listing(map(repr, rules), 20)}"
        kinds = {self.schema.by_name[gate.column].kind for gate in atom.gates if gate.op == "column"}
        reason = f"the categories and intervals of the columns do not decide {to_text(atom, 80)}."
        if kinds <= {"boolean"} and atom.gates[-1].op == "relation" and None not in Sums(atom):
            reason = (
                f"the sum in {to_text(atom, 80)} has too many different subtotals: its decision diagram passes "
                f"{MOST_NODES:,} nodes. Coarser weights give fewer."
            )
        elif "numeric" in kinds:
            reason += " If a sum is of Boolean columns, declare them with boolean(...)."
        raise RuleError(
            f"Cannot count, list, export or sample uniformly under the {named}, because {reason} Or leave such rules "
            "out here: solve, options, explain, examples, check, lint, repair and learn take them."
        )

    @cached_property
    def lowered(self) -> Mapping[str, Formula]:
        """Each binding rule's formula over bits. Raises if there are theory atoms."""
        if not self._lowered:
            self.refuse_theory_atoms()
            self._lowered.update({name: self.schema.lower(formula) for name, formula in self.binding.items()})
        return MappingProxyType(self._lowered)

    @cached_property
    def conjuncts(self) -> Conjuncts:
        """The formulas over bits that valid rows satisfy: one state in each column, and the rules."""
        if isinstance(self.formulas, NamedClauses) and (literals := self.schema.true_literals(self.formulas.names)):
            return Conjuncts(tuple(self.schema.domain()), self.formulas.clauses.substituted(np.array(literals)))
        return Conjuncts((*self.schema.domain(), *self.lowered.values()))

    def with_schema(self, schema: Schema) -> RuleSet:
        """The same rules over more columns or finer states, in a stated order."""
        rules = replace(self, schema=schema, ordered=True)
        if schema == self.schema:
            rules._lowered.update(self._lowered)
        return rules

    @cached_property
    def known_columns(self) -> tuple[Column, ...]:
        """The columns, less the kinds that were only inferred from terms, which further rules may correct."""
        inferred = {name for formula in self.binding.values() if has_terms(formula) for name in formula.columns()}
        as_inferred = Schema.of(self.binding.values()).by_name if inferred else {}
        return tuple(
            Column(c.name, "categorical", labels=c.labels)
            if c.name in inferred and not c.categories and c == as_inferred[c.name]
            else c
            for c in self.schema.columns
        )

    def with_rules(
        self, more: Mapping[str, Formula], columns: Iterable[Column] = (), compared: Iterable[str] = ()
    ) -> RuleSet:
        """These rules and more, over any further `columns` too."""
        added = [(name, formula) for name, formula in more.items() if self.formulas.get(name) != formula]
        formulas = name_rules([*self.formulas.items(), *added])
        schema = schema_of(formulas, known=(*self.known_columns, *columns))
        is_ordered = self.order == schema.names
        return replace(
            self, formulas=formulas, schema=schema, ordered=is_ordered, compared=self.compared.union(compared)
        )

    def with_denial(self, event: Any) -> RuleSet:
        """The binding rules and the negation of an event, which no row satisfies if the rules entail the event."""
        reader = RuleReader()
        formula = self._having(event) if is_assignment(event) else reader.formula(event)
        check_event(formula, self.with_required_blanks.schema)
        for atom in formula.atoms():
            column = self.schema.column(atom.column)
            for value in atom.data[1] if atom.op == "in" else ():
                refuse_misspelling(column, value)
        # The event may not change a column's kind, as a further rule could.
        denial = {"denial": Formula.of("not", formula)}
        binding = replace(self, formulas=self.binding, compared=self.compared - self.required_columns)
        return binding.with_rules(denial, self.schema.columns, reader.compared)

    def _having(self, assignment: Any) -> Formula:
        """The formula which says that a row has the values in a dict."""
        values = values_of(assignment, self.schema)
        exact = {name: value for name, value in values.items() if name in self._tied and is_one_value(value)}
        asked = Event.asked({name: value for name, value in values.items() if name not in exact}, self.schema)
        if asked.names_unseen:  # The rules cannot entail a category that none of them names.
            return Formula.of("or")
        return Formula.of("and", asked.formula, *map(Substitution(self.schema, exact, exact).equality, exact))

    @cached_property
    def _tied(self) -> frozenset[str]:
        """The columns in theory atoms."""
        return frozenset(name for atom in self.theory_atoms for name in atom.columns())

    def restricted(self, evidence: Mapping[Any, Any]) -> RuleSet:
        """The simplified rules on the other columns, once those in a dict have its values."""
        given = values_of(evidence, self.schema)
        states = {self.schema.names[index]: state for index, state in states_of(given, self.schema).items()}
        values = {name: given[name] for name in states}
        columns = tuple(column for column in self.schema.columns if column.name not in values)
        if isinstance(self.formulas, NamedClauses) and self.schema.is_boolean:
            return replace(self, formulas=self.formulas.restricted(states), schema=Schema(columns))
        substitution, true, false = Substitution(self.schema, values, self._tied), Formula.of("and"), Formula.of("or")
        entries: list[tuple[str | None, Formula]] = []
        for name, formula in self.formulas.items():
            rest = substitution.apply(formula) if is_binding(formula) else self._rest_of_check(name, values)
            if rest != true:
                # A rule that is called by its text takes its new text, unless that would only say "false".
                unnamed = rest != false and re.sub(r" \(\d+\)$", "", name) == to_text(formula, MAX_NAME)
                entries.append((None if unnamed else name, rest))
        formulas = name_rules(entries)
        # What tied a column to a given one may now be a threshold or a category of its own.
        schema = schema_of(formulas, known=columns) if self._tied else Schema(columns)
        return replace(self, formulas=formulas, schema=schema)

    def _rest_of_check(self, name: str, values: Mapping[str, Any]) -> Formula:
        """What is left of a `unique` or `warn` rule. It is true if the values are too vague for the rule."""
        true = Formula.of("and")
        if name in self.keys:
            rest = [Formula.of("column", data=column) for column in self.keys[name] if column not in values]
            repeats = rest and not any(is_empty(values[column]) for column in self.keys[name] if column in values)
            return Formula.of("unique", *rest) if repeats else true
        assert self.warnings is not None
        formula = self.warnings.formulas[name]
        given = {column: values[column] for column in formula.columns() if column in values}
        try:
            inside = Substitution(self.warnings.schema, given, self.warnings._tied).apply(formula)
        except DataError:
            return true
        return true if inside == true else Formula.of("warn", inside)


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
