"""Compilation and verification: the calls that send a task to the child process that runs PySDD, and read its reply."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Flags
from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.validation import assemble, is_well_formed
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.child.records import SddRecord
from psddlogic.compiler.process import run
from psddlogic.logic.formula import Formula
from psddlogic.vtrees.tree import Tree

Attempt = tuple[Circuit, int]  # A circuit, and the work that compiling it took, in elements made.

# Circuits of this many elements have their equal nodes merged before a proof.
# Merging loads Numba, which costs more than a small proof.
SHARE_FROM = 2_000


class Fault(NamedTuple):
    """What is wrong with a circuit, by `kind`.

    "malformed": its arrays are not a normalised circuit. "overlap": the row `bits` satisfies two elements of one node.
    "added": that row satisfies the circuit but not the formulas. "lost": it satisfies the formulas but not the
    circuit. `node` is the node at fault, if that is known.
    """

    kind: Literal["malformed", "overlap", "added", "lost"]
    bits: Bits | None = None
    node: int | None = None


def compile_formulas(formulas: Sequence[Formula], tree: Tree[int], budget: Budget) -> Circuit:
    """The canonical circuit of the conjunction of formulas over bits: compressed, normalised and shared."""
    if not formulas and tree.nodes:
        return _tautology(tree)
    return assemble(tree, *run("compile", tree.nodes, budget, _bare_gates(formulas)))


class Trials:
    """Compilations of the same formulas on several trees, which share one budget."""

    def __init__(self, formulas: Sequence[Formula], budget: Budget) -> None:
        self._formulas, self._budget, self._started = _bare_gates(formulas), budget, time.monotonic()

    def attempt(self, tree: Tree[int], work: int) -> Attempt | None:
        """The circuit and the work that it took, or None if that would be more than `work` elements."""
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
    return not formulas or bool(run("satisfiable", tree.nodes, budget, _bare_gates(formulas)))


def find_fault(circuit: Circuit, formulas: Sequence[Formula] | None, budget: Budget) -> Fault | None:
    """A fault, unless the circuit is normalised, deterministic and equivalent to the formulas, if given."""
    if not is_well_formed(circuit):
        return Fault("malformed")
    if circuit.n_elements >= SHARE_FROM:
        from psddlogic.circuits.queries.transform import share

        if _prove(share(circuit), formulas, budget) is None:
            return None
    return _prove(circuit, formulas, budget)  # Unmerged, so that a fault names the caller's own node.


def _prove(circuit: Circuit, formulas: Sequence[Formula] | None, budget: Budget) -> Fault | None:
    gates = None if formulas is None else _bare_gates(formulas)
    if (finding := run("verify", circuit.tree.nodes, budget, _lists(circuit), gates)) is None:
        return None
    kind, node, values = finding
    return Fault(kind, np.array([values.get(bit, 0) for bit in range(circuit.n_bits)], np.int8), node)


def primes_overlap(circuit: Circuit, budget: Budget) -> Flags:
    """For each node of a deterministic circuit, whether two of its primes share a model."""
    flags = np.zeros(circuit.n_nodes, np.bool_)
    flags[run("overlapping primes", circuit.tree.nodes, budget, _lists(circuit))] = True
    return flags


def sdd_records(circuit: Circuit, budget: Budget) -> list[SddRecord]:
    """The canonical SDD of a deterministic circuit."""
    return list(run("records", circuit.tree.nodes, budget, _lists(circuit)))


def circuit_of_records(records: Sequence[SddRecord], tree: Tree[int], budget: Budget) -> Circuit | int:
    """The canonical circuit of an SDD, or else the position of its first record whose elements overlap."""
    # Each record becomes one sum. That circuit is not normalised for the tree, until the child process makes it so.
    builder = CircuitBuilder(tree)
    unit, first = builder.unit, builder.unit + 1
    for kind, _, literal, elements in records:
        if kind == "L":
            builder.add([(literal_of(abs(literal) - 1, literal > 0), unit)])
        elif kind == "T":
            builder.add([(unit, unit)])
        else:  # A decision, or false, which has no elements.
            builder.add([(first + prime, first + sub) for prime, sub in elements])
    result = run("normalise", tree.nodes, budget, _lists(builder.circuit()))
    return result - first if isinstance(result, int) else assemble(tree, *result)


def _lists(circuit: Circuit) -> tuple[list[int], list[int], list[int]]:
    return circuit.start.tolist(), circuit.prime.tolist(), circuit.sub.tolist()


def _bare_gates(formulas: Sequence[Formula]) -> list[list[tuple[object, ...]]]:
    """The gates as bare tuples, which pickle several times faster. A gate that formulas share is pickled once."""
    bare: dict[int, tuple[object, ...]] = {}
    return [[bare.setdefault(id(gate), tuple(gate)) for gate in formula.gates] for formula in formulas]


def _tautology(tree: Tree[int]) -> Circuit:
    """The circuit that every row satisfies, which has one sum for each node of the tree."""
    builder = CircuitBuilder(tree)
    first = builder.unit + 1
    for bit, left, right in zip(tree.nodes, tree.left, tree.right, strict=True):
        if bit is None:
            builder.add([(first + left, first + right)])
        else:
            builder.true_terminal(bit)
    return builder.circuit()
