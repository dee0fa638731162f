"""For the cells that are reported: the value expected, the cells that explain most, and a sentence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices, Offsets
from psddlogic.checking.reports.output import printable
from psddlogic.columns.column import OTHER, Column
from psddlogic.columns.density import draw_numbers
from psddlogic.columns.parsing import as_text, is_empty
from psddlogic.columns.values import expectation, value_of
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import listing
from psddlogic.models.distribution import Distribution
from psddlogic.models.outliers.conditionals import conditionals, distinct, picked
from psddlogic.models.outliers.faults import batch_of, broken
from psddlogic.models.outliers.scores import Scorer
from psddlogic.models.outliers.suspects import Suspects
from psddlogic.models.posteriors import best_states
from psddlogic.models.prediction import Predictor
from psddlogic.tables.row_values import python_value
from psddlogic.tables.typed import UNREADABLE

_MOST_GIVEN = 3
_ENOUGH = 0.7  # No more cells are named once they explain this share of the fall in the value's log probability.
_LEAST_FALL = 0.4  # A cell is named only if it makes the value about a third less probable.
_CHUNK_NUMBERS = 1 << 22  # The probabilities held at a time.


class Found(NamedTuple):
    """Cells among the `Suspects`, their scores, and the probabilities of their states."""

    columns: Offsets
    rows: Offsets
    scores: Floats
    chances: Floats


def explain(
    scorer: Scorer, rules: Sequence[CompiledRules], suspects: Suspects, states: Indices, found: Found
) -> tuple[list[Any], list[str]]:
    """Each cell's expected value and reason. In `states`, the cells that are unreadable or break rules are missing."""
    expected, reasons, step = [], [], _CHUNK_NUMBERS // scorer.model.schema.n_literals + 1
    for start in range(0, len(found.rows), step):
        part = Found._make(own[start : start + step] for own in found)
        rows = Suspects._make(own[..., part.rows] for own in suspects)
        for value, reason in _explained(scorer, rules, rows, states[:, part.rows], part):
            expected.append(value)
            reasons.append(reason)
    return expected, reasons


def _explained(
    scorer: Scorer, rules: Sequence[CompiledRules], rows: Suspects, states: Indices, found: Found
) -> list[tuple[Any, str]]:
    """`explain`, where each cell has a copy of its row."""
    model, schema, columns = scorer.model, scorer.model.schema, found.columns
    own = rows.states[columns, np.arange(len(columns))]
    given, breached = _telling_cells(scorer, states, found), _breached(rules, schema.names, rows, found)
    for cell, named in breached.items():
        others = sorted({column for used in named.values() for column in used if states[column, cell] >= 0})
        given[others[:_MOST_GIVEN], cell] = True
    whole = _distributions(model, states, columns)
    is_short = given.any(axis=0) & np.array([not schema.columns[index].density for index in columns.tolist()])
    asked = np.flatnonzero(is_short).tolist()
    partial = dict(
        zip(asked, _distributions(model, np.where(given, states, UNKNOWN)[:, asked], columns[asked]), strict=True)
    )
    tied = {name for atom in model.compiled.rules.theory_atoms for name in atom.columns()}
    results: list[tuple[Any, str]] = [(None, "")] * len(columns)
    for index in np.unique(columns).tolist():
        column, cells = schema.columns[index], np.flatnonzero(columns == index)
        chances = np.array([whole[cell] for cell in cells])
        excuses = found.chances[cells] * (column.density is None)  # A number is far whatever its row says.
        alone = scorer.alone(index, own[cells].clip(0), rows.numbers[index, cells], excuses)
        best, expected = best_states(column, chances), _expectations(column, chances)
        if column.name in tied and len(faulty := np.flatnonzero(np.isinf(found.scores[cells]))):
            batch = batch_of(schema.names, rows.cells[:, cells[faulty]], states[:, cells[faulty]] < 0)
            for place, value in zip(faulty.tolist(), Predictor(model, column.name).predictions(batch), strict=True):
                if not is_empty(value):
                    expected[place] = _rounded(column, value)
        for place, cell in enumerate(cells.tolist()):
            text = f"{_shown(column.name)} is {_shown(rows.cells[index, cell])}"
            if own[cell] == UNREADABLE:
                text += f", which is not {expectation(column)}"
            elif np.isinf(found.scores[cell]):
                names = listing(repr(_shown(name)) for name in breached.get(cell, ()))
                text += f", which breaks {names}" if names else ", which the model rules out"
            elif 0 < 0.9 * found.scores[cell] <= alone[place]:
                text += ", far from the other values" if column.density else ", which is very rare"
            context = [
                f"{_shown(schema.names[other])} = {_shown(rows.cells[other, cell])}"
                for other in np.flatnonzero(given[:, cell]).tolist()
            ]
            value, claim = expected[place]
            if cell in partial and partial[cell].argmax() == best[place]:
                claim = _expectations(column, partial[cell][None])[0][1]
            elif ((states[:, cell] >= 0) & ~given[:, cell]).sum() > (states[index, cell] >= 0):
                context.append("the rest of the row")
            lead = " and ".join(filter(None, (", ".join(context[:-1]), *context[-1:])))
            results[cell] = value, f"{text}; given {lead}, {claim}" if lead else f"{text}; {claim}"
    return results


