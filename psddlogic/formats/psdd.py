"""The .psdd format, in the dialects of LearnPSDD, Juice and hahaXD/psdd. Variable `i` is bit `i - 1`.

Writers disagree on the header's count and on the vtree field, so the tree is rebuilt from the nodes.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import bit_of, literal_of, truth_of
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.client import find_fault
from psddlogic.files import PathLike, as_path
from psddlogic.formats.lines import NodeFile, write_nodes
from psddlogic.formats.vtree import TreeEntry, read_vtree, tree_of
from psddlogic.vtrees.tree import Tree

TOLERANCE = 2e-5  # On a node's total probability. Some writers keep six decimals.

_FORMS = {
    "L": "id vtree literal",
    "T": "id vtree variable [ln-false] ln-true",
    "D": "id vtree k', then k times 'prime sub ln-weight",
}


class _PsddNodes(NamedTuple):
    """A file's nodes. `bits` has -1 for a decision, and the other arrays have an entry for each element.

    `owners` gives an element's node. A leaf's elements have its values, 0 or 1, as primes and itself as sub.
    """

    bits: Offsets
    owners: Offsets
    prime: Offsets
    sub: Offsets
    logs: Floats

    def only(self, kept: Flags) -> _PsddNodes:
        """The nodes with some of their elements."""
        return _PsddNodes(self.bits, self.owners[kept], self.prime[kept], self.sub[kept], self.logs[kept])


def read_psdd(path: PathLike, budget: Budget | None = None) -> tuple[Circuit, Floats]:
    """The circuit in a file and its parameters, once it is proved normalised and deterministic."""
    file = NodeFile(path, "psdd")
    nodes = _parse(file)
    totals = np.bincount(nodes.owners, np.exp(np.minimum(nodes.logs, 100)))  # The cap avoids an overflow.
    for node in np.flatnonzero(abs(totals - 1) > TOLERANCE)[:1]:
        raise file.error(f"This node's probabilities sum to {totals[node]:.6g}. Are they natural logarithms?", node)
    # Normalise, except where the total is off by rounding alone, so that our own files read back bit for bit.
    np.subtract(nodes.logs, np.log(totals)[nodes.owners], out=nodes.logs, where=abs(totals - 1)[nodes.owners] > 1e-14)
    nodes = _reachable(nodes.only(nodes.logs > -np.inf))
    tree = _tree(file, nodes)
    _check_whole(file, tree, int(nodes.bits.max()) + 1)
    circuit, log_theta, origins = _circuit(tree, nodes)
    if fault := find_fault(circuit, None, budget or Budget()):
        raise file.error(
            "Two elements of this node hold for the same row, so the circuit is not deterministic.",
            origins[(fault.node or 0) - circuit.unit - 1],
        )
    return circuit, log_theta


def _parse(file: NodeFile) -> _PsddNodes:
    bits, sizes, prime, sub, logs = list[int](), list[int](), list[int](), list[int](), list[float]()
    for number, fields in enumerate(file):
        kind, size = fields[0], len(fields)
        if kind == "D" and size > 4 and size == 4 + 3 * file.integer(fields[3]):
            bits.append(-1)
            prime += file.nodes(fields[4::3])
            sub += file.nodes(fields[5::3])
            logs += _logs(file, fields[6::3])
        elif kind == "T" and size in (5, 6):
            bits.append(file.bit(fields[3]))
            prime += 0, 1
            sub += number, number
            given = _logs(file, fields[4:])
            logs += given if size == 6 else (_complement(given[0]), given[0])
        elif kind == "L" and size == 4:
            literal = file.literal(fields[3])
            bits.append(abs(literal) - 1)
            prime.append(int(literal > 0))
            sub.append(number)
            logs.append(0.0)
        else:
            raise file.unreadable(fields, _FORMS)
        sizes.append(len(prime))
    owners = np.repeat(np.arange(len(bits)), np.diff(sizes, prepend=0))
    return _PsddNodes(np.array(bits), owners, np.array(prime), np.array(sub), np.array(logs))


def _logs(file: NodeFile, fields: list[str]) -> list[float]:
    try:
        logs = list(map(float, fields))
    except ValueError:
        logs = [math.nan]
    if math.isnan(sum(logs)):
        raise file.error("A parameter is not a number.")
    return logs


def _complement(log: float) -> float:
    """The logarithm of one minus a probability, precise at both ends. The two forms meet near ln(1/2)."""
    if log >= 0:
        return -math.inf
    return math.log(-math.expm1(log)) if log > -0.7 else math.log1p(-math.exp(log))


def _reachable(nodes: _PsddNodes) -> _PsddNodes:
    """The nodes, with no elements left in those that the root does not reach."""
    reached = [False] * (len(nodes.bits) - 1) + [True]
    decisions = nodes.only(nodes.bits[nodes.owners] < 0)
    for node, p, s in zip(*(part[::-1].tolist() for part in decisions[1:4]), strict=True):
        if reached[node]:
            reached[p] = reached[s] = True
    return nodes.only(np.array(reached)[nodes.owners])


def _tree(file: NodeFile, nodes: _PsddNodes) -> Tree[int]:
    """The one tree for which all the nodes are normalised."""
    entries: dict[TreeEntry, int] = {}
    taken: set[int] = set()  # Entries that have a parent.
    places, bits = [-1] * len(nodes.bits), nodes.bits.tolist()
    for node, p, s in zip(*(part.tolist() for part in nodes[1:4]), strict=True):
        entry: TreeEntry = (places[p], places[s]) if bits[node] < 0 else bits[node]
        fits = True
        if (place := entries.get(entry)) is None:
            place = entries[entry] = len(entries)
            if not isinstance(entry, int):
                fits = entry[0] != entry[1] and taken.isdisjoint(entry)
                taken.update(entry)
        if not fits or places[node] not in (-1, place):
            raise file.error(
                "This node is not normalised: its primes and subs do not cover the two sides of one node of the "
                "vtree that the lines above follow.",
                node,
            )
        places[node] = place
    return tree_of(list(entries), places[-1])


def _check_whole(file: NodeFile, tree: Tree[int], n_bits: int) -> None:
    """Refuse a file cut short. The header alone proves nothing, since some writers count more than lines."""
    if (file.promised or 0) > len(file.lines):
        if (beside := as_path(file.path).with_suffix(".vtree")).exists():
            n_bits = max(n_bits, len(read_vtree(beside).leaves))
        if n_bits == 1:
            file.check_count()
    file.check_covers(tree.leaves, n_bits)


def _circuit(tree: Tree[int], nodes: _PsddNodes) -> tuple[Circuit, Floats, Offsets]:
    """The circuit, its parameters, and the file's node for each of its sums."""
    unit = literal_of(len(tree.leaves), 0)  # The node after the last literal.
    sizes = np.bincount(nodes.owners)
    is_sum = sizes > (nodes.bits >= 0)  # A leaf with one value is a literal.
    is_sum[-1] = True
    at_leaf, literals = nodes.bits[nodes.owners] >= 0, literal_of(nodes.bits[nodes.owners], nodes.prime)
    moved, kept = unit + np.cumsum(is_sum), is_sum[nodes.owners]
    moved[nodes.owners[~kept]] = literals[~kept]
    prime = np.where(at_leaf, literals, moved[np.where(at_leaf, 0, nodes.prime)])[kept]
    sub = np.where(at_leaf, unit, moved[nodes.sub])[kept]
    start = np.concatenate([np.zeros(unit + 2, np.int64), np.cumsum(sizes[is_sum])])
    return Circuit(tree, start, prime.astype(np.int32), sub.astype(np.int32)), nodes.logs[kept], np.flatnonzero(is_sum)


