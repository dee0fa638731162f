"""Which states some valid row has. Those of which a column has only one are the backbone."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.circuits.literals import bit_of, literal_of, truth_of
from psddlogic.reasoning.problem import Problem


class _Witnesses(NamedTuple):
    """The literals that are possible with no choice made, and rows of bits that have them all."""

    literals: Offsets
    rows: Flags


_WITNESSES: WeakKeyDictionary[Problem, _Witnesses] = WeakKeyDictionary()


def possible_literals(problem: Problem, nodes: Sequence[int]) -> Flags:
    """For each literal, whether it is that of a state which some row with the nodes has. There must be such a row."""
    schema = problem.schema
    is_kept = problem.rules is problem.written  # Only then may later questions gain from the rows without choices.
    if (witnesses := _WITNESSES.get(problem)) is None:
        lines = map(schema.state_literals, range(len(problem.rules.schema.columns)))
        witnesses = _search(problem, [] if is_kept else nodes, np.fromiter(chain.from_iterable(lines), np.int64))
    literals, rows = witnesses
    if is_kept:
        _WITNESSES[problem] = witnesses
    if is_kept and nodes:
        chosen = np.array(nodes)
        are_literals = (chosen < schema.n_literals).all()
        rows = rows[(rows[:, bit_of(chosen)] == truth_of(chosen)).all(axis=1)] if are_literals else rows[:0]
        is_seen = np.column_stack([~np.all(rows, axis=0), np.any(rows, axis=0)]).ravel()[literals]
        literals = np.append(literals[is_seen], _search(problem, nodes, literals[~is_seen]).literals)
    is_possible = np.zeros(schema.n_literals, np.bool_)
    is_possible[literals] = True
    return is_possible


def _search(problem: Problem, nodes: Sequence[int], literals: Offsets) -> _Witnesses:
    """Those of some literals that a row with the nodes has. Each row is steered to as many as it can take."""
    n_bits, rows, seen = problem.schema.n_bits, [], [literals[:0]]
    all_false = literal_of(np.arange(n_bits), 0)
    pending = np.random.default_rng(0).permutation(literals)  # In order, they would all be stuck on the same group.
    while len(pending):
        wanted = all_false.copy()
        wanted[bit_of(pending)] = pending
        problem.prefer(wanted)
        tried = next((n for n, literal in enumerate(pending.tolist()) if problem.satisfiable([*nodes, literal])), None)
        if tried is None:
            break
        rows.append(problem.model())
        pending = pending[tried:]
        is_seen = rows[-1][bit_of(pending)] == truth_of(pending)
        seen.append(pending[is_seen])
        pending = pending[~is_seen]
    return _Witnesses(np.concatenate(seen), np.array(rows, np.bool_).reshape(len(rows), n_bits))
