"""The steps of the chain learner: order the columns, fit their conditionals, grow, and repeat if cells are missing."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.circuits.automaton import FORBIDDEN, automaton_of
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import uniform
from psddlogic.circuits.rows import Rows
from psddlogic.compiler.client import compile_if_small
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.candidate import History
from psddlogic.learning.chain.assembly import CountedCircuit, assemble, chain_tree
from psddlogic.learning.chain.conditionals import Conditional, fit_conditional
from psddlogic.learning.chain.copula import first_codes
from psddlogic.learning.chain.features import Coding, codings_of, covariance
from psddlogic.learning.chain.growth import Chain, ChainSize, grow
from psddlogic.learning.chain.ordering import NormalModel
from psddlogic.learning.chain.regression import Design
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
_RULES_SIZE = 300_000  # Rules that need more elements on a chain are left to the other learner.
# Missing cells are drawn again from a small model once, and once more for each of these shares that they exceed.
_MISSING_SHARES = 0.03, 0.3, 0.45, 0.6
_MOST_COPIES = 20_000  # Of repeated rows with missing cells, in all.
_MIXED = 4  # The components of a mixture whose size is left open.


def most_bins(n_rows: float, n_columns: int) -> int:
    """The bins for each of some numeric columns. Regressions smooth across bins, so fine ones cost only time."""
    return int(max(min(2.6 * n_rows**0.4, _MOST_BINS, _ALL_BINS / max(n_columns, 1)), 4))


def is_chain(vtree: ColumnTree | None) -> bool:
    """Whether the user's vtree, if any, is right-linear."""
    return vtree is None or vtree.is_chain


def suits(schema: Schema) -> bool:
    """Whether a table is one for this learner."""
    has_wide = any(column.density is not None or len(column.categories) + 1 >= _WIDE for column in schema.columns)
    return has_wide and len(schema.columns) <= _MOST_COLUMNS


@dataclass(frozen=True, eq=False)
class _ChainPlan:
    """An order of the columns, with the rules' automaton and circuit on it. Lists are by position in the chain."""

    schema: Schema
    order: list[int]
    codings: list[Coding]
    parents: list[list[int]]
    tables: list[Offsets]
    rules: Circuit | None


