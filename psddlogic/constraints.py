"""Named rules over columns, and what can be asked of them without a probability."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from psddlogic.arguments import Seed, Variable, names_of
from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.client import compile_formulas, is_satisfiable
from psddlogic.compiler.foreign import is_sdd_node
from psddlogic.errors import ArgumentError, FileError, RuleError, UnsatisfiableError, VtreeError, plural
from psddlogic.events import Event, assignment_of, is_assignment, refuse_misspelling, states_of
from psddlogic.files import READERS, PathLike, as_path, format_suffix, read_text
from psddlogic.logic.column import Column
from psddlogic.logic.dimacs import is_dimacs, parse_dimacs
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_rules
from psddlogic.logic.rules import MAX_NAME, RuleReader, name_rules, refuse_blank, schema_of
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text
from psddlogic.vtrees.vtree import Vtree

# Methods import what they need, so that checking complete rows loads neither Numba nor SymPy.
if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.checking.findings import Findings
    from psddlogic.checking.report import Report
    from psddlogic.models.model import Model
    from psddlogic.repairing.repair import Repair


class Constraints:
    """Rules that every valid row satisfies. They compile on first need.

    Args:
        rules: A SymPy formula or a string in the rule language, an iterable of them, or `{name: formula}`. Or a
            PySDD node, whose variable `i` is the `i`th of `variables`, by default `xi`.
        variables: The variables in order, which may add free ones. By default the names sort naturally.
        vtree: The vtree to compile on. By default one is chosen from the structure of the rules.
        budget: The time and memory that one compilation may take.
    """

    _originals: dict[Formula, Any]
    _compared: frozenset[str] = frozenset()  # Columns in SymPy's own comparisons, which no later rule may make blank.

    def __init__(
        self,
        rules: Any = (),
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
    ) -> None:
        if is_sdd_node(rules):
            from psddlogic.formats.diagrams import constraints_of_node

            self.__dict__ = constraints_of_node(rules, variables, vtree, budget).__dict__
            return
        reader = RuleReader()
        formulas = reader.named(rules)
        schema = schema_of(formulas, None if variables is None else names_of(variables))
        refuse_blank(reader.compared, schema)
        self._define(formulas, schema, variables is not None, vtree, budget)
        self._originals, self._compared = reader.originals, frozenset(reader.compared)

    def _define(
        self,
        formulas: Mapping[str, Formula],
        schema: Schema,
        ordered: bool,
        vtree: Vtree | None,
        budget: Budget | None,
    ) -> None:
        if vtree is not None:
            schema.splice(_vtree(vtree))
        for cached in _CACHED:
            self.__dict__.pop(cached, None)
        self.formulas = dict(formulas)
        self.schema = schema
        self.order = schema.names if ordered else None
        self.budget = as_budget(budget)
        self._guide = vtree
        self._originals = {}
        self._circuit: Circuit | None = None

    @classmethod
    def from_formulas(
        cls,
        formulas: Mapping[str, Formula],
        schema: Schema | None = None,
        vtree: Vtree | None = None,
        circuit: Circuit | None = None,
        budget: Budget | None = None,
        ordered: bool = True,
    ) -> Self:
        """Constraints from their inner parts. A schema states an order, and a circuit spares compiling."""
        made = cls.__new__(cls)
        if circuit is not None and schema is not None:
            vtree = schema.unsplice(circuit.tree)
        made._define(formulas, schema or Schema.of(formulas.values()), ordered and schema is not None, vtree, budget)
        made._circuit = circuit
        return made

    @staticmethod
    def parse(
        text: str,
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
    ) -> Constraints:
        """The rules in a text in the rule language, one to a line."""
        if not isinstance(text, str):
            raise ArgumentError(f"parse takes text, not {type(text).__name__}. Constraints.read takes a path.")
        return Constraints(text, variables, vtree=vtree, budget=budget)

    @staticmethod
    def read(
        path: PathLike,
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
        encoding: str | None = None,
    ) -> Constraints:
        """The rules in a file in the rule language or in DIMACS, or an .sdd file. `encoding` defaults to UTF-8."""
        kind = format_suffix(as_path(path)).removeprefix(".")
        if kind == "sdd":
            from psddlogic.formats.diagrams import read_constraints

            return read_constraints(path, variables, vtree, budget)
        if kind in READERS:
            raise FileError(f"A .{kind} file such as {path} holds no rules. Open it with {READERS[kind]}.")
        text = read_text(path, encoding)
        if "\0" in text:
            raise FileError(f"{path} is not text. If it was saved as UTF-16, name that with --encoding.")
        if is_dimacs(text) or kind in ("cnf", "dimacs"):
            numbered, formulas = parse_dimacs(text, str(path))
            variables = numbered if variables is None else variables
        else:
            formulas = name_rules(parse_rules(text, str(path)))
        return Constraints(formulas, variables, vtree=vtree, budget=budget)

    def export(self, path: PathLike) -> None:
        """Write the compiled rules as an .sdd file that PySDD reads, and a .vtree file beside it.

        Variable `i` is the `i`th of `variables`, where a column that is not Boolean counts once for each value.
        """
        from psddlogic.formats.diagrams import export_constraints

        export_constraints(self, path)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns, in order."""
        return self.schema.names

    @property
    def rules(self) -> dict[str, Any]:
        """Each rule's SymPy formula, by name."""
        return dict(self._symbolic)

    @cached_property
    def _symbolic(self) -> dict[str, Any]:
        from psddlogic.logic.symbolic import to_sympy

        given = self._originals
        return {name: given[f] if f in given else to_sympy(f) for name, f in self.formulas.items()}

    @cached_property
    def lowered(self) -> dict[str, Formula]:
        """Each rule's formula over bits, by name."""
        return {name: self.schema.lower(formula) for name, formula in self.formulas.items()}

    @cached_property
    def conjuncts(self) -> list[Formula]:
        """The formulas over bits that valid rows satisfy: one state in each column, and the rules."""
        return [*self.schema.domain(), *self.lowered.values()]

    @cached_property
    def vtree(self) -> Vtree:
        """The vtree that the rules compile on."""
        return self._guide or self.schema.unsplice(self.circuit().tree)

    def circuit(self, vtree: Vtree | None = None) -> Circuit:
        """The rules compiled on a vtree, by default their own."""
        if vtree is not None and vtree != self.__dict__.get("vtree", self._guide):
            return compile_formulas(self.conjuncts, self.schema.splice(_vtree(vtree)), self.budget)
        if self._circuit is None and self._guide is None:
            from psddlogic.compiler.choice import choose_circuit

            self._circuit = choose_circuit(self.conjuncts, self.schema, self.budget)
        elif self._circuit is None:
            self._circuit = compile_formulas(self.conjuncts, self.schema.splice(self.vtree), self.budget)
        return self._circuit

    def support(self, vtree: Vtree | None = None) -> Circuit:
        """Like `circuit`, for uses that need a valid row."""
        circuit = self.circuit(vtree)
        if not circuit.n_elements:
            raise UnsatisfiableError("The rules contradict each other: no row is valid. lint names the rules at fault.")
        return circuit

    def is_satisfiable(self) -> bool:
        """Whether any row is valid."""
        return self.circuit().n_elements > 0

    def count(self) -> int:
        """The exact number of valid rows. Each named value, each interval and OTHER count once."""
        from psddlogic.circuits.logical import count

        return count(self.circuit())

    def entails(self, event: Any) -> bool:
        """Whether every valid row has the event: a dict of values, a SymPy formula or a string."""
        reader = RuleReader()
        if is_assignment(event):
            asked = Event.asked(event, self.schema)
            # No rule can force a category that none of them names.
            formula = Formula.of("or") if asked.names_unseen else asked.formula
        else:
            formula = reader.formula(event)
        for atom in formula.atoms():
            column = self.schema.columns[self.schema.index(atom.column)]
            if atom.op == "blank" and not column.blank:
                raise RuleError(f"No rule has blank({atom.column}), so an empty cell there is not a value.")
            for value in atom.data[1] if atom.op == "in" else ():
                refuse_misspelling(column, value)
        refuse_blank(reader.compared, self.schema)
        denied = self.with_rules({"denial": Formula.of("not", formula)})
        return not is_satisfiable(denied.conjuncts, denied.schema.splice(self.vtree), self.budget)

    def models(self) -> Iterator[dict[str, Any]]:
        """Each valid row as a dict, lazily."""
        from psddlogic.circuits.logical import models

        return (assignment_of(bits, self.schema) for bits in models(self.circuit()))

    def restrict(self, evidence: Mapping[Any, Any]) -> Constraints:
        """The constraints on the other variables, once the values in a dict are filled in.

        The rules are simplified, and those that became true are dropped. The other columns keep their states.
        """
        if not is_assignment(evidence):
            raise ArgumentError("restrict takes a dict of values. Add a formula as a rule with &.")
        states = states_of(evidence, self.schema)
        true, false = Formula.of("and"), Formula.of("or")
        entries: list[tuple[str | None, Formula]] = []
        for name, formula in self.formulas.items():
            if (rest := self.schema.substitute(formula, states)) != true:
                # A rule that is called by its text takes its new text, unless that would only say "false".
                unnamed = rest != false and re.sub(r" \(\d+\)$", "", name) == to_text(formula, MAX_NAME)
                entries.append((None if unnamed else name, rest))
        formulas = name_rules(entries)
        schema = Schema(tuple(column for index, column in enumerate(self.schema.columns) if index not in states))
        guide = self._guide and Vtree(self._guide.project({name: name for name in schema.names}).nodes)
        restricted = Constraints.from_formulas(formulas, schema, guide, budget=self.budget, ordered=bool(self.order))
        restricted._compared = self._compared
        return restricted

    def sample(self, n: int, *, given: Any = None, seed: Seed = None) -> pd.DataFrame:
        """`n` rows drawn uniformly from the valid rows that have the event `given`."""
        from psddlogic.models.psdd import PSDD

        return PSDD.uniform(self, self.support()).sample(n, given=given, seed=seed)

    def check(self, data: Any, *, tolerance: float = 0) -> Report:
        """Which rows of a table are valid, invalid or undecided, and which rules they break.

        `tolerance` is the number (an integer) or share (a float) of invalid rows at which the report is still ok.
        """
        from psddlogic.checking.check import check

        return check(self, data, tolerance=tolerance)

    def repair(
        self,
        data: Any,
        *,
        model: Model | None = None,
        costs: Mapping[Any, float] | None = None,
        locked: Iterable[Variable] = (),
        blank: bool = False,
        approximate: bool = False,
    ) -> Repair:
        """The table with the cheapest change made to each invalid row.

        Args:
            data: The table.
            model: Chooses the most probable among equally cheap changes.
            costs: The cost of changing a cell, by column. The default is 1.
            locked: Columns that may not change.
            blank: Empty the offending cells instead of giving them new values.
            approximate: Allow a `Mixture` as the model, whose most probable row is hard to find.
        """
        from psddlogic.repairing.repair import repair

        return repair(self, data, model=model, costs=costs, locked=locked, blank=blank, approximate=approximate)

    def lint(self) -> Findings:
        """Contradictions, near spellings, redundant rules, forced values and dead premises in the rules themselves."""
        from psddlogic.checking.lint import lint

        return lint(self)

    def with_schema(self, schema: Schema) -> Self:
        """The same rules over more columns or finer states, in a stated order."""
        if schema == self.schema:
            same = copy.copy(self)
            same.schema, same.order = schema, schema.names
            return same
        return self._derive(self.formulas, schema, ordered=True)

    def _derive(self, formulas: Mapping[str, Formula], schema: Schema, ordered: bool) -> Self:
        """A copy with other rules, which keeps its class, and its vtree with any new columns on top."""
        guide = self._guide
        if guide is not None:
            new = [name for name in schema.names if name not in guide.leaf_of]
            guide = Vtree([*new, *guide.nodes, *[None] * len(new)] if guide.nodes else Vtree.right_linear(new).nodes)
        derived = copy.copy(self)
        derived._define(formulas, schema, ordered, guide, self.budget)
        return derived

    def with_rules(self, more: Mapping[str, Formula], columns: Iterable[Column] = ()) -> Self:
        """These rules and more, over any further `columns` too."""
        added = [(name, formula) for name, formula in more.items() if self.formulas.get(name) != formula]
        formulas = name_rules([*self.formulas.items(), *added])
        schema = schema_of(formulas, known=(*self.schema.columns, *columns))
        return self._derive(formulas, schema, ordered=self.order == schema.names)

    def __and__(self, other: Any) -> Constraints:
        """These rules and more: other constraints, or anything that the constructor takes."""
        if isinstance(other, Constraints):
            # A space goes first, to keep its vtree and methods.
            first, second = sorted((self, other), key=lambda side: type(side) is Constraints)
            combined = first.with_rules(second.formulas, second.schema.columns)
            combined._compared |= second._compared
            combined.budget = second.budget if first.budget == Budget() else first.budget
        else:
            reader = RuleReader()
            combined = self.with_rules(reader.named(other))
            combined._compared |= reader.compared
        refuse_blank(combined._compared, combined.schema)
        return combined

    __rand__ = __and__

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key not in _CACHED} | {"_originals": {}}

    def __repr__(self) -> str:
        sizes = plural(len(self.formulas), "rule"), plural(len(self.variables), "variable")
        lines = [f"{type(self).__name__}: {' over '.join(sizes)}"]
        for name, formula in list(self.formulas.items())[:8]:
            text = to_text(formula, 100)
            lines.append(f"  {text}" if text == name else f"  {name}: {text}")
        if len(self.formulas) > 8:
            lines.append(f"  and {len(self.formulas) - 8:,} more")
        return "\n".join(lines)


_CACHED = ("_symbolic", "lowered", "conjuncts", "vtree")


def as_constraints(constraints: Any) -> Constraints:
    """The constraints that an argument stands for."""
    return constraints if isinstance(constraints, Constraints) else Constraints(constraints)


def _vtree(vtree: Any) -> Vtree:
    if not isinstance(vtree, Vtree):
        raise VtreeError(f"Expected a Vtree, not {type(vtree).__name__}. Vtree.from_nested makes one from pairs.")
    return vtree
