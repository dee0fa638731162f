"""The steps of the chain learner: order the columns, fit their conditionals, grow, and repeat if cells are missing."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, repeat

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.queries.logical import uniform
from psddlogic.circuits.rows import Rows
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.candidate import History
from psddlogic.learning.chain.copula import first_codes
from psddlogic.learning.chain.features import ChainRows, Coding, codings_of
from psddlogic.learning.chain.growth import ChainSize
from psddlogic.learning.chain.ordering import NormalModel, arranged
from psddlogic.learning.chain.plans import ChainPlan, plan_for
from psddlogic.learning.chain.target import Influence, target_loss
from psddlogic.learning.missing.structural_em import count_draws, made_valid, structural_em
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.proposals import flattened
from psddlogic.learning.workers import Deadline, Workers
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component, log_prob
from psddlogic.vtrees.tree import ColumnTree

_MOST_COLUMNS = 300  # Time grows with the square of the columns, and wider tables suit a vtree that branches.
_WIDE = 52  # Categories with this many states, OTHER among them, waste levels in the learner that works by bits.
_MOST_BINS, _ALL_BINS = 150, 4_000  # For one column, and for all together.
_MOST_CELLS = 1_500_000  # Rows times columns from which the structure is learned. Counts come from every row.
_MOST_ELEMENTS = 1_000_000, 120_000  # In all, and at one level. They bound the time of learning and of queries.
# Missing cells are drawn again from a small model once, and once more for each of these shares that they exceed.
_MISSING_SHARES = 0.03, 0.3, 0.45, 0.6
_MOST_COPIES = 20_000  # Of repeated rows with missing cells, in all.
_MIXED = 4  # The components of a mixture whose size is left open.
_MOST_ORDERS = 8  # Further components repeat these with other draws, which saves their regressions.
# A target's interactions reach the circuit only through rows, so more are drawn: so many times, up to so many cells.
_MORE_DRAWN, _MOST_DRAWN_CELLS = 4, 4_000_000
_FEW_ROWS = 50  # Too few to hold some out.


def most_bins(n_rows: float, n_columns: int) -> int:
    """The bins for each of some numeric columns. Regressions smooth across bins, so fine ones cost only time."""
    return int(max(min(2.6 * n_rows**0.4, _MOST_BINS, _ALL_BINS / max(n_columns, 1)), 4))


def is_chain(vtree: ColumnTree | None) -> bool:
    """Whether the user's vtree, if any, is right-linear."""
    return vtree is None or vtree.is_chain


def suits(schema: Schema, has_target: bool) -> bool:
    """Whether a table is one for this learner, which is the only one that can serve a target."""
    has_wide = any(column.density is not None or len(column.categories) + 1 >= _WIDE for column in schema.columns)
    return (has_wide or has_target) and len(schema.columns) <= _MOST_COLUMNS