def learn_chain(
    compiled: CompiledRules,
    everything: Sample,
    validation: Sample | None,
    vtree: ColumnTree | None,
    n_components: int | None,
    pool: Workers,
    rng: np.random.Generator,
    history: History,
) -> list[Component] | None:
    """The components of a model, or None if the rules fit on no chain."""
    schema = compiled.schema
    sample = everything.trimmed().thinned(_MOST_CELLS // len(schema.columns), rng)
    draws = count_draws(sample, 1, _MOST_COPIES)
    shuffled = rng.permutation(np.arange(sample.rows.n).repeat(draws))
    known, weights = _codes(schema, sample.rows)[:, shuffled], (sample.weights / draws)[shuffled]
    codings = codings_of(list(schema.columns), known, weights)
    codes = first_codes(codings, known, rng) if (known < 0).any() else known
    size = _size(weights.sum(), codings)
    plan = _plan(compiled, vtree, codings, NormalModel(codings, codes, weights), size.contexts)
    if plan is None:
        return None
    if not sample.is_complete:
        codes = _filled_in(plan, known, codes, weights, size, pool.with_half_the_time(), rng)
    chain, k = _fitted(plan, codes, weights, pool), n_components or _MIXED
    tasks = [partial(_grown, plan, chain, size, int(rng.integers(1 << 63)), pool.deadline) for _ in range(k)]
    members = [member for member in pool.run("Growing", tasks) if member]
    if not members:  # Time ran out.
        size = ChainSize(0, 1, 0)
        members = [_grown(plan, chain, size, 0, Deadline())]
    is_counted = sample.same_as(everything)
    circuits = [made if is_counted else made.recounted(everything) for made, _ in members]
    components = [Component(made.circuit, made.log_theta, -np.log(k)) for made in circuits]
    components = [components[index % len(components)] for index in range(k)]
    score = members[0][1] if validation is None else validation.mean(log_prob(components, validation.rows))
    elements = sum(component.circuit.n_elements for component in components)
    history.choose(history.add("chain of columns" if vtree is None else "given", size.contexts, elements, score, k))
    return components


def _size(n_rows: float, codings: list[Coding]) -> ChainSize:
    """The size that some rows repay. The proportions were chosen on held-out rows of three public tables."""
    elements = int(min(450 * n_rows**0.5, _MOST_ELEMENTS[0] / len(codings), _MOST_ELEMENTS[1]))
    contexts = min(elements // 15, math.prod(sorted(len(coding.counts) for coding in codings)[1:]))
    return ChainSize(contexts, elements, 30 * contexts)


def _codes(schema: Schema, rows: Rows) -> Offsets:
    return np.array([schema.unpack(rows, column) for column in range(len(schema.columns))], np.int64)


def _plan(
    compiled: CompiledRules, vtree: ColumnTree | None, codings: list[Coding], normal: NormalModel, contexts: int
) -> _ChainPlan | None:
    """The user's order, or else the best one for the data, or else the rules' own, if the rules fit on it."""
    schema = compiled.schema
    order = normal.order(contexts) if vtree is None else list(map(schema.index, vtree.leaves))
    tables, rules = [np.zeros((1, len(codings[column].counts)), np.int64) for column in order], None
    if any(formula.bits() or formula.gates[-1].op != "and" for formula in compiled.rules.lowered.values()):
        rules = _on_chain(compiled, order)
        if rules is None and vtree is None:
            order = list(map(schema.index, flattened(compiled.vtree).leaves))
            rules = _on_chain(compiled, order)
        automaton = rules and automaton_of(rules, list(map(schema.state_literals, range(len(order)))))
        if not automaton:
            return None
        tables = automaton.tables
    parents = [normal.parents(order, position) for position in range(len(order))]
    return _ChainPlan(schema, order, [codings[column] for column in order], parents, tables, rules)


def _on_chain(compiled: CompiledRules, order: list[int]) -> Circuit | None:
    return compile_if_small(compiled.rules.conjuncts, chain_tree(compiled.schema, order), compiled.budget, _RULES_SIZE)


def _filled_in(
    plan: _ChainPlan,
    known: Offsets,
    first: Offsets,
    weights: Floats,
    size: ChainSize,
    pool: Workers,
    rng: np.random.Generator,
) -> Offsets:
    """The `known` codes completed by structural EM with small models, which starts from the `first` completions."""
    schema, small = plan.schema, ChainSize(*(amount // 4 + 1 for amount in size))

    def small_model(completed: list[Rows]) -> list[Component] | None:
        chain = _fitted(plan, _codes(schema, completed[0]), weights, pool)
        grown = pool.run_here(partial(_grown, plan, chain, small, int(rng.integers(1 << 63)), pool.deadline))
        return None if grown is None else [Component(grown[0].circuit, grown[0].log_theta)]

    incomplete, completed = schema.pack(known, len(weights)), schema.pack(first, len(weights))
    if plan.rules is not None:
        completed = made_valid(incomplete, completed, [Component(plan.rules, uniform(plan.rules))], rng)
    rounds = 1 + int(np.searchsorted(_MISSING_SHARES, (known < 0).mean()))
    return _codes(schema, structural_em([incomplete], [completed], small_model, rounds, rng)[0])


def _grown(
    plan: _ChainPlan, chain: Chain, size: ChainSize, seed: int, deadline: Deadline
) -> tuple[CountedCircuit, float]:
    """A circuit of some size, and its leave-one-out score."""
    levels, score = grow(chain, size, seed, deadline)
    return assemble(plan.schema, plan.order, levels, [coding.counts for coding in plan.codings]), score


def _fitted(plan: _ChainPlan, all_codes: Offsets, weights: Floats, pool: Workers) -> Chain:
    """The conditionals of complete rows. Where time runs out, a column's has no parents."""
    codes = all_codes[plan.order]
    products = covariance([coding.features for coding in plan.codings], codes, weights)
    ends = np.cumsum([0, *(coding.features.shape[1] for coding in plan.codings)])
    nodes = [np.zeros(len(weights), np.int64)]
    for table, line in zip(plan.tables, codes, strict=True):
        nodes.append(table[nodes[-1], line])

    def fit(position: int, parents: list[int]) -> Conditional:
        chosen = np.concatenate([ends[:0], *(np.arange(ends[parent], ends[parent + 1]) for parent in parents)])
        design = Design(
            [plan.codings[parent] for parent in parents], codes[parents], weights, products[np.ix_(chosen, chosen)]
        )
        allowed = (plan.tables[position] != FORBIDDEN).astype(np.float32)
        return fit_conditional(plan.codings[position], design, parents, codes[position], nodes[position], allowed)

    fitted = pool.run("Regressing", [partial(fit, *pair) for pair in enumerate(plan.parents)])
    conditionals = [model or fit(position, []) for position, model in enumerate(fitted)]
    return Chain(plan.codings, conditionals, plan.tables, codes, weights)
