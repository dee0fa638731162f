"""Compilation and verification, as the rest of the package sees them: plain arrays in and out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from psddlogic.arrays import Bits
from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.process import run
from psddlogic.logic.formula import Formula
from psddlogic.vtrees.tree import Tree

__all__ = ["Budget", "Fault", "compile_formulas", "find_fault", "is_satisfiable"]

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
    start, prime, sub = run("compile", tree.nodes, budget, _plain(formulas))
    return Circuit(tree, np.array(start, np.int64), np.array(prime, np.int32), np.array(sub, np.int32))


def is_satisfiable(formulas: Sequence[Formula], tree: Tree[int], budget: Budget) -> bool:
    """Whether the formulas have a common model. This saves the cost of exporting their circuit."""
    return not formulas or bool(run("satisfiable", tree.nodes, budget, _plain(formulas)))


def find_fault(circuit: Circuit, formulas: Sequence[Formula] | None, budget: Budget) -> Fault | None:
    """A fault, unless the circuit is normalised, deterministic and equivalent to the formulas, if given."""
    if not _is_well_formed(circuit):
        return Fault("malformed")
    if circuit.n_elements >= SHARE_FROM:
        from psddlogic.circuits.transform import share

        if _prove(share(circuit), formulas, budget) is None:
            return None
    return _prove(circuit, formulas, budget)


def _prove(circuit: Circuit, formulas: Sequence[Formula] | None, budget: Budget) -> Fault | None:
    arrays = circuit.start.tolist(), circuit.prime.tolist(), circuit.sub.tolist()
    finding = run(
        "verify", circuit.tree.nodes, budget, *arrays, None if formulas is None else _plain(formulas)
    )
    if finding is None:
        return None
    kind, node, values = finding
    row = None if values is None else np.array([values.get(bit, 0) for bit in range(circuit.n_bits)], np.int8)
    return Fault(kind, row, node)


def _is_well_formed(circuit: Circuit) -> bool:
    """Whether the arrays fit together, with children before parents."""
    start, prime, sub = circuit.start, circuit.prime, circuit.sub
    if (
        sorted(circuit.tree.leaves) != list(range(circuit.n_bits))
        or not start.ndim == prime.ndim == sub.ndim == 1
        or circuit.root <= circuit.unit
        or not start[-1] == len(prime) == len(sub)
        or start[: circuit.unit + 2].any()
        or (start[1:] < start[:-1]).any()
    ):
        return False
    return bool(((np.minimum(prime, sub) >= 0) & (np.maximum(prime, sub) < circuit.owners())).all())


def _plain(formulas: Iterable[Formula]) -> list[list[tuple[object, ...]]]:
    """The gates as bare tuples, which pickle several times faster."""
    return [list(map(tuple, formula.gates)) for formula in formulas]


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
