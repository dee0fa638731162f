"""The vtrees worth trying, and the rules compiled on each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.client import compile_formulas
from psddlogic.constraints import Constraints
from psddlogic.errors import BudgetError
from psddlogic.learning.effort import Deadline
from psddlogic.learning.ordering import Dependence, spanning_tree
from psddlogic.learning.sample import Sample
from psddlogic.learning.widening import widen
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import elimination_vtree
from psddlogic.vtrees.vtree import Vtree

_FEW_COLUMNS = 6  # Any chain holds every distribution over so few.
_NARROW = 128  # Up to this many bits, a vtree is cheap to try.
_RULE_TIE = 0.1  # How much sharing a rule counts for in a chain, beside a squared partial correlation.
_HUBS = 8
_SHOWN, _MOST_WIDENED = (2, 5, 8), 1_000_000


@dataclass(frozen=True)
class Layout:
    """A vtree, and the number of bits on which a left subtree's primes are split for the right one to see."""

    name: str
    vtree: Vtree
    shown: int = 0
    required: bool = False
    ties: Floats | None = field(default=None, compare=False)

    @property
    def is_chain(self) -> bool:
        """Whether the vtree is right-linear."""
        return None not in self.vtree.nodes[: len(self.vtree.leaves)]

    def compile(self, constraints: Constraints, deadline: Deadline) -> Circuit | None:
        """The rules on this vtree, unless they are far larger here than on their own."""
        if self.required:
            circuit = constraints.support(self.vtree)
        else:
            own = constraints.circuit().n_elements
            size = min(10 * own + 100_000, 2 * own + 400_000) if constraints.formulas else None
            seconds = min(constraints.budget.seconds, max(deadline.remaining, 0.001))
            budget = replace(constraints.budget, seconds=seconds, size=size)
            try:
                circuit = compile_formulas(constraints.conjuncts, constraints.schema.splice(self.vtree), budget)
            except BudgetError:
                return None
        if self.ties is None:
            return circuit
        return widen(circuit, self.ties, self.shown) if circuit.n_elements << self.shown <= _MOST_WIDENED else None


def propose(constraints: Constraints, sample: Sample, vtree: Vtree | None, deadline: Deadline) -> list[Layout]:
    """The layouts to try, the cheapest first. Given a vtree, they all have that one."""
    schema = constraints.schema
    if vtree is not None:
        given = Layout("given", vtree, required=True)
        if given.is_chain:
            return [given]
        ties = Dependence.of(sample).between(np.arange(schema.n_bits)).partial
        return [given, *(replace(given, name=f"given, {m} bits shown", shown=m, ties=ties) for m in _SHOWN)]
    columns = Dependence.of(sample).between(np.array(schema.offsets[:-1]))
    scopes = [sorted({schema.owners[bit] for bit in rule.bits()}) for rule in constraints.lowered.values()]
    layouts = [Layout("rules' own", constraints.vtree, required=True)] if scopes else []
    if scopes and len(schema.names) > _FEW_COLUMNS:
        layouts += _variations(constraints.vtree, schema.names, columns)
    layouts += _from_data(schema, columns, scopes, deadline)
    distinct: dict[Vtree, Layout] = {}
    for layout in layouts:
        distinct.setdefault(layout.vtree, layout)
    return list(distinct.values())


def _variations(own: Vtree, names: Sequence[str], columns: Dependence) -> Iterator[Layout]:
    """Vtrees near the rules' own, which keeps apart whatever the rules do not connect."""
    if (hubs := [names[column] for column in columns.hubs(_HUBS)]) and len(names) > 4 * _HUBS:
        rest = own.project({name: name for name in names if name not in hubs})
        yield Layout("rules' own, below hubs", Vtree([*hubs, *rest.nodes, *[None] * len(hubs)]))
    yield Layout("chain in the rules' order", Vtree.right_linear(own.leaves))


def _from_data(schema: Schema, columns: Dependence, scopes: list[list[int]], deadline: Deadline) -> Iterator[Layout]:
    """Elimination trees and chains that keep dependent columns close, and those that share a rule."""
    n, narrow, ties = len(schema.names), schema.n_bits <= _NARROW, columns.partial.copy()
    for scope in scopes:
        ties[np.ix_(scope, scope)] += _RULE_TIE / max(len(scope) - 1, 1) ** 2 * (1 - np.eye(len(scope)))
    order = replace(columns, partial=ties).chain(deadline)
    names, rank = [schema.names[column] for column in order], np.argsort(order)
    if n > _FEW_COLUMNS:
        edges, strongest = spanning_tree(columns.information), columns.strongest(5 * n)
        for density in (0.5, 2, 5) if narrow else (0.5, 2):
            deadline.check()
            # Names go in the chain's order, which settles ties, so that a clique keeps that order.
            joined = [rank[list(scope)].tolist() for scope in (*scopes, *edges, *strongest[: int(density * n)])]
            yield Layout(f"tree, {density + 1:g} ties a column", elimination_vtree(names, joined))
    yield Layout("chain", Vtree.right_linear(names))
    if n > _FEW_COLUMNS and narrow:
        yield Layout("reversed chain", Vtree.right_linear(names[::-1]))
