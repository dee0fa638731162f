"""The rules as a mixed-integer linear program, which HiGHS solves in floats.

It is a relaxation: what is not linear is left out, and a strict bound on real numbers is taken as reached. So its
bounds hold for the rules, while an exact solver must confirm each of its rows.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import filterfalse
from typing import Any, NamedTuple, TypeAlias

import highspy
import numpy as np

from psddlogic.arrays import Flags
from psddlogic.checking.grouping import members
from psddlogic.checking.network import Network
from psddlogic.checking.theory.atoms import Theory
from psddlogic.circuits.literals import TRUE_LITERALS, literal_of, negation
from psddlogic.columns.column import Span
from psddlogic.compiler.budget import Clock
from psddlogic.errors import RuleError
from psddlogic.logic.clauses import Clauses
from psddlogic.logic.formula import Formula
from psddlogic.logic.operators import ONE, OPPOSITES
from psddlogic.logic.relaxation import linear_bounds
from psddlogic.logic.schema import Schema
from psddlogic.logic.spans import limits_of
from psddlogic.logic.terms import Sums, term_columns

# Coefficients by node, or by the name of a numeric column. That of ONE is a constant.
Linear: TypeAlias = dict[int | str, Fraction]

LARGEST = 1e9  # With larger numbers in a constraint, floats could blur a difference of one.
_MOST_NODES = 50_000  # Of branch and bound. It is a limit of work, so that machines agree.
_OPTIONS = {"output_flag": False, "mip_rel_gap": 0, "mip_feasibility_tolerance": 1e-9, "mip_max_nodes": _MOST_NODES}


class Proposal(NamedTuple):
    """What HiGHS found: perhaps a row, as bits and whole numbers, and a bound below which the cost cannot lie."""

    is_infeasible: bool
    bits: Flags | None
    whole_numbers: dict[str, Fraction]
    bound: float
    was_easy: bool  # Whether it took no branching.


def linear_form(
    network: Network, schema: Schema, formula: Formula, total: Mapping[str | int, Fraction]
) -> Linear | None:
    """A formula's sum over nodes and numeric columns, or None if it is of no such form."""
    form: Linear = {}
    for key, factor in total.items():
        variable = key
        if isinstance(key, int):
            if formula.gates[key].op != "indicator":
                return None
            try:
                variable = network.include(schema.lower(formula.part(formula.gates[key].args[0])))[1]
            except RuleError:  # It has a theory atom.
                return None
        elif key != ONE and schema.column(key).kind == "boolean":
            variable = schema.state_literals(schema.index(key))[1]
        elif key != ONE and schema.column(key).kind != "numeric":
            return None
        form[variable] = form.get(variable, 0) + factor
    return form


