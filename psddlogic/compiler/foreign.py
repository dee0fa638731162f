"""SDDs that users made with PySDD in their own process."""

from __future__ import annotations

import sys
from typing import Any, cast

from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.child.records import records
from psddlogic.compiler.client import circuit_of_records
from psddlogic.vtrees.tree import Tree


def is_sdd_node(value: object) -> bool:
    """Whether a value is a PySDD node, found without importing PySDD."""
    return "pysdd.sdd" in sys.modules and isinstance(value, sys.modules["pysdd.sdd"].SddNode)


def circuit_of_node(node: Any, budget: Budget) -> Circuit:
    """The circuit of a node over all of its manager's variables, where variable `i` is bit `i - 1`.

    The node is only read, and nothing of it is kept.
    """
    backwards, pending = [], [node.manager.vtree()]
    while pending:
        vtree = pending.pop()
        backwards.append(vtree.var() - 1 if vtree.is_leaf() else None)
        if not vtree.is_leaf():
            pending += [vtree.left(), vtree.right()]
    return cast("Circuit", circuit_of_records(records(node), Tree(backwards[::-1]), budget))
