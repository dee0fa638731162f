"""The SDD of some formulas and clauses, by the strategy that suits them."""

from __future__ import annotations

from collections.abc import Sequence

from psddlogic.compiler.child.bottom_up import BottomUpCompiler
from psddlogic.compiler.child.manager import Manager, Node
from psddlogic.compiler.child.recoding import LogEncoding, wide_columns
from psddlogic.compiler.child.records import Gates, Recipe

_STRIDE = 20_000  # Nodes of a trace between looks at the limits.


def conjoin(manager: Manager, recipe: Recipe) -> Node:
    """The conjunction of a recipe's parts. SDDs are canonical, so the strategy changes only the cost."""
    compiler, formulas = BottomUpCompiler(manager), recipe.formulas
    ready = [_from_trace(manager, recipe)] if recipe.trace else []
    if columns := wide_columns(formulas, manager.tree):
        formulas, ready = [], [*ready, _through_log_encoding(manager, formulas, columns)]
    ready += [compiler.join("or", [manager.literal(*divmod(literal, 2)) for literal in c]) for c in recipe.clauses]
    return compiler.compile(formulas, ready)


def _from_trace(manager: Manager, recipe: Recipe) -> Node:
    """The SDD of a top-down search."""
    nodes, conjoin, disjoin = [manager.false, manager.true], manager.sdd.conjoin, manager.sdd.disjoin
    trace = recipe.trace
    literals = {bit: [manager.literal(bit, 0), manager.literal(bit, 1)] for bit in set(trace[::3]) if bit >= 0}
    for bit in literals.keys() & recipe.equal_literals.keys():
        for value in 0, 1:
            equals = [manager.literal(literal >> 1, literal & 1 == value) for literal in recipe.equal_literals[bit]]
            literals[bit][value] &= BottomUpCompiler(manager).join("and", equals)
    for first in range(0, len(trace), 3 * _STRIDE):
        numbers = iter(trace[first : first + 3 * _STRIDE])
        for bit, a, b in zip(numbers, numbers, numbers, strict=True):
            if bit < 0:
                nodes.append(conjoin(nodes[a], nodes[b]))
            elif a and b:
                zero, one = literals[bit]
                nodes.append(disjoin(conjoin(zero, nodes[a]), conjoin(one, nodes[b])))
            else:
                nodes.append(conjoin(literals[bit][not a], nodes[a or b]))
        manager.end_step()
    return nodes[-1]


def _through_log_encoding(manager: Manager, formulas: Sequence[Gates], columns: dict[int, list[int]]) -> Node:
    """Compile in a second manager, where the `wide_columns` have few bits, and translate the result back."""
    encoding = LogEncoding(manager.tree, list(columns.values()))
    small = Manager(encoding.tree, manager.most_size, manager.most_work)
    rules = [gates for position, gates in enumerate(formulas) if position not in columns]
    node = BottomUpCompiler(small).compile(encoding.encode(small, rules))
    manager.add_work(small.work())
    compiler = BottomUpCompiler(manager)
    one_hot = compiler.compile([formulas[position] for position in columns])
    return compiler.join("and", [encoding.decode(small, node, manager), one_hot])
