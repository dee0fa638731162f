"""A circuit's support, the set of its models, as a formula."""

from __future__ import annotations

from collections.abc import Sequence

from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import model_counts
from psddlogic.logic.formula import Formula, FormulaBuilder


def rules_of(circuit: Circuit, names: Sequence[str]) -> dict[str, Formula]:
    """The circuit's support as one rule, or as none if it accepts every row."""
    formula = formula_of(circuit, names)
    return {} if formula == Formula.of("and") else {"support": formula}


def formula_of(circuit: Circuit, meanings: Sequence[str | Formula]) -> Formula:
    """The formula whose models are the circuit's, given a Boolean variable or a formula for each bit.

    Equal nodes share their gates, and a node that accepts everything is left out.
    """
    builder = FormulaBuilder()
    true = builder.constant(True)
    gates = []  # For each node of the circuit, its gate.
    for meaning in meanings:
        variable = builder.add("var", data=meaning) if isinstance(meaning, str) else builder.include(meaning)
        gates += [builder.add("not", [variable]), variable]
    gates.append(true)
    counts, n_bits = model_counts(circuit), [1] * circuit.unit + [0]

    def join(op: str, args: list[int]) -> int:
        return args[0] if len(args) == 1 else builder.add(op, sorted(args))

    for elements in CircuitBuilder.of(circuit).elements[circuit.unit + 1 :]:
        n_bits.append(sum(n_bits[child] for child in elements[0]) if elements else 0)
        if counts[len(gates)] == 1 << n_bits[-1]:
            gates.append(true)
        else:
            products = [join("and", [gates[child] for child in pair if gates[child] != true]) for pair in elements]
            gates.append(join("or", products))
    return builder.build(gates[-1])
