"""Rules with theory atoms in Z3, for the questions that arrays cannot settle."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import z3

from psddlogic.arrays import Flags
from psddlogic.checking.grouping import members
from psddlogic.checking.network import Network
from psddlogic.checking.solver import Solver
from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.theory.evaluation import LARGEST_EXACT_POWER, RELATIONS
from psddlogic.checking.theory.linear import spans_of
from psddlogic.circuits.literals import bit_of, truth_of
from psddlogic.columns.column import HIGHEST, LOWEST, Cut, Span
from psddlogic.errors import BudgetError
from psddlogic.logic.formula import ATOMS, Formula, Gate
from psddlogic.logic.refinement import true_states
from psddlogic.logic.terms import ONE, PATTERNS, SECONDS_A_DAY, constant_of, sums_of, term_columns
from psddlogic.tables.values import Values

MOST_STEPS = 20_000_000  # Z3's resource limit for one question: of work and not of time, so that machines agree.
_TOO_HARD = "The rules are too hard for an SMT solver to decide within its budget of work."


class SmtSolver(Solver):
    """Answers questions about a network's nodes, knowing what the linear atoms mean.

    A *link* ties an atom's bit to its comparison, or a column's bits to its value. A question about the rules assumes
    all links. One about a row assumes only those of what the row lacks: the rest was judged with allowance for
    rounding, which Z3 might overrule.

    Attributes:
        free: The atoms that have no link, so that only "unsatisfiable" is certain of a question that involves them.
    """

    def __init__(self, network: Network, theory: Theory, nonlinear: bool = False) -> None:
        self._network, self._theory, self._schema = network, theory, theory.schema
        self._context = z3.Context()  # A context serves one thread.
        self._z3 = z3.SimpleSolver(ctx=self._context)
        self._z3.set(rlimit=MOST_STEPS, ctrl_c=False)
        self._bits = [z3.Bool(f"bit {bit}", self._context) for bit in range(self._schema.n_bits)]
        self._nodes: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}  # From Z3's identifier of an assumption to its node.
        self._variables, self._links = {}, {}
        for index in range(theory.n_columns):
            if self._schema.is_one_hot(index):
                self._z3.add(z3.PbEq([(self._bits[bit], 1) for bit in self._schema.bits(index)], 1))
        for name in theory.valued:
            column = self._schema.columns[self._schema.index(name)]
            label = f"value {self._schema.index(name)}"
            self._variables[name] = (z3.Int if column.integer else z3.Real)(label, self._context)
            self._link(self._schema.index(name), self._column_meaning(name))
        self.free = 0
        for atom, formula in enumerate(theory.atoms):
            meaning = self._meaning(formula) if nonlinear or theory.linear >> atom & 1 else None
            if meaning is None:
                self.free |= 1 << atom
            else:
                self._link(theory.n_columns + atom, self._bits[theory.bit(atom)] == meaning)
        self._linked = z3.Bool("all links", self._context)
        self._z3.add(z3.Implies(self._linked, self._all(self._links.values())))

    def satisfiable(self, nodes: Sequence[int]) -> bool:
        """Whether the nodes can all be true. Raises if that takes too much work."""
        return self.holds([self._linked, *self._assumed(nodes)])

    def holds(self, assumptions: Sequence[Any]) -> bool:
        """Whether some of Z3's formulas can all be true."""
        array = (z3.Ast * len(assumptions))(*(each.ast for each in assumptions))
        # Z3's own wrapper checks the sort of each assumption, which takes longer than an easy question.
        answer = z3.Z3_solver_check_assumptions(self._context.ref(), self._z3.solver, len(array), array)
        if answer == z3.Z3_L_UNDEF:
            raise BudgetError(_TOO_HARD)
        return bool(answer == z3.Z3_L_TRUE)

    @property
    def work(self) -> int:
        """The steps that Z3 has counted so far."""
        return int(dict(iter(self._z3.statistics())).get("rlimit count", 0))

    def model(self) -> Flags:
        """The bits that satisfied the last question."""
        model = self._z3.model()
        return np.array([z3.is_true(model.eval(bit, model_completion=True)) for bit in self._bits], np.bool_)

    def core(self) -> set[int]:
        """Some of the last question's nodes that are enough to make it unsatisfiable."""
        found = (each.get_id() for each in self._z3.unsat_core())
        return {self._numbers[number] for number in found if number in self._numbers}

    def prefer(self, bits: Flags) -> None:
        """Z3 takes no hints."""

    def about(self, nodes: Sequence[int], missing: int) -> list[Any]:
        """The assumptions for some nodes in a row that lacks the columns and atoms in a mask."""
        return [*self._assumed(nodes), *(self._links[index] for index in members(missing) if index in self._links)]

    def cells(self, values: Mapping[str, Values], row: int) -> list[Any]:
        """The assumptions that some columns are as in a row."""
        found = []
        for name, own in values.items():
            index, is_blank = self._schema.index(name), math.isnan(own.numbers[row])
            if self._schema.columns[index].blank:
                found += self._assumed([self._schema.state_literals(index)[-1] - (not is_blank)])
            if not is_blank:
                found.append(_equals(self._variables[name], own.fraction(row)))
        return found

    def extent(self, assumptions: Sequence[Any], name: str) -> Span | None:
        """The least range that has every value which a column can take, unless it can only be blank."""
        cuts = []
        for sign in (-1, 1):
            optimiser = z3.Optimize(ctx=self._context)
            optimiser.set(rlimit=MOST_STEPS)
            optimiser.add(self._z3.assertions(), *assumptions, self._filled(name))
            goal = optimiser.maximize(sign * self._variables[name])
            if (answer := optimiser.check()) == z3.unknown:
                raise BudgetError(_TOO_HARD)
            if answer == z3.unsat:
                return None
            infinite, number, short = (Fraction(part.as_string()) for part in goal.upper_values())
            cuts.append(
                Cut(math.inf * sign, sign < 0) if infinite else Cut(float(sign * number), (sign > 0) != bool(short))
            )
        return Span(*cuts)

    def _assumed(self, roots: Sequence[int]) -> list[Any]:
        network = self._network
        for node in network.dependencies([root for root in roots if root not in self._nodes], known=self._nodes):
            if node < network.n_literals:
                named = self._literal(node)
            else:
                least, args = network.thresholds[node - network.n_literals]
                named = z3.Bool(f"node {node}", self._context)
                self._z3.add(z3.Implies(named, self._at_least(least, [self._nodes[arg] for arg in args])))
            self._nodes[node], self._numbers[named.get_id()] = named, node
        return [self._nodes[root] for root in roots]

    def _literal(self, literal: int) -> Any:
        return self._bits[bit_of(literal)] if truth_of(literal) else z3.Not(self._bits[bit_of(literal)])

    def _link(self, index: int, meaning: Any) -> None:
        self._links[index] = z3.Bool(f"link {index}", self._context)
        self._z3.add(z3.Implies(self._links[index], meaning))

    def _all(self, parts: Iterable[Any]) -> Any:
        return z3.And(*parts, self._context)

    def _at_least(self, least: int, parts: Sequence[Any]) -> Any:
        if least <= 0 or least > len(parts):
            return z3.BoolVal(least <= 0, self._context)
        return z3.Or(*parts) if least == 1 else self._all(parts) if least == len(parts) else z3.AtLeast(*parts, least)

    def _number(self, number: Fraction | float) -> Any:
        return z3.RealVal(str(Fraction(str(number))), self._context)

    def _value(self, name: str) -> Any:
        return z3.ToReal(variable) if z3.is_int(variable := self._variables[name]) else variable

    def _filled(self, name: str) -> Any:
        index = self._schema.index(name)
        if self._schema.columns[index].blank:
            return z3.Not(self._bits[self._schema.bits(index)[-1]])
        return z3.BoolVal(True, self._context)

    def _within(self, name: str, states: Iterable[int]) -> Any:
        """That a column's value lies in some of its states."""
        column, value, options = self._schema.columns[self._schema.index(name)], self._value(name), []
        for low, high in spans_of(column, list(states), self._schema.codes):
            above = [] if low == LOWEST else [RELATIONS[">" if low.above else ">="](value, self._number(low.number))]
            below = (
                [] if high == HIGHEST else [RELATIONS["<=" if high.above else "<"](value, self._number(high.number))]
            )
            options.append(self._all(above + below))
        return self._at_least(1, options)

    def _column_meaning(self, name: str) -> Any:
        index = self._schema.index(name)
        literals = self._schema.state_literals(index)[: -1 if self._schema.columns[index].blank else None]
        return self._all(z3.Implies(self._literal(own), self._within(name, [s])) for s, own in enumerate(literals))

    def _meaning(self, formula: Formula) -> Any:
        """An atom in Z3, or None if it has a pattern or a power that Z3 lacks."""
        sums, found, defined = sums_of(formula), list[Any](), list[list[Any]]()
        for position, gate in enumerate(formula.gates):
            args, own = [found[arg] for arg in gate.args], sums[position]
            needs = [need for arg in gate.args for need in defined[arg]]
            if gate.op in PATTERNS:
                return None
            if gate.op == "relation":
                compared = RELATIONS[gate.data](*args)
                filled = self._all(map(self._filled, term_columns(formula, position)))
                holds = self._all([compared, *needs])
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
                    term, needs = (1 / term, [*needs, args[0] != 0]) if times < 0 else (term, needs)
            elif gate.op == "divide":
                term, needs = args[0] / args[1], [*needs, args[1] != 0]
            else:
                term = self._gate(gate, args)
            found.append(term)
            defined.append(list({need.get_id(): need for need in needs}.values()))
        return found[-1]

    def _gate(self, gate: Gate, args: list[Any]) -> Any:
        if gate.op in ATOMS:
            column = self._schema.columns[self._schema.index(gate.column)]
            states, filled = list(true_states(column, gate)), self._filled(column.name)
            return z3.Not(filled) if gate.op == "blank" else z3.And(filled, self._within(column.name, states))
        if gate.op == "column":
            return self._value(gate.data)
        if gate.op in ("number", "date"):
            return self._number(constant_of(gate))
        if gate.op == "indicator":
            return z3.If(args[0], self._number(1), self._number(0))
        if gate.op in ("and", "or", "count"):
            least, most = gate.data or (len(args) if gate.op == "and" else 1, len(args))
            return z3.And(self._at_least(least, args), z3.Not(self._at_least(most + 1, args)))
        if gate.op == "xor":
            return reduce(z3.Xor, args, z3.BoolVal(False, self._context))
        if gate.op == "equivalent":
            return self._all(arg == args[0] for arg in args[1:])
        return _OPERATIONS[gate.op](*args)


_OPERATIONS: dict[str, Any] = {
    "not": z3.Not,
    "implies": z3.Implies,
    "ite": z3.If,
    "add": z3.Sum,
    "multiply": z3.Product,
    "negate": lambda term: -term,
    "days": lambda term: term / SECONDS_A_DAY,
    "abs": lambda term: z3.If(term < 0, -term, term),
    "min": lambda *terms: reduce(lambda a, b: z3.If(a < b, a, b), terms),
    "max": lambda *terms: reduce(lambda a, b: z3.If(a > b, a, b), terms),
}


def _is_small(exponent: Fraction) -> bool:
    return exponent.denominator == 1 and abs(exponent) <= LARGEST_EXACT_POWER


def _equals(variable: Any, number: Fraction) -> Any:
    """`variable == number`, without the conversions that make Z3's operator ten times slower."""
    context = variable.ctx_ref()
    sort = z3.Z3_get_sort(context, variable.ast)
    numeral = z3.AstRef(z3.Z3_mk_numeral(context, str(number), sort), variable.ctx)
    return z3.BoolRef(z3.Z3_mk_eq(context, variable.ast, numeral.ast), variable.ctx)
