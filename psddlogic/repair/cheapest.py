"""The cheapest changes that make packed rows valid."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.circuits.literals import bit_of, negation
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.columns.column import Span
from psddlogic.columns.thresholds import spans_of
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.repair.prices import Guesser, Prices, is_value, spans_among


class RepairedRows(NamedTuple):
    """Rows after repair, and which of them had no repair and are as they were.

    For each column in which cells were emptied, `allowed[row, state]` says whether that state would do.
    For each in which a model chose numbers, `guesses` has them, and NaN in the other rows.
    """

    rows: Rows
    unrepaired: Flags
    allowed: dict[int, Flags]
    guesses: dict[int, Floats]


@dataclass(frozen=True)
class RowRepairer:
    """Finds the cheapest target of each invalid row, and then writes as much of it as is no guess."""

    compiled: CompiledRules
    prices: Prices
    guess: Guesser | None = None

    def repair(
        self,
        rows: Rows,
        unreadable: Mapping[int, Flags],
        respelt: Rows | None = None,
        prefer: Callable[[Rows, Rows], Rows] | None = None,
    ) -> RepairedRows:
        """Some invalid rows after repair.

        Args:
            rows: The rows, in which unreadable cells are missing.
            unreadable: By column, the rows whose cell is unreadable and must change.
            respelt: The rows with each near spelling read as the value that it is near, if there are any.
            prefer: Given the rows and their targets, other targets that cost no more and that a model prefers.
        """
        targets, unrepaired = self._cheapest(rows, self.prices)
        for index, flags in unreadable.items():
            unrepaired |= flags & self.prices.locked[index]
        if prefer is not None:
            targets = prefer(rows, targets)
        if respelt is not None:
            meant, failed = self._least_cost(respelt, self.prices)
            unrepaired |= self._excuses_blanks(respelt, meant, self.prices)
            paid = self.prices.paid
            as_cheap = ~failed & (paid(rows, respelt) > 0) & (paid(rows, meant) <= paid(rows, targets))
            targets = meant.where(as_cheap & ~self._excuses_blanks(rows, meant, self.prices), targets)
        found = self._write(rows, targets, unrepaired, unreadable, prefer is not None)
        if (guessed := found.unrepaired & ~unrepaired).any():  # Another column may repair these without a guess.
            others, failed = self._cheapest(rows, self.prices.without_numbers())
            targets, unrepaired = others.where(guessed, targets), unrepaired | guessed & failed
            return self._write(rows, targets, unrepaired, unreadable, prefer is not None)
        return found

    def _cheapest(self, rows: Rows, prices: Prices) -> tuple[Rows, Flags]:
        """Each row's cheapest target, and whether it has none or that one only excuses a blank."""
        targets, failed = self._least_cost(rows, prices)
        return targets, failed | self._excuses_blanks(rows, targets, prices)

    def _least_cost(self, rows: Rows, prices: Prices) -> tuple[Rows, Flags]:
        """Each row's cheapest target, or the row itself and a flag if every target costs infinity."""
        from psddlogic.circuits.queries.maximisation import cheapest

        targets, costs = cheapest(self.compiled.satisfiable_circuit(), None, rows, prices.of_literals())
        return targets, np.isinf(costs)

    def _excuses_blanks(self, rows: Rows, targets: Rows, prices: Prices) -> Flags:
        """Which targets change an answer that could stay if the row's blank cells were filled in."""
        answers = prices.answers(rows)
        if np.array_equal(answers.literals, rows.literals):
            return np.zeros(rows.n, np.bool_)
        return prices.paid(answers, targets) > prices.paid(answers, self._least_cost(answers, prices)[0])

    def _write(
        self, rows: Rows, targets: Rows, unrepaired: Flags, unreadable: Mapping[int, Flags], fill_blanks: bool
    ) -> RepairedRows:
        """The rows with each cell that its target contradicts, or that is unreadable, rewritten or emptied.

        A number, the value of an unreadable cell and, unless `fill_blanks`, the answer to a blank would be guesses.
        Such a cell is first opened, that is made missing, and gets a value only if the row allows no other,
        or if it may not be empty and a model has a number for it.
        """
        prices = self.prices
        schema, unrepaired = self.compiled.schema, unrepaired.copy()
        moved = np.flatnonzero((targets.literals & ~rows.literals).any(axis=1))
        new: dict[int, Indices] = {}
        literals = rows.literals.copy()
        open_cells: dict[int, Flags] = {}
        touched = sorted({schema.owners[bit_of(literal)] for literal in moved} | set(unreadable))
        for index in touched:
            column = schema.columns[index]
            if column.is_plain_boolean and not prices.only_empties and index not in unreadable:  # It can only flip.
                cell = schema.literals(index)
                literals[cell] ^= np.bitwise_or.reduce(targets.literals[cell] & ~rows.literals[cell])
                continue
            old, target = schema.unpack(rows, index), schema.unpack(targets, index)
            changed = (old != UNKNOWN) & (target != old)
            guessed = (~prices.written[index] | [isinstance(state, Span) for state in column.states])[target]
            if column.blank and not fill_blanks:
                guessed |= old == len(column.states) - 1
            if (is_open := changed & guessed | unreadable.get(index, False)).any():
                open_cells[index] = is_open
            new[index] = np.where(is_open, UNKNOWN, np.where(changed, target, old))
        after, allowed = schema.with_states(Rows(literals, rows.n), new), {}
        guesses: dict[int, Floats] = {}
        # Choosing a blank narrows what the other cells may hold, so those columns go first.
        for index in sorted(open_cells, key=lambda index: not schema.columns[index].blank):
            column, is_open = schema.columns[index], open_cells[index]
            options = allowed_states(self.compiled, after.take(is_open), index)
            single = np.array([is_value(state) and not prices.only_empties for state in column.states])
            only = options.argmax(axis=1)
            chosen = np.where((options.sum(axis=1) == 1) & single[only], only, UNKNOWN)
            if column.blank:
                chosen[(chosen == UNKNOWN) & options[:, -1]] = len(column.states) - 1
                needy = (chosen == UNKNOWN) & ~unrepaired[is_open]
                if self.guess is not None and column.kind == "numeric" and needy.any():
                    at = np.flatnonzero(is_open)[needy]
                    spans = [spans_among(column, flags) for flags in options[needy]]
                    changing = {
                        schema.names[i]: (schema.unpack(rows, i) != schema.unpack(targets, i))[at] for i in touched
                    }
                    guesses[index] = np.full(rows.n, np.nan)
                    guesses[index][at] = numbers = self.guess(at, column, spans, changing)[:, 0]
                    chosen[needy] = np.where(np.isnan(numbers), UNKNOWN, spans_of(column, numbers))
                unrepaired[is_open] |= chosen == UNKNOWN
            else:
                allowed[index] = np.zeros((rows.n, len(column.states)), np.bool_)
                allowed[index][is_open] = options
            new[index][is_open] = chosen
            after = schema.with_states(after, {index: new[index]})
        return RepairedRows(rows.where(unrepaired, after), unrepaired, allowed, guesses)