def write_psdd(
    path: PathLike, circuit: Circuit, log_theta: Floats, labels: Sequence[str] = (), *, two_parameter: bool = False
) -> None:
    """Write a model at full precision. `two_parameter` gives the terminals that hahaXD/psdd needs."""
    tree, unit, positions = circuit.tree, circuit.unit, circuit.tree.in_order()
    prime, sub, logs = circuit.prime.tolist(), circuit.sub.tolist(), log_theta.tolist()
    places = dict(enumerate(tree.leaf_of[bit_of(literal)] for literal in range(unit)))
    ids: dict[int, int] = {}
    lines: list[str] = []

    def add(node: int, kind: str, place: int, rest: object) -> None:
        ids[node], places[node] = len(lines), place
        lines.append(f"{kind} {len(lines)} {positions[place]} {rest}")

    def add_literal(node: int, literal: int) -> None:
        add(node, "L", places[literal], (bit_of(literal) + 1) * (1 if truth_of(literal) else -1))

    # All leaves come first, so that no part of the file can pass for a model of fewer variables.
    children = np.concatenate([circuit.prime[circuit.sub != unit], circuit.sub])
    for literal in np.unique(children[children < unit]).tolist():
        add_literal(literal, literal)
    sums = list(enumerate(pairwise(circuit.start.tolist())))[unit + 1 :] if unit else []
    for node, (low, high) in sorted(sums, key=lambda item: sub[item[1][0]] != unit):
        first = prime[low]
        if sub[low] != unit:
            elements = " ".join([f"{ids[prime[e]]} {ids[sub[e]]} {logs[e]!r}" for e in range(low, high)])
            add(node, "D", tree.parent[places[first]], f"{high - low} {elements}")
        elif high - low == 1:
            add_literal(node, first)
        else:
            false, true = logs[low + truth_of(first)], logs[low + 1 - truth_of(first)]
            if false < true:  # A reader finds the other probability from this one, which must not round to 1.
                true = min(_complement(false), -sys.float_info.min)
            add(node, "T", places[first], f"{bit_of(first) + 1} {f'{false!r} ' * two_parameter}{true!r}")
    write_nodes(path, "psdd", lines, labels)
