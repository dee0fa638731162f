"""Compilation and verification, as the rest of the package sees them: plain arrays in and out."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Flags
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.validation import assemble, is_well_formed
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.child.records import Record
from psddlogic.compiler.process import run
from psddlogic.logic.formula import Formula
from psddlogic.vtrees.tree import Tree

__all__ = [
    "Budget",
    "Fault",
    "Trial",
    "Trials",
    "circuit_of_records",
    "compile_formulas",
    "find_fault",
    "is_satisfiable",
    "primes_overlap",
    "sdd_records",
]

Trial = tuple[Circuit, int]  # With the elements made on the way.

SHARE_FROM = 2_000  # Elements. Smaller circuits are verified faster as they are.


class Fault(NamedTuple):
    """What is wrong with a circuit.

    It is malformed, or the row `bits` satisfies two elements of one node (overlap), the circuit but not the
    formulas (added), or the formulas but not the circuit (lost). `node` is where, if that is known.
    """

    kind: Literal["malformed", "overlap", "added", "lost"]
    bits: Bits | None = None
    node: int | None = None


def compile_formulas(formulas: Sequence[Formula], tree: Tree[int], budget: Budget) -> Circuit:
    """The canonical circuit of the conjunction of formulas over bits: compressed, normalised and shared."""
    if not formulas and tree.nodes:
        return _tautology(tree)
    return assemble(tree, *run("compile", tree.nodes, budget, _plain(formulas)))


class Trials:
    """Compilations of the same formulas on several trees, which share one budget."""

    def __init__(self, formulas: Sequence[Formula], budget: Budget) -> None:
        self._formulas, self._budget, self._started = _plain(formulas), budget, time.monotonic()

    def attempt(self, tree: Tree[int], work: int) -> Trial | None:
        """The circuit, unless making it takes more than `work` elements."""
        result = self._run("attempt", tree, work)
        return None if result is None else (assemble(tree, *result[0]), result[1])

    def finish(self, tree: Tree[int]) -> Circuit:
        """The circuit, at the cost of whatever budget is left."""
        return assemble(tree, *self._run("compile", tree))

    def _run(self, job: str, tree: Tree[int], *arguments: object) -> Any:
        spent = time.monotonic() - self._started
        return run(job, tree.nodes, self._budget, self._formulas, *arguments, spent=spent)


def is_satisfiable(formulas: Sequence[Formula], tree: Tree[int], budget: Budget) -> bool:
    """Whether the formulas have a common model. This saves the cost of exporting their circuit."""
    return not formulas or bool(run("satisfiable", tree.nodes, budget, _plain(formulas)))


def find_fault(circuit: Circuit, formulas: Sequence[Formula] | None, budget: Budget) -> Fault | None:
    """A fault, unless the circuit is normalised, deterministic and equivalent to the formulas, if given."""
    if not is_well_formed(circuit):
        return Fault("malformed")
    if circuit.n_elements >= SHARE_FROM:
        from psddlogic.circuits.queries.transform import share

        if _prove(share(circuit), formulas, budget) is None:
            return None
    return _prove(circuit, formulas, budget)  # As it stands, so that a fault names the caller's own node.


def _prove(circuit: Circuit, formulas: Sequence[Formula] | None, budget: Budget) -> Fault | None:
    gates = None if formulas is None else _plain(formulas)
    if (finding := run("verify", circuit.tree.nodes, budget, _lists(circuit), gates)) is None:
        return None
    kind, node, values = finding
    return Fault(kind, np.array([values.get(bit, 0) for bit in range(circuit.n_bits)], np.int8), node)


def primes_overlap(circuit: Circuit, budget: Budget) -> Flags:
    """For each node of a deterministic circuit, whether two of its primes share a model."""
    flags = np.zeros(circuit.n_nodes, np.bool_)
    flags[run("overlapping primes", circuit.tree.nodes, budget, _lists(circuit))] = True
    return flags


def sdd_records(circuit: Circuit, budget: Budget) -> list[Record]:
    """The canonical SDD of a deterministic circuit."""
    return list(run("records", circuit.tree.nodes, budget, _lists(circuit)))


def circuit_of_records(records: Sequence[Record], tree: Tree[int], budget: Budget) -> Circuit | int:
    """The canonical circuit of an SDD, or else the position of its first record whose elements overlap."""
    unit = 2 * len(tree.leaves)
    start, prime, sub = [0] * (unit + 2), [], []
    for kind, _, literal, elements in records:
        if kind == "D":
            prime += [unit + 1 + p for p, _ in elements]
            sub += [unit + 1 + s for _, s in elements]
        elif kind != "F":
            prime.append(unit if kind == "T" else 2 * abs(literal) - 2 + (literal > 0))
            sub.append(unit)
        start.append(len(prime))
    result = run("normalise", tree.nodes, budget, (start, prime, sub))
    return result - unit - 1 if isinstance(result, int) else assemble(tree, *result)


def _lists(circuit: Circuit) -> tuple[list[int], list[int], list[int]]:
    return circuit.start.tolist(), circuit.prime.tolist(), circuit.sub.tolist()


def _plain(formulas: Sequence[Formula]) -> list[list[tuple[object, ...]]]:
    """The gates as bare tuples, which pickle several times faster. Each that formulas share is pickled once."""
    bare: dict[int, tuple[object, ...]] = {}
    return [[bare.setdefault(id(gate), tuple(gate)) for gate in formula.gates] for formula in formulas]


def _tautology(tree: Tree[int]) -> Circuit:
    """The circuit that every row satisfies, which has one sum for each node of the tree."""
    unit = 2 * len(tree.leaves)
    sizes, elements = [0] * (unit + 2), []
    for v, bit in enumerate(tree.nodes):
        if bit is None:
            elements.append((unit + 1 + tree.left[v], unit + 1 + tree.right[v]))
        else:
            elements += [(2 * bit, unit), (2 * bit + 1, unit)]
        sizes.append(len(elements))
    prime, sub = np.array(elements, np.int32).T.copy()
    return Circuit(tree, np.array(sizes, np.int64), prime, sub)
