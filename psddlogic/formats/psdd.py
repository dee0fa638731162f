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

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.client import Budget, find_fault
from psddlogic.compiler.form import assemble
from psddlogic.files import PathLike
from psddlogic.formats.lines import NodeFile, write_nodes
from psddlogic.formats.vtree import Shape, tree_of
from psddlogic.vtrees.positions import in_order
from psddlogic.vtrees.tree import Tree

TOLERANCE = 2e-5  # On a node's total probability. Some writers keep six decimals.

_FORMS = {
    "L": "id vtree literal",
    "T": "id vtree variable [ln-false] ln-true",
    "D": "id vtree k', then k times 'prime sub ln-weight",
}


class _Node(NamedTuple):
    """A decision, or a leaf with a `bit`, whose primes are its values. No weight is zero."""

    bit: int | None
    primes: list[int]
    subs: list[int]
    logs: list[float]


def read_psdd(path: PathLike, budget: Budget | None = None) -> tuple[Circuit, Floats]:
    """The circuit in a file and its parameters, once it is proved normalised and deterministic."""
    file = NodeFile(path, "psdd")
    nodes = [_node(file, fields) for fields in file]
    used = _reachable(nodes)
    tree = _tree(file, nodes, used)
    file.check_covers(tree.leaves, 1 + max(node.bit or 0 for node in nodes))
    if len(tree.leaves) == 1 and (file.promised or 0) > 5 * len(nodes):  # No writer counts that many.
        file.check_count()
    circuit, log_theta, origins = _circuit(tree, nodes, used)
    if fault := find_fault(circuit, None, budget or Budget()):
        raise file.error(
            "Two elements of this node hold for the same row, so the circuit is not deterministic.",
            origins[(fault.node or 0) - circuit.unit - 1],
        )
    return circuit, log_theta


def _node(file: NodeFile, fields: list[str]) -> _Node:
    kind, size = fields[0], len(fields)
    if kind == "D" and size > 4 and size == 4 + 3 * file.integer(fields[3]):
        node = _Node(None, file.nodes(fields[4::3]), file.nodes(fields[5::3]), _logs(file, fields[6::3]))
    elif kind == "T" and size in (5, 6):
        logs = _logs(file, fields[4:])
        node = _Node(file.bit(fields[3]), [0, 1], [0, 0], logs if size == 6 else [_complement(logs[0]), logs[0]])
    elif kind == "L" and size == 4:
        literal = file.literal(fields[3])
        return _Node(abs(literal) - 1, [int(literal > 0)], [0], [0.0])
    else:
        raise file.unreadable(fields, _FORMS)
    total = sum(map(math.exp, node.logs)) if max(node.logs) < 700 else math.inf
    if not abs(total - 1) <= TOLERANCE:
        raise file.error(f"The probabilities of this node sum to {total:.6g}, not 1. They are natural logarithms.")
    if -math.inf in node.logs:
        kept = [e for e, log in enumerate(node.logs) if log > -math.inf]
        node = _Node(node.bit, *([part[e] for e in kept] for part in node[1:]))
    if abs(total - 1) > 1e-14:
        node.logs[:] = [log - math.log(total) for log in node.logs]
    return node


def _logs(file: NodeFile, fields: list[str]) -> list[float]:
    try:
        logs = list(map(float, fields))
    except ValueError:
        logs = [math.nan]
    if any(map(math.isnan, logs)):
        raise file.error("A parameter is not a number.")
    return logs


def _complement(log: float) -> float:
    """The logarithm of one minus a probability, precise at both ends."""
    if log >= 0:
        return -math.inf
    return math.log(-math.expm1(log)) if log > -0.7 else math.log1p(-math.exp(log))


def _reachable(nodes: list[_Node]) -> list[int]:
    reached = {len(nodes) - 1}
    for number in range(len(nodes) - 1, -1, -1):
        if number in reached and (node := nodes[number]).bit is None:
            reached.update(node.primes, node.subs)
    return sorted(reached)