class LinearProgram:
    """A variable for each bit, for each valued numeric column, and for each gate in use, which is 1 where that is true.

    `clauses` and `asserted` are what holds in every question. So do the `rules`, from which the numbers get bounds.
    """

    def __init__(
        self,
        network: Network,
        schema: Schema,
        theory: Theory | None,
        clauses: Clauses,
        asserted: Sequence[Sequence[int]],
        rules: Iterable[Formula],
    ) -> None:
        self._network, self._schema, self._highs = network, schema, highspy.Highs()
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        self._highs.cbMipInterrupt += lambda _: None  # Python sees Ctrl-C only while it runs.
        valued = [schema.column(name) for name in (theory.valued if theory else ())]
        self._numeric = {column.name: column for column in valued if column.kind == "numeric"}
        filled = [column for column in valued if not column.blank]
        numbers, booleans = ({c.name for c in filled if c.kind == kind} for kind in ("numeric", "boolean"))
        self._bounds = linear_bounds(rules, numbers, booleans)
        self._places: dict[Any, int] = {}  # A false literal has none, since it is 1 less the true one.
        for variable in (*range(schema.n_literals)[TRUE_LITERALS], *self._numeric):
            self._add_variable(variable)
        for index in filter(schema.is_one_hot, range(len(schema.columns))):
            self._add_row(dict.fromkeys(schema.state_literals(index), 1), 1, 1)
        sure = [*clauses.lists(), *_taken_apart(network, asserted)]
        self._certain = {clause[0] for clause in sure if len(clause) == 1}
        self._add_clauses(sure)
        for name in self._numeric:
            self._add_states(name)
        for atom in members(theory.linear) if theory else ():
            assert theory is not None
            self._add_atom(theory.atoms[atom], literal_of(theory.bit(atom), 1))

    def best_row(self, nodes: Sequence[int], clock: Clock, cost: Linear, any_will_do: bool = False) -> Proposal:
        """A row in which some nodes are true, of the least cost that the work and the time allow."""
        highs, (factors, offset) = self._highs, self._by_place(cost)
        self._by_place(assumed := dict.fromkeys(nodes, 1))  # Their gates' rows must come before the one for them all.
        self._add_row(assumed, len(assumed), math.inf)
        costs = np.zeros(highs.getNumCol())
        costs[list(factors)] = list(factors.values())
        highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)
        highs.setOptionValue("time_limit", clock.check())
        highs.setOptionValue("mip_max_improving_sols", 1 if any_will_do else highspy.kHighsIInf)
        highs.run()
        info, status, values = highs.getInfo(), highs.getModelStatus(), np.rint(highs.getSolution().col_value)
        proposal = Proposal(
            status == highspy.HighsModelStatus.kInfeasible, None, {}, -math.inf, info.mip_node_count <= 1
        )
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            whole = {name: Fraction(values[self._places[name]]) for name, c in self._numeric.items() if c.integer}
            bound = info.mip_dual_bound + offset if status == highspy.HighsModelStatus.kOptimal else -math.inf
            proposal = proposal._replace(bits=values[: self._schema.n_bits] > 0, whole_numbers=whole, bound=bound)
        highs.deleteRows(1, np.array([highs.getNumRow() - 1], np.int32))
        return proposal

    def _add_clauses(self, clauses: Sequence[Sequence[int]]) -> None:
        """Assert clauses. Those that exclude some literals pair by pair become one sum, which bounds far better."""
        cliques: dict[int, list[set[int]]] = {}
        for clique in _cliques(clause for clause in clauses if max(clause, default=0) < self._schema.n_literals):
            self._add_row(dict.fromkeys(sorted(clique), 1), 0, 1)
            for literal in clique:
                cliques.setdefault(negation(literal), []).append(clique)
        for clause in clauses:
            is_pair = len(set(clause)) == len(clause) == 2
            if not is_pair or not any(negation(clause[1]) in clique for clique in cliques.get(clause[0], ())):
                self._add_row(dict.fromkeys(clause, 1), 1, math.inf)

    def _add_gate(self, node: int) -> None:
        least, args = self._network.thresholds[node - self._network.n_literals]
        weights = dict(Counter(args))
        self._add_variable(node)
        self._add_row(weights | {node: -(len(args) - least + 1)}, -math.inf, least - 1)
        if least < len(args) or not args:
            self._add_row(weights | {node: -least}, 0, math.inf)
        for arg in weights if least == len(args) else ():
            self._add_row({arg: 1, node: -1}, 0, math.inf)

    def _add_states(self, name: str) -> None:
        """Say that a number lies in the range of its state."""
        literals = self._schema.state_literals(self._schema.index(name))
        for literal, state in zip(literals, self._numeric[name].states, strict=True):
            for relation, cut in limits_of(state) if isinstance(state, Span) else ():
                self._add_implication(literal, {name: Fraction(1), ONE: -Fraction(str(cut.number))}, relation)

    def _add_atom(self, atom: Formula, literal: int) -> None:
        """Say what it means that an atom is true, and that it is false."""
        relation, total = atom.gates[-1].data, Sums(atom).difference(atom.gates[-1]) or {}
        if (form := linear_form(self._network, self._schema, atom, total)) is not None:
            self._add_implication(literal, form, relation)
            if not any(self._schema.column(name).blank for name in term_columns(atom, len(atom.gates) - 1)):
                self._add_implication(negation(literal), form, OPPOSITES[relation])

    def _add_implication(self, literal: int, form: Linear, relation: str) -> None:
        """Say that a sum compares so with zero where a literal is true. The sum needs a bound, unless it always is."""
        scale = math.lcm(*(factor.denominator for factor in form.values()))
        for sign in {"<": [1], ">": [-1], "=": [1, -1], "!": []}[relation[0]]:
            weights = {variable: int(sign * scale * factor) for variable, factor in form.items() if variable != ONE}
            limit = int(-sign * scale * form.get(ONE, 0)) - ("=" not in relation and self.is_whole(weights))
            if literal not in self._certain:
                greatest = sum(weight * self._range(variable)[weight > 0] for variable, weight in weights.items())
                if limit >= greatest or greatest - limit > LARGEST:
                    continue
                excess = math.ceil(greatest - limit)
                weights[literal], limit = excess, limit + excess
            if abs(limit) + sum(map(abs, weights.values())) < LARGEST:
                self._add_row(weights, -math.inf, limit)

    def is_whole(self, variables: Iterable[int | str]) -> bool:
        """Whether some variables take only whole numbers."""
        return all(isinstance(variable, int) or self._numeric[variable].integer for variable in variables)

    def _range(self, variable: int | str) -> tuple[Fraction | float, Fraction | float]:
        if isinstance(variable, int):
            return 0, 1
        return self._bounds.get((variable, False), -math.inf), self._bounds.get((variable, True), math.inf)

    def _by_place(self, weights: Mapping[Any, Any]) -> tuple[dict[int, float], float]:
        """A sum's factors by the places of the variables, and its constant. New gates are added."""
        n_literals, factors, constant = self._network.n_literals, dict[int, float](), 0.0
        gates = [node for node in weights if isinstance(node, int) and node >= n_literals and node not in self._places]
        for node in self._network.dependencies(gates, known=self._places):
            if node >= n_literals:
                self._add_gate(node)
        for variable, weight in weights.items():
            is_false = variable not in self._places
            place = self._places[negation(variable) if is_false else variable]
            factors[place] = factors.get(place, 0) + float(-weight if is_false else weight)
            constant += float(weight) * is_false
        return factors, constant

    def _add_variable(self, variable: int | str) -> None:
        self._places[variable] = place = self._highs.getNumCol()
        self._highs.addVar(*map(float, self._range(variable)))
        if self.is_whole([variable]):
            self._highs.changeColIntegrality(place, highspy.HighsVarType.kInteger)

    def _add_row(self, weights: Mapping[Any, int], low: float, high: float) -> None:
        factors, constant = self._by_place(weights)
        places, values = np.array(list(factors), np.int32), np.array(list(factors.values()), np.float64)
        self._highs.addRow(low - constant, high - constant, len(places), places, values)


