"""The vtrees worth trying, and the rules compiled on each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.compiler.client import compile_if_small
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.dependence import Dependence, spanning_tree
from psddlogic.learning.vtrees.prime_splitting import split_primes
from psddlogic.learning.workers import Deadline
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import elimination_vtree
from psddlogic.vtrees.shapes import right_linear
from psddlogic.vtrees.tree import ColumnTree, Tree

_OWN = "rules' own"
_MOST_GATES = 50_000  # Larger rules take too long to fail on a vtree that was not made for them.
_FEW_COLUMNS = 6  # On so few Boolean columns, a pilot on any chain can hold every distribution.
_NARROW = 128  # Up to this many bits a pilot is cheap, so more vtrees are tried.
_SHORTER = 0.5  # A further chain is worth a pilot if it cuts the distances between dependent columns to this share.
# The elements that a vtree may add to the compiled rules: usually, and for the chain in the rules' order. More room
# lets more vtrees compete, and makes those that fail take longer.
_ROOM, _MOST_ROOM = 150_000, 1_500_000
_PATIENCE = 5  # Times the budget's seconds, so that the limits on size and work come first.
_SPLIT_BITS = (2, 3), (5, 5), (3, 7), (8, 8)  # From cheap to expressive: each bit can double the circuit.
_MOST_SPLIT = 1_000_000  # A split that could give more elements is skipped, to bound time and memory.


@dataclass(frozen=True, eq=False)
class VtreeProposal:
    """A vtree on which to compile the rules.

    Attributes:
        name: What the history calls it.
        vtree: The vtree over the columns.
        compiled: The rules on this vtree, if they are compiled already.
        room: Otherwise, how many more elements they may have than on their own vtree.
        split_bits: For `prime_splitting`, the most bits to split primes on: at one node, and with those above it.
        information: The mutual information of each pair of bits, which chooses those bits. None splits no prime.
    """

    name: str
    vtree: ColumnTree
    compiled: Circuit | None = None
    room: int = _ROOM
    split_bits: tuple[int, int] = (0, 0)
    information: Floats | None = None

    def compile(self, compiled: CompiledRules, deadline: Deadline) -> Circuit | None:
        """The rules on this vtree, unless they need more room than it has."""
        if self.compiled is not None:
            if self.information is None:
                return self.compiled
            fits = self.compiled.n_elements << self.split_bits[1] <= _MOST_SPLIT
            return split_primes(self.compiled, self.information, *self.split_bits) if fits else None
        if not compiled.rules.binding:
            return compiled.circuit(self.vtree)
        size = compiled.circuit().n_elements + self.room
        seconds = min(_PATIENCE * compiled.budget.seconds, max(deadline.remaining, 0.001), 1e9)
        tree, budget = compiled.schema.bit_vtree(self.vtree), replace(compiled.budget, seconds=seconds)
        try:
            return compile_if_small(compiled.rules.conjuncts, tree, budget, size)
        except BudgetError:
            deadline.check()  # Passing the time limit of `learn` is no error.
            raise


def default_proposal(compiled: CompiledRules, vtree: ColumnTree | None, circuit: Circuit) -> VtreeProposal:
    """The user's vtree, or else the rules' own, with the rules compiled on it."""
    return VtreeProposal(_OWN, compiled.vtree, circuit) if vtree is None else VtreeProposal("given", vtree, circuit)


def propose(compiled: CompiledRules, default: VtreeProposal, sample: Sample, deadline: Deadline) -> list[VtreeProposal]:
    """The vtrees to try. If the user gave one, the proposals differ only in how its primes are split."""
    schema = compiled.schema
    if default.name != _OWN:
        if default.vtree.is_chain:
            return [default]
        information = Dependence.of(sample).information
        splits = {f"given, {each} of {most} bits shown": (each, most) for each, most in _SPLIT_BITS}
        split = [replace(default, name=name, split_bits=bits, information=information) for name, bits in splits.items()]
        return [default, *split]
    scopes = [sorted({schema.owners[bit] for bit in rule.bits()}) for rule in compiled.rules.lowered.values()]
    scopes = list(filter(None, scopes))  # A declaration names no bit.
    proposals = [default] if scopes else []
    if scopes and len(schema.names) > _FEW_COLUMNS:
        proposals.append(VtreeProposal(f"{_OWN}, a column at a time", _with_simple_primes(compiled), room=_MOST_ROOM))
        # Unlike the rules' own vtree, this lets every column depend on every other, which is worth a larger circuit.
        proposals.append(VtreeProposal("chain in the rules' order", flattened(default.vtree), room=_MOST_ROOM))
    if sum(len(rule.gates) for rule in compiled.rules.lowered.values()) <= _MOST_GATES:
        proposals += _from_data(schema, sample, scopes, deadline)
    distinct: dict[ColumnTree, VtreeProposal] = {}
    for proposal in proposals:
        distinct.setdefault(proposal.vtree, proposal)
    return list(distinct.values())


def _with_simple_primes(compiled: CompiledRules) -> ColumnTree:
    """The rules' vtree, where a choice between two primes, as for equal columns, is a decision on their first column.

    That makes the circuit larger, but lets growth predict each choice.
    """
    tree = compiled.circuit().tree
    choosing = [level for level in LayeredCircuit.of(compiled.circuit()).levels if level.chooses_prime]
    if any(level.widths.max() > 2 for level in choosing):
        return compiled.vtree
    spans = {(level.low, level.high) for level in choosing}
    copies = [1] * len(tree.nodes)
    for v, left in enumerate(tree.left):
        if (tree.low[v], tree.high[v]) in spans:  # In postfix order, this rotates the node to the right.
            copies[left], copies[v] = copies[left] - 1, 2
    nodes = [label for label, times in zip(tree.nodes, copies, strict=True) for _ in range(times)]
    return compiled.schema.column_vtree(Tree(nodes))


def flattened(vtree: ColumnTree) -> ColumnTree:
    """The right-linear vtree over a vtree's leaves.

    Of two sibling subtrees the smaller goes first, because every level of the first must keep apart the contexts that
    the second needs.
    """
    names, pending = [], [vtree.root]
    while pending:
        node = pending.pop()
        if (name := vtree.nodes[node]) is None:
            pending += sorted((vtree.right[node], vtree.left[node]), key=vtree.width, reverse=True)
        else:
            names.append(name)
    return right_linear(names)


def _from_data(schema: Schema, sample: Sample, scopes: list[list[int]], deadline: Deadline) -> Iterator[VtreeProposal]:
    """Elimination trees and chains that keep dependent columns close, and those that share a rule.

    `scopes` has the columns of each rule. The trees come from graphs of growing density: the rules, the Chow-Liu tree,
    and `density` of the strongest partial correlations for each column.
    """
    columns = Dependence.of(sample).between(np.array(schema.first_bits))
    n, narrow, tied = len(schema.names), schema.n_bits <= _NARROW, _with_rules(columns, scopes)
    order = tied.chain(deadline)
    names, rank = [schema.names[column] for column in order], np.argsort(order)
    if n > _FEW_COLUMNS:
        edges, strongest = spanning_tree(columns.information), columns.strongest(5 * n)
        for density in (0.5, 2, 5) if narrow else (0.5, 2):
            deadline.check()
            # Names go in the chain's order, which breaks ties in the elimination, so that a clique keeps that order.
            joined = [rank[list(scope)].tolist() for scope in (*scopes, *edges, *strongest[: int(density * n)])]
            yield VtreeProposal(f"tree, {density + 1:g} ties a column", elimination_vtree(names, joined))
    yield VtreeProposal("chain", right_linear(names))
    if n > _FEW_COLUMNS and narrow:
        yield VtreeProposal("reversed chain", right_linear(names[::-1]))
    # A wide rule, such as a sum, correlates all pairs of its columns. The circuit holds that in any order, yet so many
    # pairs outweigh the few that join these columns to others. An order that ignores them may interleave wide rules.
    if wide := [scope for scope in scopes if len(scope) > _FEW_COLUMNS]:
        partial = columns.partial.copy()
        for scope in wide:
            partial[np.ix_(scope, scope)] = 0
        rest = _with_rules(replace(columns, partial=partial), [scope for scope in scopes if len(scope) <= _FEW_COLUMNS])
        across = rest.chain(deadline)
        if rest.length(across) < _SHORTER * rest.length(order):
            yield VtreeProposal("chain across wide rules", right_linear([schema.names[column] for column in across]))


def _with_rules(columns: Dependence, scopes: list[list[int]]) -> Dependence:
    """The dependence between columns, made stronger between those that share a rule."""
    # A rule draws its columns together about as strongly as all their dependence does, and less if it has many.
    strengths, pull = columns.partial.copy(), columns.partial.sum(axis=1) + 0.1
    for scope in scopes:
        strengths[np.ix_(scope, scope)] += pull[scope].mean() / max(len(scope) - 1, 1) ** 2 * (1 - np.eye(len(scope)))
    return replace(columns, partial=strengths)
