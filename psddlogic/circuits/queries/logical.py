"""Questions about a circuit's models. Numba is loaded only where it pays for its start-up."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, Inexact, Overflow, Underflow
from fractions import Fraction
from functools import reduce
from itertools import islice
from operator import add, and_, mul, or_
from typing import Any, TypeAlias

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats
from psddlogic.circuits.circuit import Circuit, cached_on_circuit
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.errors import TooLargeError

# Python does this many operations on short integers in less time than Numba takes to load.
_FEW_OPERATIONS = 500_000
# Products of thousands of weights pass the range of floats, and weights of both signs cancel many digits.
WIDE_DECIMALS = Context(1_000, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[Overflow, Underflow])
_RESULT_DIGITS = 50
Weight: TypeAlias = Decimal | Fraction
_Agenda: TypeAlias = "tuple[int, _Agenda] | None"


def satisfiable(circuit: Circuit, rows: Rows) -> Flags:
    """Which rows have a completion that is a model."""
    n_words = rows.literals.shape[1]
    # An operation on 16 more words costs Python about as much as one more operation on a short integer.
    if "numba" in sys.modules or circuit.n_elements * (1 + n_words // 16) > _FEW_OPERATIONS:
        from psddlogic.circuits.kernels.boolean_passes import possible_words

        return unpack(possible_words(circuit, rows), rows.n)
    leaves = [int.from_bytes(words.tobytes(), "little") for words in (*rows.literals, rows.present_words())]
    octets = fold(circuit, leaves, or_, and_)[-1].to_bytes(8 * n_words, "little")
    return unpack(np.frombuffer(octets, np.uint64), rows.n)


@cached_on_circuit
def count(circuit: Circuit) -> int:
    """The exact number of models."""
    return model_counts(circuit)[-1]


def model_counts(circuit: Circuit) -> list[int]:
    """Each node's exact number of models, over the bits below its vtree node."""
    return fold(circuit, [1] * (circuit.unit + 1), add, mul)


def literal_counts(circuit: Circuit, allowed: Sequence[int]) -> list[int]:
    """The exact number of models with each literal, among those whose literals are all `allowed`, by 1 and not 0."""
    below = fold(circuit, [*allowed, 1], add, mul)
    above = [0] * (len(below) - 1) + [1]  # In how many ways the bits outside each node lead to it.
    start, prime, sub = circuit.start.data, circuit.prime.data, circuit.sub.data
    for node in range(circuit.root, circuit.unit, -1):
        for element in range(start[node], start[node + 1]) if below[node] and above[node] else ():
            above[prime[element]] += above[node] * below[sub[element]]
            above[sub[element]] += above[node] * below[prime[element]]
    return list(map(mul, above, allowed))


def weighted_count(circuit: Circuit, weights: Mapping[int, Weight]) -> Decimal:
    """The sum over the models of the product of their literals' weights, which are 1 unless given."""
    context = WIDE_DECIMALS.copy()
    context.clear_flags()
    leaves, divisor = list[Decimal](), Decimal(1)
    try:
        # Every model has one literal of each bit. So a bit's denominators can be cleared, and divided out at the end.
        for bit in range(circuit.n_bits):
            pair = [weights.get(literal_of(bit, truth), Decimal(1)) for truth in (0, 1)]
            scale = math.lcm(*(weight.denominator for weight in pair if isinstance(weight, Fraction)))
            leaves += [
                Decimal(int(weight * scale)) if isinstance(weight, Fraction) else context.multiply(weight, scale)
                for weight in pair
            ]
            divisor = context.multiply(divisor, scale)
        total = context.divide(fold(circuit, [*leaves, Decimal(1)], context.add, context.multiply)[-1], divisor)
        whole = context.to_integral_value(total)
        if total == whole and not context.flags[Inexact]:
            return context.plus(whole)  # Never minus zero.
        context.prec = _RESULT_DIGITS
        return context.plus(total)
    except (Overflow, Underflow):
        raise TooLargeError("The weights are too large or too small: a product's exponent passes 10**18.") from None


def fold(circuit: Circuit, leaves: list[Any], plus: Callable[..., Any], times: Callable[..., Any]) -> list[Any]:
    """Each node's value in a semiring of Python numbers, given the values of the literals and `unit`."""
    values = leaves.copy()
    # The maps are lazy, so a child's value is looked up only after it is appended.
    primes, subs = (map(values.__getitem__, side.data) for side in (circuit.prime, circuit.sub))
    terms = map(times, primes, subs)
    for size in np.diff(circuit.start[len(leaves) :]).tolist():
        values.append(next(terms) if size == 1 else reduce(plus, islice(terms, size), 0))
    return values


def uniform(circuit: Circuit) -> Floats:
    """The parameters under which all models are equally likely."""
    from psddlogic.circuits.kernels.evidence import no_evidence, posterior
    from psddlogic.circuits.queries.transform import normalise

    log_theta, _ = posterior(circuit, np.zeros(circuit.n_elements), no_evidence(circuit))
    return normalise(circuit, np.where(log_theta > -np.inf, log_theta, 0.0))  # Nodes out of reach were skipped.


def models(circuit: Circuit) -> Iterator[Bits]:
    """Every model once, in the order of the elements."""
    start, prime, sub, unit = circuit.start.data, circuit.prime.data, circuit.sub.data, circuit.unit
    bits = np.zeros(circuit.n_bits, np.int8)
    # A choice is an element still to try, the end of its node, and an agenda: a linked list of nodes left to expand.
    choices: list[tuple[int, int, _Agenda]] = []
    if start[-2] < start[-1]:
        choices.append((start[-2], start[-1], None))
    while choices:
        e, end, agenda = choices.pop()
        if e + 1 < end:
            choices.append((e + 1, end, agenda))
        agenda = prime[e], (sub[e], agenda)
        while agenda is not None:
            node, agenda = agenda
            if node > unit:
                choices.append((start[node], start[node + 1], agenda))
                break
            if node < unit:
                bits[node >> 1] = node & 1
        else:
            yield bits.copy()
