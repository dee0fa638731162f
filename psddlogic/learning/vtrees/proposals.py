"""The vtrees worth trying, and the rules compiled on each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.client import Trials
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.dependence import Dependence, spanning_tree
from psddlogic.learning.vtrees.prime_splitting import widen
from psddlogic.learning.workers import Deadline
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import elimination_vtree
from psddlogic.vtrees.shapes import right_linear
from psddlogic.vtrees.tree import ColumnTree

_OWN = "rules' own"
_MOST_GATES = 50_000  # Larger rules take too long to fail on a vtree that was not made for them.
_FEW_COLUMNS = 6  # Any chain holds every distribution over so few.
_NARROW = 128  # Up to this many bits, a vtree is cheap to try.
_ROOM, _MOST_ROOM = 150_000, 1_500_000
_WORK = 20  # Elements made for each that may be kept.
_PATIENCE = 5  # Times the budget's seconds, so that the limits on size and work come first.
_SHOWN = (2, 3), (5, 5), (3, 7), (8, 8)
_MOST_WIDENED = 1_000_000


@dataclass(frozen=True, eq=False)
class Layout:
    """A vtree on which to compile the rules.

    Attributes:
        name: What the history calls it.
        vtree: The vtree over the columns.
        compiled: The rules on this vtree, if they are at hand.
        room: Otherwise, the elements that they may take beyond those on their own vtree.
        shown: On how many bits primes are split for their subs to see: at one node, and with those above it.
        ties: The mutual information of each pair of bits, which decides those bits.
    """

    name: str
    vtree: ColumnTree
    compiled: Circuit | None = None
    room: int = _ROOM
    shown: tuple[int, int] = (0, 0)
    ties: Floats | None = None

    @property
    def is_chain(self) -> bool:
        """Whether the vtree is right-linear."""
        return None not in self.vtree.nodes[: len(self.vtree.leaves)]

    def compile(self, compiled: CompiledRules, deadline: Deadline) -> Circuit | None:
        """The rules on this vtree, unless they need more room than it has."""
        if self.compiled is not None:
            if self.ties is None:
                return self.compiled
            fits = self.compiled.n_elements << self.shown[1] <= _MOST_WIDENED
            return widen(self.compiled, self.ties, *self.shown) if fits else None
        if not compiled.rules.formulas:
            return compiled.circuit(self.vtree)
        size = compiled.circuit().n_elements + self.room
        seconds = min(_PATIENCE * compiled.budget.seconds, max(deadline.remaining, 0.001), 1e9)
        trials = Trials(compiled.rules.conjuncts, replace(compiled.budget, seconds=seconds, size=size))
        try:
            trial = trials.attempt(compiled.schema.bit_vtree(self.vtree), _WORK * size)
        except BudgetError as error:
            if error.limit != "seconds":
                return None
            deadline.check()
            raise  # Dropping the vtree would make the model depend on the machine's load.
        return trial[0] if trial else None


def plain_layout(compiled: CompiledRules, vtree: ColumnTree | None, circuit: Circuit) -> Layout:
    """The user's vtree, or else the rules' own, with the rules compiled on it."""
    return Layout(_OWN, compiled.vtree, circuit) if vtree is None else Layout("given", vtree, circuit)


def propose(compiled: CompiledRules, plain: Layout, sample: Sample, deadline: Deadline) -> list[Layout]:
    """The layouts to try. If the plain one is the user's, they all have its vtree."""
    schema = compiled.schema
    if plain.name != _OWN:
        if plain.is_chain:
            return [plain]
        ties = Dependence.of(sample).information
        return [
            plain,
            *(replace(plain, name=f"given, {m[0]} of {m[1]} bits shown", shown=m, ties=ties) for m in _SHOWN),
        ]
    scopes = [sorted({schema.owners[bit] for bit in rule.bits()}) for rule in compiled.rules.lowered.values()]
    layouts = [plain] if scopes else []
    if scopes and len(schema.names) > _FEW_COLUMNS:
        # Unlike the rules' own vtree, this lets every column depend on every other, which is worth a larger circuit.
        layouts.append(Layout("chain in the rules' order", _flattened(plain.vtree), room=_MOST_ROOM))
    if sum(len(rule.gates) for rule in compiled.rules.lowered.values()) <= _MOST_GATES:
        layouts += _from_data(schema, sample, scopes, deadline)
    distinct: dict[ColumnTree, Layout] = {}
    for layout in layouts:
        distinct.setdefault(layout.vtree, layout)
    return list(distinct.values())


def _flattened(vtree: ColumnTree) -> ColumnTree:
    """The chain of a vtree's leaves. A smaller subtree goes first, since all of it must carry its sibling's context."""
    names, pending = [], [vtree.root]
    while pending:
        node = pending.pop()
        if (name := vtree.nodes[node]) is None:
            pending += sorted((vtree.right[node], vtree.left[node]), key=lambda child: vtree.first[child] - child)
        else:
            names.append(name)
    return right_linear(names)


def _from_data(schema: Schema, sample: Sample, scopes: list[list[int]], deadline: Deadline) -> Iterator[Layout]:
    """Elimination trees and chains that keep dependent columns close, and those that share a rule."""
    columns = Dependence.of(sample).between(np.array(schema.first_bits))
    n, narrow, ties = len(schema.names), schema.n_bits <= _NARROW, columns.partial.copy()
    pull = ties.sum(axis=1) + 0.1  # A short rule holds its columns together as hard as all their data pulls.
    for scope in scopes:
        ties[np.ix_(scope, scope)] += pull[scope].mean() / max(len(scope) - 1, 1) ** 2 * (1 - np.eye(len(scope)))
    order = replace(columns, partial=ties).chain(deadline)
    names, rank = [schema.names[column] for column in order], np.argsort(order)
    if n > _FEW_COLUMNS:
        edges, strongest = spanning_tree(columns.information), columns.strongest(5 * n)
        for density in (0.5, 2, 5) if narrow else (0.5, 2):
            deadline.check()
            # Names go in the chain's order, which settles ties, so that a clique keeps that order.
            joined = [rank[list(scope)].tolist() for scope in (*scopes, *edges, *strongest[: int(density * n)])]
            yield Layout(f"tree, {density + 1:g} ties a column", elimination_vtree(names, joined))
    yield Layout("chain", right_linear(names))
    if n > _FEW_COLUMNS and narrow:
        yield Layout("reversed chain", right_linear(names[::-1]))
