"""Breaking ties between equally cheap repairs, in favour of the row that a model finds most probable.

The model need not know the rules, their columns or their values. Wherever the rules make a distinction that the model
does not, its circuit gets a further column, a refinement, which has the distinctions of both and on which the model has
no opinion. The circuit is then conditioned on the rules.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices, Offsets
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import negation
from psddlogic.circuits.queries.free_bits import with_free_bits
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
from psddlogic.models.imputation import widened
from psddlogic.models.probable_numbers import probable_numbers
from psddlogic.repair.prices import Guesser, Prices
from psddlogic.tables.encoding import encode_leniently
from psddlogic.tables.row_values import RowValues, read_values
from psddlogic.vtrees.tree import Tree

if TYPE_CHECKING:
    from psddlogic.tables.table import Batch


class Preference:
    """A model's choice among repairs. It works over `_schema`: the model's columns, and then the refinements."""

    def __init__(self, compiled: CompiledRules, prices: Prices, model: Distribution, approximate: bool) -> None:
        self._guessable = {
            column.name
            for column in compiled.schema.columns
            if column.blank and column.kind == "numeric" and column.name in model.schema and not prices.only_empties
            if model.schema.by_name[column.name].density is not None
        }
        self._compiled, self.prices = compiled, prices.with_numbers(self._guessable)
        model.require_tractable("The most probable repair", approximate)
        self._model, self._model_schema = model, model.schema
        ruled = {name for formula in compiled.rules.binding.values() for name in formula.columns()}
        self._ruled_columns = [index for index, name in enumerate(compiled.schema.names) if name in ruled]
        refined = (_refined(compiled.schema.columns[index], self._model_schema) for index in self._ruled_columns)
        known = set(self._model_schema.columns)
        self._refinements = {column.name: column for column in refined if column not in known}
        # A model's column that has a refinement is renamed so that no table has it. It is then always missing, and
        # `_links` derives it from the refinement.
        own = (
            replace(c, name=_hidden_name(c.name)) if c.name in self._refinements else c
            for c in self._model_schema.columns
        )
        self._schema = Schema((*own, *self._refinements.values()))

    def improved(self, evidence: Rows, rows: Rows, targets: Rows) -> tuple[Rows, dict[int, Indices]]:
        """The cheapest repairs `targets` of the invalid `rows`, each replaced by the most probable that costs no more.

        `evidence` is the same rows as the method `evidence` reads them. A repair stays as it is where the model gives
        no probability to any that is as cheap. The second result has, by column, the values that the model chose.
        """
        prices, literal_costs, answers = self.prices, self._literal_costs(), self.prices.answers(rows)
        costs, answer_costs = prices.paid(rows, targets), prices.paid(answers, targets)
        chosen, best = targets, np.full(rows.n, -np.inf)
        for circuit, log_theta in self._circuits:
            found, price = cheapest(circuit, log_theta, evidence, literal_costs)
            proposed = self._projected(found, targets)
            scores = self._scores(found)
            better = (price <= costs) & np.isfinite(price) & (scores > best)
            # The two schemas may read a cell differently, and then the rules' reading decides.
            better &= (prices.paid(rows, proposed) <= costs) & ~invalid_rows(self._compiled, proposed)
            better &= prices.paid(answers, proposed) <= answer_costs  # Nor may more filled cells change.
            best[better] = scores[better]
            chosen = proposed.where(better, chosen)
        schema, choices = self._compiled.schema, {}
        for index in filter(schema.is_one_hot, self._ruled_columns):
            column, states = schema.columns[index], schema.unpack(chosen, index)
            is_known = np.array([self._knows(column, state) for state in column.states])
            is_new = (schema.unpack(rows, index) != UNKNOWN) & (best > -np.inf)
            choices[index] = np.where(is_new & is_known[states], states, UNKNOWN)
        return chosen, choices

    def _knows(self, column: Column, state: State) -> bool:
        """Whether the model tells a named value from all others, and so can have an opinion on it."""
        modelled = self._model_schema.by_name.get(column.name)
        if modelled is None or not isinstance(state, bool | str):
            return False
        return modelled.states[_coarse_state(modelled, state)] is not OTHER

    def scores(self, evidence: Rows, rows: Offsets, column: Column, state: int) -> Floats:
        """The log probability of some of the rows if a column had a named value, or -inf if the model lacks it."""
        schema = self._model_schema
        if not self._knows(column, column.states[state]) or schema.by_name[column.name].kind != column.kind:
            return np.full(len(rows), -np.inf)
        own = schema.columns[index := schema.index(column.name)]
        known = Rows(evidence.take(rows).literals[: schema.n_literals], len(rows))
        states = np.full(len(rows), _coarse_state(own, column.states[state]))
        return log_prob(self._model.components, schema.with_states(known, {index: states}))

    def guesser(self, batch: Batch) -> Guesser:
        """What offers numbers for the cells of a batch. It reads the batch only if it is asked."""
        schema = self._model_schema

        @cache
        def values() -> RowValues:
            held = [index for index, name in enumerate(schema.names) if _has(batch, name)]
            known, _ = read_values(batch, Schema(tuple(schema.columns[index] for index in held)))
            return widened(known, held, schema, batch.n)

        def guess(
            rows: Offsets, column: Column, allowed: Sequence[Sequence[Span]], unknown: Mapping[str, Flags]
        ) -> Floats:
            if column.name not in self._guessable:
                return np.full((len(rows), 1), np.nan)
            return probable_numbers(self._model, values().take(rows), column, allowed, unknown)

        return guess

    @cached_property
    def _circuits(self) -> list[tuple[Circuit, Floats]]:
        """Each component over `_schema`, conditioned on the rules."""
        rules = self._compiled.rules.binding.values()
        if not self._refinements and set(rules) <= set(self._model.compiled.rules.binding.values()):
            return [(component.circuit, component.log_theta) for component in self._model.components]
        formulas = [*self._schema.domain(), *map(self._schema.lower, (*rules, *self._links()))]
        added: dict[int, list[int]] = {}  # A refinement's bits go beside the model's column, or else beside bit 0.
        for name in self._refinements:
            neighbour = self._model_schema.bits(self._model_schema.index(name))[-1] if name in self._model_schema else 0
            added.setdefault(neighbour, []).extend(self._schema.bits(self._schema.index(name)))
        circuits, compiled = [], dict[Tree[int], Circuit]()
        for component in self._model.components:
            circuit, log_theta = with_free_bits(component.circuit, component.log_theta, added)
            if circuit.tree not in compiled:
                compiled[circuit.tree] = compile_formulas(formulas, circuit.tree, self._compiled.budget)
            product, log_product, _ = multiply(circuit, log_theta, compiled[circuit.tree], None)
            if product.n_elements:
                circuits.append((product, log_product))
        return circuits

    def _links(self) -> Iterator[Formula]:
        """Formulas saying that a refined column agrees with its refinement, or is blank if only it can be."""
        for name, refinement in self._refinements.items():
            if name in self._model_schema:
                hidden = self._schema.columns[self._model_schema.index(name)]
                for position, state in enumerate(refinement.states):
                    if state is not BLANK or hidden.blank:
                        builder = FormulaBuilder()
                        allowed = [_coarse_state(hidden, state)]
                        if hidden.blank and not refinement.blank:
                            allowed.append(hidden.states.index(BLANK))
                        either = builder.add("or", [state_gate(builder, hidden, each) for each in allowed])
                        yield builder.build(builder.add("implies", [state_gate(builder, refinement, position), either]))

    def evidence(self, batch: Batch) -> Rows:
        """The batch over `_schema`. A column that it lacks is missing."""
        schema = self._schema
        held = [index for index, name in enumerate(schema.names) if _has(batch, name)]
        read = encode_leniently(batch, Schema(tuple(schema.columns[index] for index in held))).rows
        present, literals = read.present_words(), read.embedded(schema.bits_of(held), schema.pack_row({})).literals
        for name, refinement in self._refinements.items():
            if name in self._model_schema and self._model_schema.columns[index := self._model_schema.index(name)].blank:
                blank, states = schema.state_literals(index)[-1], schema.state_literals(schema.index(name))
                if not refinement.blank:  # The model calls blank what the rules call missing.
                    empty = literals[states[0]] & literals[negation(states[0])]
                    literals[blank], literals[negation(blank)] = empty, present & ~empty
        return Rows(literals, batch.n)

    def _literal_costs(self) -> Floats:
        """The cost of changing to each literal. A column that no rule names may not change, so its cost is infinite."""
        costs = np.full(self._schema.n_literals, np.inf)
        for index in self._ruled_columns:
            literals, coarse = self._refined_states(index)
            costs[[negation(literal) for literal in literals]] = 0
            costs[literals] = self.prices.of_states[index][coarse]
        return costs

    def _projected(self, found: Rows, targets: Rows) -> Rows:
        """The targets, with the columns that rules name taken from rows over `_schema`."""
        literals, present = targets.literals.copy(), found.present_words()
        for index in self._ruled_columns:
            fine, coarse = self._refined_states(index)
            for state, literal in enumerate(self._compiled.schema.state_literals(index)):
                literals[literal] = np.bitwise_or.reduce(found.literals[np.compress(np.equal(coarse, state), fine)])
                literals[negation(literal)] = present & ~literals[literal]
        return Rows(literals, found.n)

    def _refined_states(self, index: int) -> tuple[list[int], list[int]]:
        """For one of the rules' columns, each refined state's literal and the state of that column that contains it."""
        column = self._compiled.schema.columns[index]
        fine = self._schema.index(column.name)
        coarse = [_coarse_state(column, state) for state in self._schema.columns[fine].states]
        return list(self._schema.state_literals(fine)), coarse

    def _scores(self, found: Rows) -> Floats:
        """The log probabilities by which the best repairs of different components of a mixture are compared."""
        if len(self._model.components) == 1:
            return np.zeros(found.n)
        return log_prob(self._model.components, Rows(found.literals[: self._model_schema.n_literals], found.n))


def _refined(column: Column, known: Schema) -> Column:
    """The column with every distinction that the model makes too, and blank only if the rules say so."""
    if column.name not in known:
        return column
    try:
        both = Schema.of((), known=(known.columns[known.index(column.name)], column))
    except RuleError as error:
        raise ArgumentError(f"The model and the rules disagree about {column.name!r}: {error}") from None
    return replace(both.columns[0], blank=column.blank)


def _coarse_state(column: Column, state: State) -> int:
    """The position of the column's state that contains a state of its refinement."""
    if state in column.states:
        return column.states.index(state)
    if isinstance(state, Span) and column.kind == "numeric":
        return bisect_right(column.cuts, state.low)
    words = (value for value in column.categories if BOOLEAN_WORDS.get(value.casefold()) is state)
    return column.states.index(next(words, OTHER))


def _hidden_name(name: str) -> str:
    return f"{name}\0model"


def _has(batch: Batch, name: str) -> bool:
    try:
        batch.find([name])
    except DataError:
        return False
    return True
