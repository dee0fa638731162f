"""Rows of real values from a model: states from its circuits, numbers from its densities, and all rules met."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from psddlogic.arrays import UNKNOWN, Bits, Flags, Indices
from psddlogic.circuits.queries.sparse_sampling import alias_tables, sample_groups
from psddlogic.columns.column import Span
from psddlogic.columns.density import draw_numbers
from psddlogic.errors import PsddLogicError
from psddlogic.logic.events import Event
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text
from psddlogic.models.components import Component, log_shares, log_sum
from psddlogic.models.corrections.moving import Mover
from psddlogic.models.distribution import Distribution
from psddlogic.models.tied import settling
from psddlogic.tables.row_values import RowValues
from psddlogic.threads import run_chunks

_MANY_ROWS = 50_000  # From here, drawing each column's numbers in a thread of its own pays.


def sampler(
    components: Sequence[Component], evidence: Bits, schema: Schema, rng: np.random.Generator
) -> Callable[[int], RowValues]:
    """A function that draws any number of rows given evidence that is possible. They may break theory atoms."""
    tables = [alias_tables(circuit, log_theta, evidence) for circuit, log_theta, _ in components]
    shares = np.array(log_shares(components, evidence) if len(components) > 1 else [0.0])
    owners = np.array(schema.owners)
    bit_states = np.array([state for index in range(len(schema.columns)) for state in schema.bit_states(index)])
    numeric = [index for index, column in enumerate(schema.columns) if column.density]

    def draw_states(n: int) -> Indices:
        if len(tables) == 1:
            return sample_groups(tables[0], n, owners, bit_states, rng)
        chosen = rng.choice(len(tables), n, p=np.exp(shares - log_sum(shares.tolist())))
        states = np.empty((len(schema.columns), n), np.int32)
        for component, own in enumerate(tables):
            rows = np.flatnonzero(chosen == component)
            states[:, rows] = sample_groups(own, len(rows), owners, bit_states, rng)
        return states

    def draw(n: int) -> RowValues:
        states, uniforms = draw_states(n), rng.random((len(numeric), n))

        def fill(first: int, last: int) -> None:
            for line, index in enumerate(numeric[first:last], first):
                uniforms[line] = draw_numbers(schema.columns[index], states[index], uniforms[line])

        run_chunks(fill, len(numeric), 1 if n >= _MANY_ROWS else len(numeric) + 1)
        return RowValues(list(states), dict(zip(numeric, uniforms, strict=True)))

    return draw


def valid_draws(
    model: Distribution, components: Sequence[Component], evidence: Bits, given: Event, n: int, rng: np.random.Generator
) -> RowValues:
    """`n` complete rows that follow the links and meet every rule. `components` and `evidence` stand for the event."""
    from_circuit = sampler(components, evidence, model.schema, rng)
    mover = mover_of(model, given)

    def draw(size: int) -> RowValues:
        values = from_circuit(size)
        mover.move(values, np.broadcast_to(True, (len(values.states), size)), rng)
        return values

    values, failed = settled(model, given, draw(n), draw, rng, central=False)
    if failed.any():
        raise no_valid_row(model, given)
    return values


def mover_of(model: Distribution, given: Event | None = None) -> Mover:
    """What applies a model's links within its rules, and within any evidence."""
    rules, links = model.compiled.rules, model.corrections.links
    if links and given is not None:
        rules = rules.with_rules({"evidence": given.formula})
    return Mover(links, model.schema, rules.as_written.schema if links else model.schema)


def impossible(model: Distribution, given: Event, message: str = "") -> PsddLogicError:
    """The error for conditioning on an event of probability zero. It names the rules at fault, if any are."""
    from psddlogic.reasoning import explanation

    message = message or f"The evidence is impossible: the model gives {to_text(given.formula)} probability zero."
    return explanation.impossible(model.compiled, given, message)


def no_valid_row(model: Distribution, given: Event) -> PsddLogicError:
    """The error for rows that could not be made to meet the rules."""
    evidence = "" if (text := to_text(given.formula)) == "true" else f"has {text} and "
    return impossible(model, given, f"No row was found that {evidence}meets the rules that tie columns together.")


def _is_fixed(given: Event, index: int) -> bool:
    """Whether an event leaves a column just one value."""
    if given.evidence is None:
        return False
    column, bits = given.schema.columns[index], given.evidence[given.schema.bits(index)]
    if column.is_plain_boolean:
        return bool(bits[0] != UNKNOWN)
    allowed = np.flatnonzero(bits == 1 if (bits == 1).any() else bits)
    return len(allowed) == 1 < len(bits) and (
        not isinstance(state := column.states[allowed[0]], Span) or state.is_point
    )


def settled(
    model: Distribution,
    given: Event,
    values: RowValues,
    draw: Callable[[int], RowValues],
    rng: np.random.Generator,
    central: bool,
) -> tuple[RowValues, Flags]:
    """Rows made to satisfy the rules' theory atoms without leaving an event, and those for which that failed."""
    compiled = model.compiled
    if not compiled.rules.theory_atoms:
        return values, np.zeros(values.n, np.bool_)
    if len(given.formula.gates) > 1 or given.formula.gates[0].op != "and":
        compiled = compiled.for_rules(compiled.rules.with_rules({"evidence": given.formula}))
    free = np.repeat([[not _is_fixed(given, index)] for index in range(len(values.states))], values.n, axis=1)
    return settling.settle(compiled, values, free, lambda rows: draw(len(rows)), rng, central)
