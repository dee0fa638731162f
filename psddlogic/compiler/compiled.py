"""A rule set with its circuit."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Budget, Clock
from psddlogic.compiler.client import compile_formulas
from psddlogic.errors import UnsatisfiableError
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.shapes import right_linear
from psddlogic.vtrees.tree import ColumnTree, Tree

CONTRADICTION = "The rules contradict each other: no row is valid. lint names the rules at fault."


@dataclass
class _CircuitSlot:
    """The one part of `CompiledRules` that changes: empty until the rules are compiled."""

    circuit: Circuit | None = None


@dataclass(frozen=True, eq=False)
class CompiledRules:
    """Rules that are compiled on first need, and only once: on `given_vtree`, or else on one chosen for them."""

    rules: RuleSet
    budget: Budget = field(default_factory=Budget)
    given_vtree: ColumnTree | None = None
    _slot: _CircuitSlot = field(default_factory=_CircuitSlot, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.given_vtree is not None:
            self.schema.bit_vtree(self.given_vtree)  # Raises unless its leaves are the columns.

    @classmethod
    def of_circuit(cls, rules: RuleSet, budget: Budget, circuit: Circuit) -> CompiledRules:
        """Rules whose canonical circuit is at hand already."""
        compiled = cls(rules, budget, rules.schema.column_vtree(circuit.tree))
        compiled._slot.circuit = circuit
        return compiled

    @property
    def schema(self) -> Schema:
        """The columns."""
        return self.rules.schema

    @property
    def relaxed(self) -> CompiledRules:
        """As much of the rules as a circuit can hold: all of them, unless they have theory atoms."""
        return self._relaxed if self.rules.theory_atoms else self

    @cached_property
    def _relaxed(self) -> CompiledRules:
        return CompiledRules(self.rules.relaxation, self.budget, self.given_vtree)

    @cached_property
    def as_written(self) -> CompiledRules:
        """The binding rules over only the columns and states that they name, without those that data added."""
        return CompiledRules(self.rules.as_written, self.budget)

    @cached_property
    def vtree(self) -> ColumnTree:
        """The vtree that the rules compile on. Choosing one compiles them."""
        return self.vtree_by(Clock(self.budget))

    @property
    def is_compiled(self) -> bool:
        """Whether their own circuit is at hand."""
        return self._slot.circuit is not None

    def circuit_by(self, clock: Clock) -> Circuit:
        """Their own circuit, for a job that has begun its budget already."""
        if self._slot.circuit is None:
            self._slot.circuit = self._compile(self.given_vtree, clock)
        return self._slot.circuit

    def vtree_by(self, clock: Clock) -> ColumnTree:
        """`vtree`, for a job that has begun its budget already."""
        return self.given_vtree or self.schema.column_vtree(self.circuit_by(clock).tree)

    def circuit(self, vtree: ColumnTree | None = None) -> Circuit:
        """The rules compiled on a vtree, by default their own. Only that circuit is kept."""
        # Asking for `self.vtree` before anything is compiled would start a needless search for one.
        if vtree is not None and vtree != (self.given_vtree if self._slot.circuit is None else self.vtree):
            return self._compile(vtree, Clock(self.budget))
        return self.circuit_by(Clock(self.budget))

    def _compile(self, vtree: ColumnTree | None, clock: Clock) -> Circuit:
        if vtree is not None:
            return compile_formulas(self.rules.conjuncts, self.schema.bit_vtree(vtree), clock)
        from psddlogic.compiler.vtree_selection import choose_circuit

        return choose_circuit(self.rules.conjuncts, self.schema, clock)

    def satisfiable_circuit(self, vtree: ColumnTree | None = None) -> Circuit:
        """Like `circuit`, for uses that need a valid row."""
        circuit = self.circuit(vtree)
        if not circuit.n_elements:
            raise UnsatisfiableError(CONTRADICTION)
        return circuit

    @cached_property
    def with_required_blanks(self) -> CompiledRules:
        """The rules with an empty cell as a value in each required column."""
        return self.for_rules(self.rules.with_required_blanks) if self.rules.required else self

    def for_rules(self, rules: RuleSet) -> CompiledRules:
        """Other rules over these columns and perhaps more. A given vtree is kept, with any new columns on top."""
        vtree = self.given_vtree
        if vtree is not None:
            new = [name for name in rules.schema.names if name not in vtree.leaf_of]
            vtree = Tree([*new, *vtree.nodes, *[None] * len(new)]) if vtree.nodes else right_linear(new)
        return CompiledRules(rules, self.budget, vtree)

    def with_schema(self, schema: Schema) -> CompiledRules:
        """The same rules over more columns or finer states, in a stated order."""
        rules = self.rules.with_schema(schema)
        if schema != self.schema:
            return self.for_rules(rules)
        # Equal schemas have the same bits, though they may spell their values differently. The circuit serves both.
        same = CompiledRules(rules, self.budget, self.given_vtree)
        same._slot.circuit = self._slot.circuit
        return same