def _taken_apart(network: Network, clauses: Sequence[Sequence[int]]) -> Iterator[Sequence[int]]:
    """Clauses of nodes that mean the same as some others, in which no conjunction or disjunction stands alone."""
    pending, seen = list(clauses), set[int]()
    while pending:
        clause = pending.pop()
        parts = network.clauses(clause[0]) if len(clause) == 1 else [clause]
        if len(parts) == 1 and list(parts[0]) == list(clause):
            yield clause
        elif clause[0] not in seen:
            seen.add(clause[0])
            pending += parts


def _cliques(clauses: Iterable[Sequence[int]]) -> Iterator[set[int]]:
    """Sets of three or more literals that clauses exclude pair by pair, found greedily."""
    rivals: dict[int, set[int]] = {}
    for clause in clauses:
        for one, other in (clause, clause[::-1]) if len(set(clause)) == len(clause) == 2 else ():
            rivals.setdefault(negation(one), set()).add(negation(other))
    covered: set[int] = set()
    for first in filterfalse(covered.__contains__, sorted(rivals)):
        clique, candidates = {first}, rivals[first]
        for literal in sorted(candidates, key=lambda literal: (-len(rivals[literal] & rivals[first]), literal)):
            if literal in candidates:
                clique.add(literal)
                candidates = candidates & rivals[literal]
        if len(clique) > 2:
            covered |= clique
            yield clique
