"""A circuit's support, the set of its models, as a formula."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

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

    pairs = list(zip(circuit.prime.tolist(), circuit.sub.tolist(), strict=True))
    for low, high in pairwise(circuit.start[circuit.unit + 1 :].tolist()):
        n_bits.append(n_bits[pairs[low][0]] + n_bits[pairs[low][1]] if low < high else 0)
        if counts[len(gates)] == 1 << n_bits[-1]:
            gates.append(true)
        else:
            products = [join("and", [g for g in (gates[p], gates[s]) if g != true]) for p, s in pairs[low:high]]
            gates.append(join("or", products))
    return builder.build(gates[-1])