def _breached(
    rules: Sequence[CompiledRules], names: Sequence[str], rows: Suspects, found: Found
) -> dict[int, dict[str, list[int]]]:
    """For the cells that break rules, those rules and their columns."""
    cells, breached = np.flatnonzero(np.isinf(found.scores)), dict[int, dict[str, list[int]]]()
    for own in rules if len(cells) else ():
        batch = batch_of(names, rows.cells[:, cells], rows.states[:, cells] < 0)
        for cell, named in zip(cells.tolist(), broken(own, batch), strict=True):
            if rows.states[column := found.columns[cell], cell] != UNREADABLE:
                breached.setdefault(cell, {}).update({name: used for name, used in named.items() if column in used})
    return breached


def _telling_cells(scorer: Scorer, states: Indices, found: Found) -> Flags:
    """For each suspicious cell, a few others that together make its value least probable, chosen greedily."""
    given, cells = np.zeros(states.shape, np.bool_), np.flatnonzero((found.scores > 0) & (found.chances > 0))
    pairs = zip(found.columns[cells].tolist(), cells.tolist(), strict=True)
    frequencies = np.array([scorer.frequencies[column][states[column, cell]] for column, cell in pairs])
    wanted = _ENOUGH * np.log(frequencies / found.chances[cells])
    for _ in range(_MOST_GIVEN):
        cells, wanted = cells[wanted > _LEAST_FALL], wanted[wanted > _LEAST_FALL]
        rows, own = states[:, cells], (found.columns[cells], np.arange(len(cells)))
        known = np.where(given[:, cells], rows, np.int32(UNKNOWN))
        without = _chances(scorer.model, known, rows)
        known[own] = rows[own]
        # By Bayes' rule, a cell lowers the value's probability by as much as the value lowers that cell's.
        with np.errstate(divide="ignore", invalid="ignore"):
            falls = np.nan_to_num(np.log(without / _chances(scorer.model, known, rows)))
        falls[known >= 0] = 0
        best, most = falls.argmax(axis=0), falls.max(axis=0)
        useful = most > _LEAST_FALL
        given[best[useful], cells[useful]] = True
        wanted = np.where(useful, wanted - most, 0)
    return given


def _chances(model: Distribution, known: Indices, states: Indices) -> Floats:
    """The probability of each cell's state given the other `known` cells of its row. Many rows know the same."""
    different, which = distinct(known)
    chances = np.empty(states.shape)
    for rows, found in conditionals(model, different):
        places = np.full(different.shape[1], -1)
        places[rows] = np.arange(len(rows))
        cells = np.flatnonzero((places := places[which]) >= 0)
        chances[:, cells] = picked([own[:, places[cells]] for own in found], states[:, cells])
    return chances


def _distributions(model: Distribution, states: Indices, columns: Offsets) -> list[Floats]:
    """For each row, the distribution of one column given the rest."""
    different, which = distinct(states)
    places: dict[int, tuple[list[Floats], int]] = {}
    for rows, found in conditionals(model, different):
        places |= {row: (found, place) for place, row in enumerate(rows.tolist())}
    own = map(places.__getitem__, which.tolist())
    return [found[column][:, place] for (found, place), column in zip(own, columns.tolist(), strict=True)]


def _expectations(column: Column, chances: Floats) -> list[tuple[Any, str]]:
    """For each distribution, its most probable value or, of numbers, its median, and the words for that."""
    results = []
    for own, state in zip(chances, best_states(column, chances).tolist(), strict=True):
        value = value_of(column, state)
        is_unnamed = column.states[state] is OTHER
        name = "another value" if is_unnamed else "an empty cell" if value is None else _shown(value)
        results.append((value, f"{name} is expected ({_percent(own[state])})"))
    if column.density:
        spans = chances[:, : len(column.cuts) + 1]
        rows = np.flatnonzero(spans.sum(axis=1) >= 0.5)  # In the others, a blank is more probable.
        quantiles = (_quantiles(column, spans[rows], share) for share in (0.05, 0.5, 0.95))
        for row, *numbers in zip(rows.tolist(), *quantiles, strict=True):
            low, median, high = (python_value(column, number) for number in numbers)
            spread = "90% or more" if low == high else f"90% from {_brief(low)} to {_brief(high)}"
            results[row] = median, f"{'about ' * (low != high)}{_brief(median)} is expected ({spread})"
    return results


def _rounded(column: Column, value: Any) -> tuple[Any, str]:
    """A value that the rules allow, in the column's own type, and the words for it."""
    if column.density and column.scale == "number":
        return (value := python_value(column, value)), f"about {_brief(value)} is expected"
    return value, f"{_shown(value)} is expected"


def _quantiles(column: Column, spans: Floats, share: float) -> Floats:
    ends, rows = spans.cumsum(axis=1), np.arange(len(spans))
    wanted = share * ends[:, -1]
    states = (ends > wanted[:, None]).argmax(axis=1)
    within = 1 - (ends[rows, states] - wanted) / spans[rows, states]
    return draw_numbers(column, states, within.clip(0, 1 - 1e-9))


def _percent(chance: float) -> str:
    """A probability, which is rounded up to 100% only if it is that."""
    return "100%" if chance >= 1 - 1e-12 else f"{min(chance, 0.999):.{int(not 0.01 < chance < 0.99)}%}"


def _brief(value: Any) -> str:
    return as_text(float(f"{value:.8g}") if isinstance(value, float) else value)


def _shown(value: Any) -> str:
    """A name or a cell for a sentence. The questions of a survey often differ only at their ends."""
    text = "empty" if is_empty(value) else as_text(value)
    return printable(text if len(text) <= 80 else f"{text[:30]}...{text[-47:]}")