def repair_rows(compiled: CompiledRules, rows: Rows) -> Rows:
    """The rows with the fewest cells changed in each invalid one. A row with no repair stays invalid."""
    invalid = invalid_rows(compiled, rows)
    if not invalid.any():
        return rows
    costs = np.array([np.inf if name in compiled.rules.locked else 1 for name in compiled.schema.names], np.float64)
    prices = Prices(compiled.schema, costs, only_empties=False)
    broken = rows.take(invalid)
    repaired = RowRepairer(compiled, prices).repair(broken, {}).rows
    literals = rows.literals.copy()
    for literal in np.flatnonzero((repaired.literals != broken.literals).any(axis=1)):
        flags = unpack(literals[literal], rows.n)
        flags[invalid] = unpack(repaired.literals[literal], repaired.n)
        literals[literal] = pack(flags)
    return Rows(literals, rows.n)


def allowed_states(compiled: CompiledRules, rows: Rows, index: int) -> Flags:
    """For each row and each state of one column, whether the row can be completed with it."""
    from psddlogic.circuits.queries.logical import satisfiable

    schema = compiled.schema
    present, allowed = rows.present_words(), []
    for literal in schema.state_literals(index):
        literals = rows.literals.copy()
        literals[schema.literals(index)] = present
        literals[negation(literal)] = 0
        allowed.append(satisfiable(compiled.circuit(), Rows(literals, rows.n)))
    return np.array(allowed).T
