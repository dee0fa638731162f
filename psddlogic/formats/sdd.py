"""The .sdd format, trimmed as PySDD writes it or untrimmed as LearnPSDD does. Variable `i` is bit `i - 1`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.child.records import SddRecord
from psddlogic.compiler.client import circuit_of_records, sdd_records
from psddlogic.files import PathLike
from psddlogic.formats.lines import NodeFile, write_nodes
from psddlogic.vtrees.tree import Tree

_FORMS = {"F": "id", "T": "id", "L": "id vtree literal", "D": "id vtree k', then k times 'prime sub"}


def read_sdd(
    path: PathLike, tree: Tree[int] | None = None, *, n_bits: int = 0, budget: Budget | None = None
) -> Circuit:
    """The circuit of the SDD in a file.

    Without the `tree` that goes with the file, one is rebuilt from the nodes, over the variables up to the
    highest that they mention, or over `n_bits` if that is more.
    """
    file = NodeFile(path, "sdd")
    records = [_record(file, fields) for fields in file]
    file.check_count()
    leaves = {abs(record.literal) - 1: record.position for record in records if record.literal}
    if tree is None:
        tree = _rebuilt_tree(records, leaves, _spans(file, records, leaves), n_bits)
    else:
        _spans(file, records, {bit: rank for rank, bit in enumerate(tree.leaves)})
    circuit = circuit_of_records(records, tree, budget or Budget())
    if isinstance(circuit, int):
        raise file.error("Two elements of this node hold for the same row, so it is not deterministic.", circuit)
    return circuit


def _record(file: NodeFile, fields: list[str]) -> SddRecord:
    kind, size = fields[0], len(fields)
    if kind == "D" and size > 4 and size == 4 + 2 * file.integer(fields[3]):
        elements = zip(file.nodes(fields[4::2]), file.nodes(fields[5::2]), strict=True)
        return SddRecord(kind, file.integer(fields[2]), elements=tuple(elements))
    if kind in ("L", "T") and size == 4:  # A terminal may keep the vtree and variable that it had in a PSDD.
        return SddRecord(kind, file.integer(fields[2]), file.literal(fields[3]))
    if kind in ("F", "T") and size == 2:
        return SddRecord(kind)
    raise file.unreadable(fields, _FORMS)


def _spans(file: NodeFile, records: list[SddRecord], ranks: dict[int, int]) -> list[tuple[float, float]]:
    """The lowest and highest rank of each node's variables, which must put its primes before its subs."""
    spans: list[tuple[float, float]] = []
    for number, record in enumerate(records):
        if record.literal:
            if (rank := ranks.get(abs(record.literal) - 1)) is None:
                raise file.error(f"The vtree has no variable {abs(record.literal)}.", number)
            spans.append((rank, rank))
            continue
        primes, subs = ([spans[element[side]] for element in record.elements] for side in (0, 1))
        if primes and max(high for _, high in primes) >= min(low for low, _ in subs):
            raise file.error(
                "This node is not normalised: its primes do not lie left of its subs in the vtree.", number
            )
        lows, highs = zip((math.inf, -math.inf), *primes, *subs, strict=True)
        spans.append((min(lows), max(highs)))
    return spans


def _rebuilt_tree(
    records: list[SddRecord], leaves: dict[int, int], spans: list[tuple[float, float]], n_bits: int
) -> Tree[int]:
    """A vtree that fits the records, for a file that comes without one.

    The leaves stand in the order of their positions. Between two neighbours is a join, and the join whose decision
    nodes span the most leaves is the highest. Variables that the file never mentions are joined on last.
    """
    extents: dict[int, tuple[float, float]] = {}
    for record, (low, high) in zip(records, spans, strict=True):
        if record.kind == "D":
            known = extents.get(record.position, (low, high))
            extents[record.position] = min(low, known[0]), max(high, known[1])
    marks = sorted([(position, -1) for position in extents] + [(position, bit) for bit, position in leaves.items()])
    marks += [(0, bit) for bit in range(max(n_bits, max(leaves, default=-1) + 1)) if bit not in leaves]
    nodes: list[int | None] = []
    waiting: list[float] = []  # The widths of the joins whose right side is not finished.
    width = 0.0
    for position, bit in marks:
        if bit < 0:
            width = max(width, extents[position][1] - extents[position][0])
            continue
        if nodes:
            width = width if bit in leaves else math.inf
            while waiting and waiting[-1] < width:
                waiting.pop()
                nodes.append(None)
            waiting.append(width)
        nodes.append(bit)
        width = 0.0
    return Tree(nodes + [None] * len(waiting))


def write_sdd(path: PathLike, circuit: Circuit, labels: Sequence[str] = (), budget: Budget | None = None) -> None:
    """Write a circuit's support as the canonical SDD on its tree, which `write_vtree` writes."""
    lines = []
    for number, (kind, position, literal, elements) in enumerate(sdd_records(circuit, budget or Budget())):
        pairs = " ".join(f"{prime} {sub}" for prime, sub in elements)
        rest = {"L": f" {position} {literal}", "D": f" {position} {len(elements)} {pairs}"}.get(kind, "")
        lines.append(f"{kind} {number}{rest}")
    write_nodes(path, "sdd", lines, labels)
