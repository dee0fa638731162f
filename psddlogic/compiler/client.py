"""Compilation and verification: the calls that send a task to the child process that runs PySDD, and read its reply."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Flags
from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.validation import is_well_formed
from psddlogic.compiler.budget import Budget, Clock
from psddlogic.compiler.child.records import SddRecord
from psddlogic.compiler.process import run
from psddlogic.compiler.trials import Trials
from psddlogic.errors import BudgetError
from psddlogic.logic.clauses import Formulas
from psddlogic.vtrees.tree import Tree

# Circuits of this many elements have their equal nodes merged before a proof.
# Merging loads Numba, which costs more than a small proof.
SHARE_FROM = 2_000
_WORK = 20  # Elements that `compile_if_small` may make for each that it may keep, since most are intermediate.


class Fault(NamedTuple):
    """What is wrong with a circuit, by `kind`.

    "malformed": its arrays are not a normalised circuit. "overlap": the row `bits` satisfies two elements of one node.
    "added": that row satisfies the circuit but not the formulas. "lost": it satisfies the formulas but not the
    circuit. `node` is the node at fault, if that is known.
    """

    kind: Literal["malformed", "overlap", "added", "lost"]
    bits: Bits | None = None
    node: int | None = None


def compile_formulas(formulas: Formulas, tree: Tree[int], budget: Budget | Clock) -> Circuit:
    """The canonical circuit of the conjunction of formulas over bits: compressed, normalised and shared."""
    return Trials(formulas, budget).circuit(tree)


def compile_if_small(formulas: Formulas, tree: Tree[int], budget: Budget, size: int) -> Circuit | None:
    """The circuit, or None if it has more than `size` elements, or takes too much work or memory."""
    try:
        attempt = Trials(formulas, replace(budget, size=size)).attempt(tree, _WORK * size)
        return attempt.circuit() if attempt and attempt.size <= size else None
    except BudgetError as error:
        if error.limit == "seconds":  # Returning None would make the caller's result depend on the machine's load.
            raise
        return None


def is_satisfiable(formulas: Formulas, tree: Tree[int], budget: Budget) -> bool:
    """Whether the formulas have a common model. This saves the cost of exporting their circuit."""
    return not formulas or bool(Trials(formulas, budget).finish("satisfiable", tree))


def find_fault(circuit: Circuit, formulas: Formulas | None, budget: Budget) -> Fault | None:
    """A fault, unless the circuit is normalised, deterministic and equivalent to the formulas, if given."""
    if not is_well_formed(circuit):
        return Fault("malformed")
    if circuit.n_elements >= SHARE_FROM:
        from psddlogic.circuits.queries.transform import share

        if _prove(share(circuit), formulas, budget) is None:
            return None
    return _prove(circuit, formulas, budget)  # Unmerged, so that a fault names the caller's own node.


def _prove(circuit: Circuit, formulas: Formulas | None, budget: Budget) -> Fault | None:
    if formulas is None:
        finding = run("deterministic", circuit.tree.nodes, Clock(budget), _lists(circuit))
    else:
        finding = Trials(formulas, budget).finish("verify", circuit.tree, _lists(circuit))
    if finding is None:
        return None
    kind, node, values = finding
    return Fault(kind, np.array([values.get(bit, 0) for bit in range(circuit.n_bits)], np.int8), node)


def primes_overlap(circuit: Circuit, budget: Budget) -> Flags:
    """For each node of a deterministic circuit, whether two of its primes share a model."""
    flags = np.zeros(circuit.n_nodes, np.bool_)
    flags[run("overlapping primes", circuit.tree.nodes, Clock(budget), _lists(circuit))] = True
    return flags


def quantified(circuit: Circuit, bits: Sequence[int], clock: Clock) -> Circuit:
    """The canonical circuit of the rows that become models when some of the given bits are changed."""
    return Circuit(circuit.tree, *run("quantify", circuit.tree.nodes, clock, _lists(circuit), bits))


def sdd_records(circuit: Circuit, budget: Budget) -> list[SddRecord]:
    """The canonical SDD of a deterministic circuit."""
    return list(run("records", circuit.tree.nodes, Clock(budget), _lists(circuit)))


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
    result = run("normalise", tree.nodes, Clock(budget), _lists(builder.circuit()))
    return result - first if isinstance(result, int) else Circuit(tree, *result)


def _lists(circuit: Circuit) -> tuple[list[int], list[int], list[int]]:
    return circuit.start.tolist(), circuit.prime.tolist(), circuit.sub.tolist()
