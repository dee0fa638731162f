"""The SDD of some formulas, by the strategy that suits them."""

from __future__ import annotations

from collections.abc import Sequence

from psddlogic.compiler.child.bottom_up import BottomUpCompiler
from psddlogic.compiler.child.clauses import Gates
from psddlogic.compiler.child.manager import Manager, Node
from psddlogic.compiler.child.recoding import LogEncoding, wide_columns
from psddlogic.compiler.child.top_down import TopDownCompiler


class _TopDownFinished(Exception):
    """Stops the bottom-up compiler, because the top-down one has the result."""

    def __init__(self, node: Node) -> None:
        self.node = node


def conjoin(manager: Manager, formulas: Sequence[Gates]) -> Node:
    """The conjunction of formulas over bits. SDDs are canonical, so the strategy changes only the cost."""
    if columns := wide_columns(formulas, manager.tree):
        return _through_log_encoding(manager, formulas, columns)
    return _from_both_ends(manager, formulas)


def _from_both_ends(manager: Manager, formulas: Sequence[Gates]) -> Node:
    """Compile bottom-up, and clauses top-down too. Either can be far slower, so they take turns until one ends."""
    top_down = TopDownCompiler.of(manager, formulas)

    def end_step() -> None:
        if top_down and (node := top_down.advance(manager.work())) is not None:
            raise _TopDownFinished(node)
        manager.end_step()

    try:
        end_step()
        return BottomUpCompiler(manager, end_step).compile(formulas)
    except _TopDownFinished as finished:
        return finished.node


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
