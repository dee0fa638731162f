"""A model's choice among equally cheap repairs.

The model need not know the rules, their columns or their values. Its circuit is widened with a free column
wherever the rules know more, and then conditioned on the rules.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import negation
from psddlogic.circuits.queries.maximisation import cheapest
from psddlogic.circuits.queries.pairs import multiply
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import BLANK, BOOLEAN_WORDS, OTHER, Column, Span, State
from psddlogic.compiler.client import compile_formulas
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, DataError, RuleError
from psddlogic.logic.events import state_gate
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.schema import Schema
from psddlogic.models.components import log_prob
from psddlogic.models.distribution import Distribution
from psddlogic.repair.cheapest import Prices
from psddlogic.tables.encoding import encode_leniently
from psddlogic.vtrees.tree import Tree

if TYPE_CHECKING:
    from psddlogic.tables.table import Batch


class Preference:
    """Repairs rows over `_schema`: the model's columns, then a finer twin of each that the rules need."""

    def __init__(self, compiled: CompiledRules, prices: Prices, model: Distribution, approximate: bool) -> None:
        self._compiled, self._prices = compiled, prices
        model.require_tractable("The most probable repair", approximate)
        self._model, self._own = model, model.schema
        ruled = {name for formula in compiled.rules.formulas.values() for name in formula.columns()}
        self._ruled = [index for index, name in enumerate(compiled.schema.names) if name in ruled]
        refined = (_refined(compiled.schema.columns[index], self._own) for index in self._ruled)
        known = set(self._own.columns)
        self._twins = {column.name: column for column in refined if column not in known}
        # No table has a column under such a name, so these are missing and follow their twins.
        own = (replace(c, name=_hidden(c.name)) if c.name in self._twins else c for c in self._own.columns)
        self._schema = Schema((*own, *self._twins.values()))

    def improved(self, evidence: Rows, rows: Rows, targets: Rows) -> Rows:
        """The targets of some invalid rows, each replaced by the most probable one that costs no more.

        A target stays where the model gives no probability to any as cheap.
        """
        prices, literal_costs, answers = self._prices, self._literal_costs(), self._prices.answers(rows)
        costs, answer_costs = prices.paid(rows, targets), prices.paid(answers, targets)
        chosen, best = targets, np.full(rows.n, -np.inf)
        for circuit, log_theta in self._circuits:
            found, price = cheapest(circuit, log_theta, evidence, literal_costs)
            proposed = self._projected(found, targets)
            scores = self._scores(found)
            better = (price <= costs) & np.isfinite(price) & (scores > best)
            # The two schemas may read a cell differently, and then the rules' reading decides.
            better &= (prices.paid(rows, proposed) <= costs) & ~invalid_rows(self._compiled, proposed)
            better &= prices.paid(answers, proposed) <= answer_costs  # No answer changes to excuse a blank.
            best[better] = scores[better]
            chosen = proposed.where(better, chosen)
        return chosen

    @cached_property
    def _circuits(self) -> list[tuple[Circuit, Floats]]:
        """Each component over `_schema`, conditioned on the rules."""
        rules = self._compiled.rules.formulas.values()
        if not self._twins and set(rules) <= set(self._model.compiled.rules.formulas.values()):
            return [(part.circuit, part.log_theta) for part in self._model.components]
        formulas = [*self._schema.domain(), *map(self._schema.lower, (*rules, *self._links()))]
        grafts: dict[int, list[int]] = {}
        for name in self._twins:
            host = self._own.bits(self._own.index(name))[-1] if name in self._own else 0
            grafts.setdefault(host, []).extend(self._schema.bits(self._schema.index(name)))
        circuits, compiled = [], dict[Tree[int], Circuit]()
        for part in self._model.components:
            circuit, log_theta = _widened(part.circuit, part.log_theta, grafts)
            if circuit.tree not in compiled:
                compiled[circuit.tree] = compile_formulas(formulas, circuit.tree, self._compiled.budget)
            product, log_product, _ = multiply(circuit, log_theta, compiled[circuit.tree], None)
            if product.n_elements:
                circuits.append((product, log_product))
        return circuits

    def _links(self) -> Iterator[Formula]:
        """Each of the model's columns has its twin's value, or is blank where the twin cannot be."""
        for name, twin in self._twins.items():
            if name in self._own:
                hidden = self._schema.columns[self._own.index(name)]
                for position, state in enumerate(twin.states):
                    if state is not BLANK or hidden.blank:
                        builder = FormulaBuilder()
                        options = [
                            _holder(hidden, state),
                            *[len(hidden.states) - 1] * (hidden.blank > twin.blank),
                        ]
                        either = builder.add("or", [state_gate(builder, hidden, each) for each in options])
                        yield builder.build(builder.add("implies", [state_gate(builder, twin, position), either]))

    def evidence(self, batch: Batch) -> Rows:
        """The batch over `_schema`. A column that it lacks is missing."""
        schema = self._schema
        held = [index for index, name in enumerate(schema.names) if _has(batch, name)]
        read = encode_leniently(batch, Schema(tuple(schema.columns[index] for index in held))).rows
        present, literals = read.present_words(), read.embedded(schema.bits_of(held), schema.pack_row({})).literals
        for name, twin in self._twins.items():
            if name in self._own and self._own.columns[index := self._own.index(name)].blank:
                blank, states = schema.state_literals(index)[-1], schema.state_literals(schema.index(name))
                if not twin.blank:  # The model calls blank what the rules call missing.
                    empty = literals[states[0]] & literals[negation(states[0])]
                    literals[blank], literals[negation(blank)] = empty, present & ~empty
        return Rows(literals, batch.n)

    def _literal_costs(self) -> Floats:
        """The rules' prices. The model's other columns are evidence, and may not change."""
        costs = np.full(self._schema.n_literals, np.inf)
        for index in self._ruled:
            literals, holders = self._states(index)
            costs[[negation(literal) for literal in literals]] = 0
            costs[literals] = self._prices.of_states[index][holders]
        return costs

    def _projected(self, found: Rows, targets: Rows) -> Rows:
        """The targets, with the columns that rules name taken from rows over `_schema`."""
        literals, present = targets.literals.copy(), found.present_words()
        for index in self._ruled:
            fine, holders = self._states(index)
            for state, literal in enumerate(self._compiled.schema.state_literals(index)):
                literals[literal] = np.bitwise_or.reduce(found.literals[np.compress(np.equal(holders, state), fine)])
                literals[negation(literal)] = present & ~literals[literal]
        return Rows(literals, found.n)

    def _states(self, index: int) -> tuple[list[int], list[int]]:
        """For one of the rules' columns, the literal of each finer state and the state that holds it."""
        column = self._compiled.schema.columns[index]
        fine = self._schema.index(column.name)
        holders = [_holder(column, state) for state in self._schema.columns[fine].states]
        return list(self._schema.state_literals(fine)), holders

    def _scores(self, found: Rows) -> Floats:
        """The log probabilities that choose among the components' proposals."""
        if len(self._model.components) == 1:
            return np.zeros(found.n)
        return log_prob(self._model.components, Rows(found.literals[: self._own.n_literals], found.n))


