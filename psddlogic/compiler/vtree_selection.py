"""The choice of a vtree from the structure of the rules.

A few candidates are compiled in turn, each within a fixed amount of work, so the choice never depends on a clock. Most
are elimination trees, which decide on one variable at a time and are the best to learn on. The thresholds here trade
the time of the search against the size of the circuit, and never change its meaning.
"""

from __future__ import annotations

from collections.abc import Iterator

from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.candidates import CandidateVtrees
from psddlogic.compiler.trials import QUICK_WORK, Attempt, Trials
from psddlogic.logic.clauses import Formulas
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.shapes import balanced
from psddlogic.vtrees.tree import Tree

FIRST_WORK, SECOND_WORK, LAST_WORK = 300_000, 900_000, 4_000_000  # For a candidate, in each of three rounds.
VERY_FEW_LITERALS = 3_000  # Up to here, an attempt from the bottom up costs little even if it fails.
SMALL = 2_500  # With so few elements, besides some for each bit, a search costs more than it could save.
WORTH_COMPILING = 0.7  # The share of its estimated size to which sifting must bring an order.
BALANCED_GAIN = 3  # A balanced vtree is worse to learn on, so its circuit must be this many times smaller to win.
# Steps of sifting from one order: at least, for each element of the best circuit so far, and at most.
LEAST_SIFTING, SIFTING_PER_ELEMENT, MOST_SIFTING = 10_000_000, 200, 200_000_000
CHEAP_SIFTING = 40_000_000  # About a tenth of a second.
SIFTING_PER_COLUMN = 20_000  # Steps that take as long as making a column's part of a tree.


def choose_circuit(formulas: Formulas, schema: Schema, clock: Clock) -> Circuit:
    """The circuit of formulas over bits, the schema's domain among them, on a vtree chosen for them."""
    trials, best = Trials(formulas, clock), None
    if trials.has_few_clauses:
        written = CandidateVtrees(trials.conjuncts, schema, clock)
        if not written.has_structure:
            return trials.circuit(schema.bit_vtree(balanced(schema.names)))
        if len(trials.conjuncts.clauses.literals) <= VERY_FEW_LITERALS or written.is_thin:
            # Long rules, as on columns of many states, take work on any vtree, so the allowance grows with them.
            work = (QUICK_WORK if trials.suits_top_down else FIRST_WORK) + written.unavoidable_work
            best = trials.bottom_up(written.tree(written.orders[0]), work)
        if best and best.size < SMALL + 8 * schema.n_bits:
            return best.circuit()
    return _search(trials, CandidateVtrees(trials.conjuncts, schema, clock, trials.simplified), best)


def _search(trials: Trials, candidates: CandidateVtrees, best: Attempt | None) -> Circuit:
    """The smallest circuit found, from the best orders and from what sifting makes of them."""
    attempt = trials.top_down if trials.suits_top_down else trials.bottom_up
    trees = [candidates.tree(candidates.orders[0])]
    least = 4 * len(trees[0].leaves)  # No tree does much better than a few elements for each bit.
    work = _allowed(best, FIRST_WORK + candidates.unavoidable_work)
    best = _smaller(best, attempt(trees[0], 3 * work if trials.suits_top_down else work))
    best = best or trials.bottom_up(trees[0], work)
    # Sifting can end in a poor local optimum, so it starts afresh while that is cheap.
    starts = [*candidates.orders[:2], *candidates.orders[:1] * 3] if trials.suits_top_down else candidates.orders[:1]
    spent = 0
    for seed, order in enumerate(starts if candidates.has_structure else ()):
        if best and (best.size < least or (seed > 1 and spent > CHEAP_SIFTING)):
            break
        steps = min(LEAST_SIFTING + SIFTING_PER_ELEMENT * (best.size if best else FIRST_WORK), MOST_SIFTING)
        sifted, share = candidates.sifted(order, steps, seed)
        spent += steps + SIFTING_PER_COLUMN * len(order)
        is_worthwhile = share < WORTH_COMPILING or not trials.conjuncts.others  # Clauses alone are cheap to try.
        if is_worthwhile and (tree := candidates.tree(sifted)) not in trees:
            trees.insert(0, tree)
            best = _smaller(best, attempt(tree, _allowed(best, SECOND_WORK)))
    if not best:
        attempts = (trials.attempt(tree, allowed) for tree, allowed in _schedule(candidates, trees))
        best = next(filter(None, attempts), None)
    if not best:
        return trials.circuit(trees[0])
    if not trials.suits_top_down and best.size >= SMALL + least:
        other = trials.bottom_up(candidates.balanced_tree, min(best.work, SECOND_WORK))
        best = other if other and BALANCED_GAIN * other.size < best.size else best
    return best.circuit()


def _schedule(candidates: CandidateVtrees, trees: list[Tree[int]]) -> Iterator[tuple[Tree[int], int]]:
    """Trees to try in turn once the first have failed, each with the work that it is allowed."""
    others = [tree for tree in map(candidates.tree, candidates.orders[1:]) if tree not in trees]
    for work, some in (SECOND_WORK, [*others, trees[-1]]), (LAST_WORK, trees[:2]):
        yield from ((tree, work) for tree in dict.fromkeys([*some, candidates.balanced_tree]))
        yield candidates.bisection_tree, work


def _allowed(best: Attempt | None, otherwise: int) -> int:
    return 2 * best.work if best else otherwise


def _smaller(best: Attempt | None, other: Attempt | None) -> Attempt | None:
    return other if other and (not best or other.size < best.size) else best
