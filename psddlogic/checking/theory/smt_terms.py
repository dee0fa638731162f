"""Columns and theory atoms as Z3's terms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import filterfalse
from typing import Any

import z3

from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.theory.evaluation import LARGEST_EXACT_POWER
from psddlogic.checking.theory.linear import spans_of
from psddlogic.circuits.literals import bit_of, truth_of
from psddlogic.columns.column import HIGHEST, LOWEST
from psddlogic.logic.formula import ATOMS, Formula, Gate
from psddlogic.logic.refinement import true_states
from psddlogic.logic.terms import (
    CONSTANTS,
    ONE,
    PATTERNS,
    RELATIONS,
    TIME_UNITS,
    Sum,
    combined,
    constant_of,
    sums_of,
    term_columns,
)


class Terms:
    """A variable for each bit and for each column's value, in a context of their own, which serves one thread."""

    def __init__(self, theory: Theory, nonlinear: bool) -> None:
        self._theory, self._schema, self._nonlinear = theory, theory.schema, nonlinear
        self.context = z3.Context()
        self.bits = [z3.Bool(f"bit {bit}", self.context) for bit in range(self._schema.n_bits)]
        self.variables: dict[str, Any] = {}
        for index in map(self._schema.index, theory.valued):
            column = self._schema.columns[index]
            sort = z3.Int if column.integer or column.kind == "boolean" else z3.Real
            self.variables[column.name] = sort(f"value {index}", self.context)
        self._links: dict[int, Any] = {}
        self._definitions: list[Any] = []  # Of the further variables in the atom that is being translated.

    def link(self, index: int) -> Any:
        """What ties a column's bits to its value, or an atom's bit to its comparison. None if nothing does."""
        if index not in self._links:
            atom, name = index - self._theory.n_columns, self._schema.names[index]
            found = self._column_meaning(name) if name in self.variables else None
            if atom >= 0 and (self._nonlinear or self._theory.linear >> atom & 1):
                self._definitions.clear()
                meaning = self._meaning(self._theory.atoms[atom])
                if meaning is not None:
                    found = self.all([self.bits[self._theory.bit(atom)] == meaning, *self._definitions])
            self._links[index] = found
        return self._links[index]

    def literal(self, literal: int) -> Any:
        """A bit, or its negation."""
        return self.bits[bit_of(literal)] if truth_of(literal) else z3.Not(self.bits[bit_of(literal)])

    def all(self, parts: Iterable[Any]) -> Any:
        """The conjunction."""
        kept = list(parts)
        asts = [part.ast for part in kept]  # Z3's own wrapper takes far longer, to check each one's sort.
        return z3.BoolRef(z3.Z3_mk_and(self.context.ref(), len(kept), (z3.Ast * len(kept))(*asts)), self.context)

    def at_least(self, least: int, parts: Sequence[Any]) -> Any:
        """That at least so many of some formulas are true."""
        if least <= 0 or least > len(parts):
            return z3.BoolVal(least <= 0, self.context)
        return z3.Or(*parts) if least == 1 else self.all(parts) if least == len(parts) else z3.AtLeast(*parts, least)

    def _number(self, number: Fraction | float) -> Any:
        exact = Fraction(str(number))
        return (z3.IntVal if exact.denominator == 1 else z3.RealVal)(str(exact), self.context)

    def _sides(self, total: Sum, found: list[Any]) -> tuple[Any, Any]:
        """A linear comparison in whole coefficients. Z3 can search for ever if it takes whole numbers for reals."""
        scale = math.lcm(*(factor.denominator for factor in total.values()))
        terms = [
            self._number(factor * scale) * (found[key] if isinstance(key, int) else self.variables[key])
            for key, factor in total.items()
            if key != ONE
        ]
        whole = list(filter(z3.is_int, terms))
        if 1 < len(whole) < len(terms):  # Their sum gets a variable, on which Z3 can branch.
            named = z3.FreshInt(ctx=self.context)
            self._definitions.append(named == z3.Sum(whole))
            terms = [named, *filterfalse(z3.is_int, terms)]
        return z3.Sum(self._number(0), *terms), self._number(-total.get(ONE, 0) * scale)

    def filled(self, name: str) -> Any:
        """That a column is not blank."""
        index = self._schema.index(name)
        if self._schema.columns[index].blank:
            return z3.Not(self.bits[self._schema.bits(index)[-1]])
        return z3.BoolVal(True, self.context)

    def _within(self, name: str, states: Iterable[int]) -> Any:
        """That a column's value lies in some of its states."""
        column, value, options = self._schema.columns[self._schema.index(name)], self.variables[name], []
        for low, high in spans_of(column, list(states), self._schema.codes):
            above = [] if low == LOWEST else [RELATIONS[">" if low.above else ">="](value, self._number(low.number))]
            below = (
                [] if high == HIGHEST else [RELATIONS["<=" if high.above else "<"](value, self._number(high.number))]
            )
            options.append(self.all(above + below))
        return self.at_least(1, options)

    def _column_meaning(self, name: str) -> Any:
        index = self._schema.index(name)
        literals = self._schema.state_literals(index)[: -1 if self._schema.columns[index].blank else None]
        return self.all(z3.Implies(self.literal(own), self._within(name, [s])) for s, own in enumerate(literals))

    def _meaning(self, formula: Formula) -> Any:
        """An atom in Z3, or None if it has a pattern or a power that Z3 lacks."""
        sums, found, defined = sums_of(formula), list[Any](), list[list[Any]]()
        for position, gate in enumerate(formula.gates):
            args, own = [found[arg] for arg in gate.args], sums[position]
            needs = [need for arg in gate.args for need in defined[arg]]
            if gate.op in PATTERNS:
                return None
            if gate.op == "relation":
                left, right = (sums[arg] for arg in gate.args)
                if left is not None and right is not None:
                    args = list(self._sides(combined([(1, left), (-1, right)]), found))
                compared = RELATIONS[gate.data](*args)
                filled = self.all(map(self.filled, term_columns(formula, position)))
                holds = self.all([compared, *needs])
                term, needs = z3.Implies(filled, holds) if gate.data == "!=" else z3.And(filled, holds), []
            elif gate.op == "power":
                exponent = sums[gate.args[1]]
                if own is not None and own.keys() <= {ONE}:
                    term = self._number(own.get(ONE, 0))
                elif (
                    exponent is None or exponent.keys() - {ONE} or not _is_small(times := exponent.get(ONE, Fraction()))
                ):
                    return None
                else:
                    term = math.prod([args[0]] * abs(int(times)), start=self._number(1))
                    term, needs = (1 / _real(term), [*needs, args[0] != 0]) if times < 0 else (term, needs)
            elif gate.op == "divide":
                term, needs = _real(args[0]) / args[1], [*needs, args[1] != 0]
            else:
                term = self._gate(gate, args)
            found.append(term)
            defined.append(list({need.get_id(): need for need in needs}.values()))
        return found[-1]

    def _gate(self, gate: Gate, args: list[Any]) -> Any:
        if gate.op in ATOMS:
            column = self._schema.columns[self._schema.index(gate.column)]
            states, filled = list(true_states(column, gate)), self.filled(column.name)
            return z3.Not(filled) if gate.op == "blank" else z3.And(filled, self._within(column.name, states))
        if gate.op == "column":
            return self.variables[gate.data]
        if gate.op in CONSTANTS:
            return self._number(constant_of(gate))
        if gate.op == "indicator":
            return z3.If(args[0], self._number(1), self._number(0))
        if gate.op in ("and", "or", "count"):
            least, most = gate.data or (len(args) if gate.op == "and" else 1, len(args))
            return z3.And(self.at_least(least, args), z3.Not(self.at_least(most + 1, args)))
        if gate.op == "xor":
            return reduce(z3.Xor, args, z3.BoolVal(False, self.context))
        if gate.op == "equivalent":
            return self.all(arg == args[0] for arg in args[1:])
        return _OPERATIONS[gate.op](*args)


_OPERATIONS: dict[str, Any] = {
    "not": z3.Not,
    "implies": z3.Implies,
    "ite": z3.If,
    "add": z3.Sum,
    "multiply": z3.Product,
    "negate": lambda term: -term,
    **{unit: lambda term, size=size: _real(term) / size for unit, size in TIME_UNITS.items()},
    "abs": lambda term: z3.If(term < 0, -term, term),
    "min": lambda *terms: reduce(lambda a, b: z3.If(a < b, a, b), terms),
    "max": lambda *terms: reduce(lambda a, b: z3.If(a > b, a, b), terms),
}


def _real(term: Any) -> Any:
    """Z3 would divide whole numbers with a remainder."""
    return z3.ToReal(term) if z3.is_int(term) else term


def _is_small(exponent: Fraction) -> bool:
    return exponent.denominator == 1 and abs(exponent) <= LARGEST_EXACT_POWER