def learn_chain(
    compiled: CompiledRules,
    everything: Sample,
    validation: Sample | None,
    vtree: ColumnTree | None,
    target: int | None,
    n_components: int | None,
    pool: Workers,
    rng: np.random.Generator,
    history: History,
) -> list[Component] | None:
    """The components of a model, or None if the rules fit on no chain."""
    schema, k = compiled.schema, n_components or _MIXED
    sample = everything.trimmed().thinned(_MOST_CELLS // len(schema.columns), rng)
    rows = _first_rows(schema, sample, rng)
    size, normal = _size(rows.weights.sum(), rows.codings), NormalModel(rows.codings, rows.codes, rows.weights)
    plan = _first_plan(compiled, vtree, normal, size)
    if plan is None:
        return None
    if not sample.is_complete:
        rounds = 1 + int(np.searchsorted(_MISSING_SHARES, (rows.known < 0).mean()))
        rows = _filled_in(plan, rows, size, rounds, pool.with_half_the_time(), rng)
    orders = _varied_orders(plan.order, normal, rng)
    if target is not None:
        drawn = min(_MORE_DRAWN * size.drawn, max(_MOST_DRAWN_CELLS // len(schema.columns), size.drawn))
        size, plan = size._replace(drawn=drawn), plan.aimed_at(target, normal)
        if vtree is None:
            plan, orders = _for_target(compiled, plan, target, rows, normal, size, pool.with_half_the_time(), rng)
        if (rows.known[target] < 0).any():  # The target's gaps were filled by a model that predicts it less well.
            rows = _filled_in(plan, rows, size, 1, pool.with_half_the_time(), rng)
    chains = [(plan, plan.fitted(rows, pool))]
    for order in islice(orders, min(k, _MOST_ORDERS) - 1 if vtree is None else 0):
        if other := pool.run_here(partial(plan_for, compiled, normal, order)):
            other = other if target is None else other.aimed_at(target, normal)
            chains.append((other, other.fitted(rows, pool)))
    tasks = [partial(each.grown, chain, size, _seed(rng), pool.deadline) for each, chain in islice(cycle(chains), k)]
    members = [member for member in pool.run("Growing", tasks) if member]
    if not members:  # Time ran out.
        size = ChainSize(0, 1, 0)
        members = [plan.grown(chains[0][1], size, 0, Deadline())]
    is_counted = sample.same_as(everything)
    circuits = [made if is_counted else made.recounted(everything) for made, _ in members]
    components = [Component(made.circuit, made.log_theta, -np.log(k)) for made in islice(cycle(circuits), k)]
    score = members[0][1] if validation is None else validation.mean(log_prob(components, validation.rows))
    elements = sum(component.circuit.n_elements for component in components)
    history.choose(history.add("chain of columns" if vtree is None else "given", size.contexts, elements, score, k))
    return components


def _first_rows(schema: Schema, sample: Sample, rng: np.random.Generator) -> ChainRows:
    """A sample's rows, with first completions that may break the rules."""
    draws = count_draws(sample, 1, _MOST_COPIES)
    shuffled = rng.permutation(np.arange(sample.rows.n).repeat(draws))
    known, weights = _codes(schema, sample.rows)[:, shuffled], (sample.weights / draws)[shuffled]
    codings = codings_of(list(schema.columns), known, weights)
    return ChainRows(codings, known, first_codes(codings, known, rng) if (known < 0).any() else known, weights)


def _size(n_rows: float, codings: list[Coding]) -> ChainSize:
    """The size that some rows repay. The proportions were chosen on held-out rows of three public tables."""
    elements = int(min(450 * n_rows**0.5, _MOST_ELEMENTS[0] / len(codings), _MOST_ELEMENTS[1]))
    contexts = min(elements // 15, math.prod(sorted(len(coding.counts) for coding in codings)[1:]))
    return ChainSize(contexts, elements, 30 * contexts)


def _codes(schema: Schema, rows: Rows) -> Offsets:
    return np.array([schema.unpack(rows, column) for column in range(len(schema.columns))], np.int64)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


def _first_plan(
    compiled: CompiledRules, vtree: ColumnTree | None, normal: NormalModel, size: ChainSize
) -> ChainPlan | None:
    """The user's order, or else the best one for the data, or else the rules' own, if the rules fit on it."""
    if vtree is None and (plan := plan_for(compiled, normal, normal.order(size.contexts))):
        return plan
    leaves = (flattened(compiled.vtree) if vtree is None else vtree).leaves
    return plan_for(compiled, normal, list(map(compiled.schema.index, leaves)))


def _varied_orders(best: list[int], normal: NormalModel, rng: np.random.Generator) -> Iterator[list[int]]:
    """Orders for the further components of a mixture. Each forgets other things, so their errors average out."""
    yield best[::-1]
    while True:
        yield arranged(normal.partial, rng.random(len(best)), rng)


def _for_target(
    compiled: CompiledRules,
    usual: ChainPlan,
    target: int,
    rows: ChainRows,
    normal: NormalModel,
    size: ChainSize,
    pool: Workers,
    rng: np.random.Generator,
) -> tuple[ChainPlan, Iterator[list[int]]]:
    """The plan under which held-out rows are predicted best, and orders of its kind for the rest of a mixture.

    The target is mostly best last. But contexts must then remember a sum for each class, so one of many classes may be
    better first, where each gets its own model of the rest. And one that a few columns look up is best beside them.
    """
    others = _varied_orders(usual.order, normal, rng)
    influence = pool.run_here(partial(Influence.on, target, rows, normal)) if len(usual.order) > 1 else None
    if influence is None:
        return usual, others
    # The rules may not fit on the order that suits the interactions.
    last = plan_for(compiled, normal, influence.order()) or plan_for(compiled, normal, _moved(usual.order, target, -1))
    choices = [(last, map(influence.order, repeat(rng))), (usual, others)]
    if not rows.codings[target].scales:
        first = plan_for(compiled, normal, _moved(usual.order, target, 0))
        choices.append((first, (_moved(order, target, 0) for order in others)))
    fitting = [(plan.aimed_at(target, normal), orders) for plan, orders in choices if plan is not None]
    if np.count_nonzero(rows.known[target] >= 0) < _FEW_ROWS:
        return fitting[0]
    return min(fitting, key=lambda choice: _held_out_loss(choice[0], target, rows, size, pool, rng))


def _moved(order: list[int], column: int, end: int) -> list[int]:
    """The order with a column at its start (0) or its end (-1)."""
    rest = [other for other in order if other != column]
    return [column, *rest] if end == 0 else [*rest, column]


def _held_out_loss(
    plan: ChainPlan, target: int, rows: ChainRows, size: ChainSize, pool: Workers, rng: np.random.Generator
) -> float:
    """The loss on the target in a quarter of the rows under a small model of the rest, or infinity if time is up."""
    is_held = (np.arange(len(rows.weights)) % 4 == 0) & (rows.known[target] >= 0)
    if (model := _small_model(plan, rows.take(~is_held), size, pool, rng)) is None:
        return math.inf
    return target_loss(model[0], plan.schema, target, rows.take(is_held))


def _small_model(
    plan: ChainPlan, rows: ChainRows, size: ChainSize, pool: Workers, rng: np.random.Generator
) -> list[Component] | None:
    """A model of a quarter of the size, or None if time ran out."""
    small = ChainSize(*(amount // 4 + 1 for amount in size))
    grown = pool.run_here(partial(plan.grown, plan.fitted(rows, pool), small, _seed(rng), pool.deadline))
    return None if grown is None else [Component(grown[0].circuit, grown[0].log_theta)]


def _filled_in(
    plan: ChainPlan, rows: ChainRows, size: ChainSize, rounds: int, pool: Workers, rng: np.random.Generator
) -> ChainRows:
    """The rows with better completions, from some rounds of structural EM with small models."""
    schema, n = plan.schema, len(rows.weights)

    def small_model(completed: list[Rows]) -> list[Component] | None:
        return _small_model(plan, replace(rows, codes=_codes(schema, completed[0])), size, pool, rng)

    incomplete, completed = schema.pack(rows.known, n), schema.pack(rows.codes, n)
    if plan.rules is not None:
        completed = made_valid(incomplete, completed, [Component(plan.rules, uniform(plan.rules))], rng)
    return replace(rows, codes=_codes(schema, structural_em([incomplete], [completed], small_model, rounds, rng)[0]))
