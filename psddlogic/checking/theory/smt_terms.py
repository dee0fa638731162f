"""Columns and theory atoms as Z3's terms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache, partial, reduce
from itertools import filterfalse
from typing import Any

import z3

from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.theory.linear import spans_of
from psddlogic.circuits.literals import bit_of, truth_of
from psddlogic.logic.connectives import CONNECTIVES, sides
from psddlogic.logic.formula import ATOMS, Formula, Gate
from psddlogic.logic.operators import (
    ONE,
    OPERATORS,
    RELATIONS,
    Extremum,
    Scaling,
    Sum,
    as_constant,
)
from psddlogic.logic.refinement import true_states
from psddlogic.logic.spans import limits_of
from psddlogic.logic.terms import TERMS, Sums, term_columns

LARGEST_POWER = 64  # A power is written out as a product.
_LARGEST_WEIGHT = 2**31  # Z3 takes the weights of Booleans as C's integers.


class Terms:
    """A variable for each bit and for each column's value, in a context of their own, which serves one thread."""

    def __init__(self, theory: Theory, nonlinear: bool) -> None:
        self._theory, self._schema, self._nonlinear = theory, theory.schema, nonlinear
        self.context = z3.Context()
        self.bit = cache(partial(_bit, self.context))
        self.helpers: list[Any] = []  # Variables that stand for parts of atoms.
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
            link = self._column_meaning(name) if name in self.variables else None
            if atom >= 0 and (self._nonlinear or self._theory.linear >> atom & 1):
                self._definitions.clear()
                meaning = self.meaning(self._theory.atoms[atom])
                if meaning is not None:
                    link = self.all([self.bit(self._theory.bit(atom)) == meaning, *self._definitions])
            self._links[index] = link
        return self._links[index]

    def literal(self, literal: int) -> Any:
        """A bit, or its negation."""
        return self.bit(bit_of(literal)) if truth_of(literal) else z3.Not(self.bit(bit_of(literal)))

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

    def number(self, number: Fraction | float) -> Any:
        """A constant, taken as the decimal that it prints as."""
        exact = Fraction(str(number))
        return (z3.IntVal if exact.denominator == 1 else z3.RealVal)(str(exact), self.context)

    def _sides(self, total: Sum, gates: list[Any]) -> tuple[Any, Any]:
        """A linear comparison in whole coefficients. Z3 can search for ever if it takes whole numbers for reals."""
        scale = math.lcm(*(factor.denominator for factor in total.values()))
        terms = [
            self.number(factor * scale) * (gates[key] if isinstance(key, int) else self.variables[key])
            for key, factor in total.items()
            if key != ONE
        ]
        whole = list(filter(z3.is_int, terms))
        if 1 < len(whole) < len(terms):  # Their sum gets a variable, on which Z3 can branch.
            named = z3.FreshInt(ctx=self.context)
            self.helpers.append(named)
            self._definitions.append(named == z3.Sum(whole))
            terms = [named, *filterfalse(z3.is_int, terms)]
        return z3.Sum(self.number(0), *terms), self.number(-total.get(ONE, 0) * scale)

    def _pseudo_boolean(self, total: Sum, relation: str, gates: list[Any]) -> Any:
        """A comparison of a sum of truth values with zero, which Z3 decides far faster as such. None for any other."""
        scale, weighted = math.lcm(*(factor.denominator for factor in total.values())), []
        for key, factor in total.items():
            if isinstance(key, int) and z3.is_app_of(gates[key], z3.Z3_OP_ITE) and _is_indicator(gates[key]):
                weighted.append((gates[key].arg(0), int(factor * scale)))
            elif key != ONE and isinstance(key, str) and self._schema.column(key).kind == "boolean":
                true = self._schema.state_literals(self._schema.index(key))[1]
                weighted.append((self.literal(true), int(factor * scale)))
            elif key != ONE:
                return None
        bound = int(-total.get(ONE, 0) * scale)
        if not weighted or abs(bound) + sum(abs(weight) for _, weight in weighted) >= _LARGEST_WEIGHT:
            return None
        at_most, at_least = z3.PbLe(weighted, bound), z3.PbGe(weighted, bound)
        if relation in ("==", "!="):
            return z3.And(at_most, at_least) if relation == "==" else z3.Not(z3.And(at_most, at_least))
        return {"<=": at_most, ">=": at_least, "<": z3.Not(at_least), ">": z3.Not(at_most)}[relation]

    def filled(self, name: str) -> Any:
        """That a column is not blank."""
        index = self._schema.index(name)
        if self._schema.columns[index].blank:
            return z3.Not(self.bit(self._schema.bits(index)[-1]))
        return z3.BoolVal(True, self.context)

    def _within(self, name: str, states: Iterable[int]) -> Any:
        """That a column's value lies in some of its states."""
        value, spans = self.variables[name], spans_of(self._schema.by_name[name], list(states), self._schema.codes)
        limits = (
            [RELATIONS[relation](value, self.number(cut.number)) for relation, cut in limits_of(s)] for s in spans
        )
        return self.at_least(1, list(map(self.all, limits)))

    def _column_meaning(self, name: str) -> Any:
        index = self._schema.index(name)
        literals = self._schema.state_literals(index)[: -1 if self._schema.columns[index].blank else None]
        return self.all(
            z3.Implies(self.literal(literal), self._within(name, [s])) for s, literal in enumerate(literals)
        )

    def meaning(self, formula: Formula) -> Any:
        """An atom or a term in Z3, or None if it has a pattern, or an operator that Z3 lacks."""
        sums, terms, divisors = Sums(formula), list[Any](), list[dict[int, Any]]()
        for position, gate in enumerate(formula.gates):
            args = [terms[arg] for arg in gate.args]
            # A comparison is false if one of the divisors in it is zero.
            inside = {place: divisor for arg in gate.args for place, divisor in divisors[arg].items()}
            constant = as_constant(sums[position]) if gate.op in TERMS else None
            if constant is not None:
                term = self.number(constant)
            elif gate.op == "relation":
                total = sums.difference(gate)
                relation = self._pseudo_boolean(total, gate.data, terms) if total else None
                if relation is None:
                    relation = RELATIONS[gate.data](*(args if total is None else self._sides(total, terms)))
                holds = self.all([relation, *(divisor != 0 for divisor in inside.values())])
                filled = self.all(map(self.filled, term_columns(formula, position)))
                term, inside = z3.Implies(filled, holds) if gate.data == "!=" else z3.And(filled, holds), {}
            elif gate.op == "power":
                exponent = as_constant(sums[gate.args[1]])
                if exponent is None or exponent.denominator != 1 or abs(exponent) > LARGEST_POWER:
                    return None
                term = math.prod([args[0]] * abs(int(exponent)), start=self.number(1))
                if exponent < 0:
                    term, inside[position] = 1 / _real(term), args[0]
            elif gate.op == "divide":
                term, inside[position] = _real(args[0]) / args[1], args[1]
            elif (term := self._gate(gate, args)) is None:
                return None
            terms.append(term)
            divisors.append(inside)
        return terms[-1]

    def _gate(self, gate: Gate, args: list[Any]) -> Any:
        if gate.op in ATOMS:
            column = self._schema.by_name[gate.column]
            states, filled = list(true_states(column, gate)), self.filled(column.name)
            return z3.Not(filled) if gate.op == "blank" else z3.And(filled, self._within(column.name, states))
        if gate.op in CONNECTIVES:
            return sides(gate, [(z3.Not(arg), arg) for arg in args], self.at_least)[1]
        if gate.op == "column":
            return self.variables[gate.data]
        if gate.op == "indicator":
            return z3.If(args[0], self.number(1), self.number(0))
        operator = OPERATORS.get(gate.op)
        if isinstance(operator, Scaling):
            return z3.Sum(args) if operator.factor == 1 else self.number(operator.factor) * z3.Sum(args)
        if isinstance(operator, Extremum):
            options = (arg if sign == 1 else -arg for sign in operator.signs for arg in args)
            return reduce(lambda a, b: z3.If(a > b if operator.is_greatest else a < b, a, b), options)
        return z3.Product(args) if gate.op == "multiply" else None


def _bit(context: Any, bit: int) -> Any:
    return z3.Bool(f"bit {bit}", context)


def _is_indicator(choice: Any) -> bool:
    return all(
        z3.is_int_value(arg) and arg.as_long() == value
        for arg, value in zip(choice.children()[1:], (1, 0), strict=True)
    )


def _real(term: Any) -> Any:
    """Z3 would divide whole numbers with a remainder."""
    return z3.ToReal(term) if z3.is_int(term) else term