def _refined(column: Column, known: Schema) -> Column:
    """The column with every distinction that the model makes too, and blank only if the rules say so."""
    if column.name not in known:
        return column
    try:
        both = Schema.of((), known=(known.columns[known.index(column.name)], column))
    except RuleError as error:
        raise ArgumentError(f"The model and the rules disagree about {column.name!r}: {error}") from None
    return replace(both.columns[0], blank=column.blank)


def _holder(column: Column, state: State) -> int:
    """The position of the column's state that holds a state of a finer column."""
    if state in column.states:
        return column.states.index(state)
    if isinstance(state, Span) and column.kind == "numeric":
        return bisect_right(column.cuts, state.low)
    words = (value for value in column.categories if BOOLEAN_WORDS.get(value.casefold()) is state)
    return column.states.index(next(words, OTHER))


def _hidden(name: str) -> str:
    return f"{name}\0model"


def _has(batch: Batch, name: str) -> bool:
    try:
        batch.find([name])
    except DataError:
        return False
    return True


def _widened(circuit: Circuit, log_theta: Floats, grafts: Mapping[int, list[int]]) -> tuple[Circuit, Floats]:
    """The circuit with new bits, on which it has no opinion, grafted to the right of some of its leaves."""
    unit = circuit.unit + 2 * sum(map(len, grafts.values()))
    nodes: list[list[tuple[int, int]]] = []

    def node(*elements: tuple[int, int]) -> int:
        nodes.append(list(elements))
        return unit + len(nodes)

    moved, free = np.arange(circuit.n_nodes), np.full(circuit.n_nodes, unit)
    for host, bits in grafts.items():
        *others, rest = (node((2 * bit, unit), (2 * bit + 1, unit)) for bit in bits)
        for terminal in reversed(others):
            rest = node((terminal, rest))
        for literal in (2 * host, 2 * host + 1):
            moved[literal], free[literal] = node((literal, rest)), rest
    moved[circuit.unit + 1 :] += unit + len(nodes) - circuit.unit
    new = np.array([element for elements in nodes for element in elements], np.int64).reshape(-1, 2)
    terminal_element = circuit.sub == circuit.unit
    prime = np.where(terminal_element, circuit.prime, moved[circuit.prime])
    sub = np.where(terminal_element, free[circuit.prime], moved[circuit.sub])
    sizes = np.concatenate([[0] * (unit + 2), list(map(len, nodes)), np.diff(circuit.start)[circuit.unit + 1 :]])
    leaves: list[int | None] = []
    for label in circuit.tree.nodes:
        bits = [] if label is None else grafts.get(label, [])
        leaves += [label, *bits, *[None] * len(bits)]
    widened = Circuit(
        Tree(leaves),
        np.cumsum(sizes, dtype=np.int64),
        np.concatenate([new[:, 0], prime], dtype=np.int32),
        np.concatenate([new[:, 1], sub], dtype=np.int32),
    )
    return widened, np.concatenate([np.zeros(len(new)), log_theta])
