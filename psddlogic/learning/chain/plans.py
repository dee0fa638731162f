"""An order of the columns with the rules on it, and the steps from there to a circuit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.automaton import FORBIDDEN, automaton_of
from psddlogic.circuits.circuit import Circuit
from psddlogic.compiler.client import compile_if_small
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.chain.assembly import CountedCircuit, assemble, chain_tree
from psddlogic.learning.chain.conditionals import Conditional, fit_conditional
from psddlogic.learning.chain.features import ChainRows, covariance
from psddlogic.learning.chain.growth import Chain, ChainSize, grow
from psddlogic.learning.chain.ordering import NormalModel
from psddlogic.learning.chain.regression import Design
from psddlogic.learning.chain.target import MOST_PARENTS, fit_target
from psddlogic.learning.workers import Deadline, Workers
from psddlogic.logic.schema import Schema

_RULES_SIZE = 300_000  # Rules that need more elements on a chain are left to the other learner.


@dataclass(frozen=True, eq=False)
class ChainPlan:
    """An order of the columns, with the rules' automaton and circuit on it. All else is by position in the chain."""

    schema: Schema
    order: list[int]
    parents: list[list[int]]
    tables: list[Offsets]
    rules: Circuit | None
    target: int | None = None

    def aimed_at(self, column: int, normal: NormalModel) -> ChainPlan:
        """The plan with a column as its target, which may depend on every earlier one, and every later one on it."""
        place = self.order.index(column)
        later = [sorted({place, *chosen}) for chosen in self.parents[place + 1 :]]
        parents = [*self.parents[:place], normal.parents(self.order, place, MOST_PARENTS), *later]
        return replace(self, parents=parents, target=place)

    def fitted(self, rows: ChainRows, pool: Workers) -> Chain:
        """The conditionals of complete rows. Where time runs out, a column's has no parents."""
        codings, codes, weights = [rows.codings[column] for column in self.order], rows.codes[self.order], rows.weights
        products = covariance([coding.features for coding in codings], codes, weights)
        ends = np.cumsum([0, *(coding.features.shape[1] for coding in codings)])
        nodes = [np.zeros(len(weights), np.int64)]
        for table, line in zip(self.tables, codes, strict=True):
            nodes.append(table[nodes[-1], line])

        def fit(position: int, parents: list[int]) -> Conditional:
            allowed = (self.tables[position] != FORBIDDEN).astype(np.float32)
            if position == self.target:
                return fit_target(rows.in_order(self.order), position, parents, nodes[position], allowed)
            chosen = np.concatenate([ends[:0], *(np.arange(ends[parent], ends[parent + 1]) for parent in parents)])
            design = Design(
                [codings[parent] for parent in parents], codes[parents], weights, products[np.ix_(chosen, chosen)]
            )
            return fit_conditional(codings[position], design, parents, codes[position], nodes[position], allowed)

        fitted = pool.run("Regressing", [partial(fit, *pair) for pair in enumerate(self.parents)])
        conditionals = [model or fit(position, []) for position, model in enumerate(fitted)]
        return Chain(codings, conditionals, self.tables, codes, weights)

    def grown(self, chain: Chain, size: ChainSize, seed: int, deadline: Deadline) -> tuple[CountedCircuit, float]:
        """A circuit of some size, and its leave-one-out score."""
        levels, score = grow(chain, size, seed, deadline)
        return assemble(self.schema, self.order, levels, [coding.counts for coding in chain.codings]), score


def plan_for(compiled: CompiledRules, normal: NormalModel, order: list[int]) -> ChainPlan | None:
    """The plan for an order, if the rules fit on it."""
    schema = compiled.schema
    tables, rules = [np.zeros((1, len(schema.columns[column].states)), np.int64) for column in order], None
    if any(formula.bits() or formula.gates[-1].op != "and" for formula in compiled.rules.lowered.values()):
        rules = compile_if_small(compiled.rules.conjuncts, chain_tree(schema, order), compiled.budget, _RULES_SIZE)
        automaton = rules and automaton_of(rules, list(map(schema.state_literals, range(len(order)))))
        if not automaton:
            return None
        tables = automaton.tables
    parents = [normal.parents(order, position) for position in range(len(order))]
    return ChainPlan(schema, order, parents, tables, rules)