def _tree(file: NodeFile, nodes: list[_Node], used: list[int]) -> Tree[int]:
    """The one tree for which all the nodes are normalised."""
    shapes: dict[Shape, int] = {}
    places = [0] * len(nodes)
    taken: set[int] = set()  # Shapes that have a parent.
    for number in used:
        bit, primes, subs, _ = nodes[number]
        shape: Shape = (places[primes[0]], places[subs[0]]) if bit is None else bit
        if not isinstance(shape, int):
            fits = len(primes) == 1 or all((places[p], places[s]) == shape for p, s in zip(primes, subs, strict=True))
            if fits and shape not in shapes:
                fits = shape[0] != shape[1] and taken.isdisjoint(shape)
                taken.update(shape)
            if not fits:
                raise file.error(
                    "This node is not normalised: its primes and subs do not cover the two sides of one vtree "
                    "node, as the nodes above in the file do.",
                    number,
                )
        places[number] = shapes.setdefault(shape, len(shapes))
    return tree_of(list(shapes), places[-1])


def _circuit(tree: Tree[int], nodes: list[_Node], used: list[int]) -> tuple[Circuit, Floats, list[int]]:
    """The circuit, its parameters, and the file's node for each of its sums."""
    unit = 2 * len(tree.leaves)
    start, prime, sub, log_theta = [0] * (unit + 2), list[int](), list[int](), list[float]()
    moved, origins = [0] * len(nodes), []
    for number in used:
        bit, primes, subs, logs = nodes[number]
        if bit is None:
            prime += map(moved.__getitem__, primes)
            sub += map(moved.__getitem__, subs)
        elif len(primes) == 1 and len(used) > 1:
            moved[number] = 2 * bit + primes[0]
            continue
        else:
            prime += [2 * bit + value for value in primes]
            sub += [unit] * len(primes)
        moved[number] = len(start) - 1
        log_theta += logs
        start.append(len(prime))
        origins.append(number)
    return assemble(tree, start, prime, sub), np.array(log_theta), origins


def write_psdd(
    path: PathLike, circuit: Circuit, log_theta: Floats, labels: Sequence[str] = (), *, two_parameter: bool = False
) -> None:
    """Write a model at full precision. `two_parameter` gives the terminals that hahaXD/psdd needs."""
    tree, unit, positions = circuit.tree, circuit.unit, in_order(circuit.tree)
    prime, sub, logs = circuit.prime.tolist(), circuit.sub.tolist(), log_theta.tolist()
    places = [tree.leaf_of[literal // 2] for literal in range(unit)] + [-1]
    ids: dict[int, int] = {}
    lines: list[str] = []

    def add(kind: str, place: int, rest: object) -> int:
        lines.append(f"{kind} {len(lines)} {positions[place]} {rest}")
        return len(lines) - 1

    def id_of(node: int) -> int:
        if node not in ids:  # A literal is written when it is first needed.
            ids[node] = add("L", places[node], (node // 2 + 1) * (1 if node % 2 else -1))
        return ids[node]

    for node, (low, high) in enumerate(pairwise(circuit.start[unit + 1 :].tolist() if unit else []), unit + 1):
        first = prime[low]
        places.append(places[first] if sub[low] == unit else tree.parent[places[first]])
        if sub[low] != unit:
            elements = " ".join([f"{id_of(prime[e])} {id_of(sub[e])} {logs[e]!r}" for e in range(low, high)])
            ids[node] = add("D", places[node], f"{high - low} {elements}")
        elif high - low == 1:
            ids[node] = id_of(first)
        else:
            false, true = logs[low + first % 2], logs[low + 1 - first % 2]
            if false < true:  # A reader finds the other probability from this one, which must not round to 1.
                true = min(_complement(false), -sys.float_info.min)
            rest = f"{false!r} {true!r}" if two_parameter else repr(true)
            ids[node] = add("T", places[node], f"{first // 2 + 1} {rest}")
    write_nodes(path, "psdd", lines, labels)
