"""Formulas as alternatives, each a set of linear inequalities: a disjunctive normal form.

Every column is one variable, with its `Values`. A blank() column has a second, which is 1 if the cell is blank.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

from psddlogic.checking.grouping import members
from psddlogic.checking.network import Network
from psddlogic.checking.theory.atoms import Theory
from psddlogic.circuits.literals import bit_of, negation, truth_of
from psddlogic.columns.column import HIGHEST, LOWEST, OTHER, Column, Cut, Span
from psddlogic.logic.connectives import CONNECTIVES, Sides, sides
from psddlogic.logic.formula import ATOMS, Formula, Gate
from psddlogic.logic.operators import ONE, OPPOSITES, Sum, combined
from psddlogic.logic.refinement import true_states
from psddlogic.logic.spans import limits_of, spans_in
from psddlogic.logic.terms import Sums, term_columns

MOST_CASES = 64  # Each alternative is projected and evaluated apart. Past this many, Z3 is quicker.
BLANK_SUFFIX = "\0blank"


class Inequality(NamedTuple):
    """The sum of the variables times their coefficients is at most zero, or if `strict` below it."""

    coefficients: tuple[tuple[str, int], ...]
    strict: bool


Case: TypeAlias = frozenset[Inequality]
Cases: TypeAlias = "tuple[Case, ...] | None"  # None stands for more than MOST_CASES.
TRUE: Cases = (frozenset(),)
FALSE: Cases = ()


def blank_variable(name: str) -> str:
    """The variable which says that a cell is blank."""
    return name + BLANK_SUFFIX


def both(*parts: Cases) -> Cases:
    """The conjunction."""
    if FALSE in parts:
        return FALSE
    cases = TRUE
    for part in parts:
        if cases is None or part is None or len(cases) * len(part) > MOST_CASES:
            return None
        cases = tuple(dict.fromkeys(case | other for case in cases for other in part))
    return cases


def either(*parts: Cases) -> Cases:
    """The disjunction."""
    if TRUE in parts:
        return TRUE
    cases = tuple(dict.fromkeys(case for part in parts for case in part or ()))
    return None if None in parts or len(cases) > MOST_CASES else cases


def inequality(terms: Mapping[str, Fraction | int], strict: bool = False) -> Cases:
    """That a sum is at most zero, in whole coefficients."""
    if not any(coefficient for name, coefficient in terms.items() if name != ONE):
        constant = terms.get(ONE, 0)
        return TRUE if constant < 0 or (constant == 0 and not strict) else FALSE
    scale = math.lcm(*(coefficient.denominator for coefficient in terms.values()))
    whole = tuple(sorted((name, int(coefficient * scale)) for name, coefficient in terms.items() if coefficient))
    return (frozenset([Inequality(whole, strict)]),)


def spans_of(column: Column, states: Collection[int], codes: Mapping[str, int]) -> list[Span]:
    """The numbers in some states of a column, apart from a blank. `codes` gives the number of each category."""
    if column.kind == "numeric":
        return spans_in(column, states)
    chosen = [column.states[state] for state in sorted(states)]
    if OTHER in chosen:
        excluded = sorted(codes[value] for value in set(column.categories).difference(chosen))
        lows = [LOWEST, *(Cut(code, above=True) for code in excluded)]
        return list(map(Span, lows, [*(Cut(code, above=False) for code in excluded), HIGHEST]))
    numbers = (
        codes[state] if isinstance(state, str) else int(state) for state in chosen if isinstance(state, str | bool)
    )
    return [Span(Cut(number, above=False), Cut(number, above=True)) for number in numbers]


def inside(name: str, span: Span) -> Case:
    """That a variable is in a span."""
    limits = []
    for relation, cut in limits_of(span):
        sign, bound = 1 if relation[0] == "<" else -1, Fraction(str(cut.number))
        limits.append(inequality({name: sign, ONE: -sign * bound}, "=" not in relation))
    [case] = both(*limits) or ()
    return case


class LinearProblem(NamedTuple):
    """Alternative systems of inequalities, each with the mask of its rule, and the variables that are not known."""

    systems: list[list[tuple[Inequality, int]]]
    reals: list[str]
    integers: list[str]


class Wish(NamedTuple):
    """What is wanted of a missing cell.

    It should be in a `state` and the first of some `ranges`, or else in as early a range as it can. It must be within
    any `limits`, a multiple of any `step`, and one of any `options`.
    """

    state: int
    ranges: Sequence[tuple[float, float]]
    limits: tuple[float, float] | None = None
    step: float = 0
    options: Sequence[float] = ()


class Expander:
    """Finds the alternatives in which the nodes of a network are true."""

    def __init__(self, network: Network, theory: Theory) -> None:
        self._network, self._theory, self._schema, self._codes = network, theory, theory.schema, theory.schema.codes
        self._atoms: dict[int, tuple[Cases, Cases]] = {}
        self._nodes: dict[tuple[int, int], Cases] = {}
        self._scopes: dict[int, int] = {}

    def forget(self) -> None:
        """Free what was kept for later calls."""
        self._nodes.clear()

    def problem(
        self, rules: Mapping[int, int], missing: int, literals: int, filled: Sequence[str], most: int
    ) -> LinearProblem | None:
        """That the node of each rule is true, given masks of the missing columns and of the known literals.

        The columns `filled` may not be blank. The result is None if there would be over `most` inequalities.
        """
        parts = [(self.cases(node, literals), 1 << rule) for rule, node in rules.items()]
        columns = [self._schema.columns[index] for index in members(missing)]
        # A Boolean in a sum must be 0 or 1. Elsewhere each mention of it says so.
        summed = (c for c in columns if c.kind == "boolean" and c.name in self._theory.valued)
        parts += [(self.in_states(column, range(len(column.states))), 0) for column in summed]
        parts += [(self._blankness(name)[0], 0) for name in filled]
        if any(cases is None for cases, _ in parts):
            return None
        options = [[[(part, rule) for part in sorted(case)] for case in cases or ()] for cases, rule in parts]
        n_cases = math.prod(map(len, options))
        if n_cases > MOST_CASES or n_cases * sum(max(map(len, of_rule), default=0) for of_rule in options) > 4 * most:
            return None
        reals = [c.name for c in columns if not c.integer] + [blank_variable(c.name) for c in columns if c.blank]
        systems = [[pair for case in cases for pair in case] for cases in product(*options)]
        return LinearProblem(systems, reals, [column.name for column in columns if column.integer])

    def cases(self, root: int, literals: int) -> Cases:
        """The alternatives in which a node is true, given the mask of the known literals."""
        network = self._network
        if root not in self._scopes:
            self._scopes[root] = sum({3 << 2 * bit_of(literal) for literal in network.literals(root)})
        if (key := (root, literals & self._scopes[root])) not in self._nodes:
            by_node: dict[int, Cases] = {}
            for node in network.dependencies([root]):
                least, args = network.thresholds[node - network.n_literals] if node >= network.n_literals else (1, ())
                if node < network.n_literals:
                    is_known = literals >> node & 1 or literals >> negation(node) & 1
                    by_node[node] = (TRUE if literals >> node & 1 else FALSE) if is_known else self._literals(1, [node])
                elif self._is_one_missing_column(args, literals):
                    by_node[node] = self._literals(least, args)
                else:
                    by_node[node] = _at_least(least, [by_node[arg] for arg in args])
            self._nodes[key] = by_node[root]
        return self._nodes[key]

    def _is_one_missing_column(self, args: Sequence[int], literals: int) -> bool:
        if not args or max(args) >= self._network.n_literals or literals >> 2 * bit_of(args[0]) & 3:
            return False
        owners = {self._schema.owners[bit_of(arg)] for arg in args}
        return len(owners) == 1 and self._schema.is_one_hot(owners.pop())

    def _literals(self, least: int, literals: Sequence[int]) -> Cases:
        """That at least so many literals of one column are true. Neighbouring states then make one range."""
        index = self._schema.owners[bit_of(literals[0])]
        atom, column = index - self._theory.n_columns, self._schema.columns[index]
        if atom >= 0 and self._theory.linear >> atom & 1:
            if atom not in self._atoms:
                self._atoms[atom] = self._expand(self._theory.atoms[atom])
            return self._atoms[atom][truth_of(literals[0])]
        if column.is_plain_boolean:
            return self.in_states(column, [truth_of(literals[0])])
        times, negative = Counter(literals), sum(not truth_of(literal) for literal in literals)
        state_literals = enumerate(self._schema.state_literals(index))
        return self.in_states(
            column, [s for s, true in state_literals if negative + times[true] - times[negation(true)] >= least]
        )

    def _expand(self, formula: Formula) -> Sides[Cases]:
        """The alternatives in which a linear atom is false, and those in which it is true."""
        sums, indicators = Sums(formula), dict[int, Sides[Cases]]()

        def alternatives(position: int, gate: Gate, args: list[Sides[Cases]]) -> Sides[Cases]:
            if gate.op == "relation":
                return self._relation(formula, position, sums, indicators)
            if gate.op in ATOMS:
                column = self._schema.by_name[gate.column]
                true = set(true_states(column, gate))
                return self.in_states(column, set(range(len(column.states))) - true), self.in_states(column, true)
            if gate.op == "indicator":
                indicators[position] = args[0]
            return sides(gate, args, _at_least) if gate.op in CONNECTIVES else (None, None)

        return formula.fold(alternatives)[-1]

    def in_states(self, column: Column, states: Collection[int]) -> Cases:
        """That a column is in one of some states."""
        in_spans = either(*((inside(column.name, span),) for span in spans_of(column, states, self._codes)))
        if not column.blank:
            return in_spans
        filled, blank = self._blankness(column.name)
        return either(both(filled, in_spans), blank if len(column.states) - 1 in states else FALSE)

    def _blankness(self, name: str) -> tuple[Cases, Cases]:
        if not self._schema.column(name).blank:
            return TRUE, FALSE
        return inequality({blank_variable(name): 1}), inequality({blank_variable(name): -1, ONE: 1})

    def _relation(
        self, formula: Formula, position: int, sums: Sums, indicators: Mapping[int, Sides[Cases]]
    ) -> Sides[Cases]:
        gate = formula.gates[position]

        def holds(relation: str) -> Cases:
            if relation in ("==", "!="):
                return both(holds("<="), holds(">=")) if relation == "==" else either(holds("<"), holds(">"))
            allowance = iter(range(4 * MOST_CASES))

            def below(total: Sum) -> Cases:
                """That a sum is at most zero. Each indicator in it is 0 in one case and 1 in another."""
                place = next((key for key in total if isinstance(key, int)), None)
                if place is None:
                    return inequality({str(key): factor for key, factor in total.items()}, "=" not in relation)
                if next(allowance, None) is None:
                    return None
                cases = (
                    combined([(1, total), (total[place], {place: Fraction(-1), ONE: Fraction(v)})]) for v in (0, 1)
                )
                return either(*map(both, indicators[place], map(below, cases)))

            signed = combined([(1 if relation[0] == "<" else -1, sums.difference(gate) or {})])
            return sums.by_cases(signed, below, lambda op, cases: (both if op == "and" else either)(*cases), allowance)

        blankness = list(map(self._blankness, term_columns(formula, position)))
        filled, blank = both(*(pair[0] for pair in blankness)), either(*(pair[1] for pair in blankness))
        false, true = both(filled, holds(OPPOSITES[gate.data])), both(filled, holds(gate.data))
        return (false, either(blank, true)) if gate.data == "!=" else (either(blank, false), true)


def _at_least(k: int, parts: Sequence[Cases]) -> Cases:
    k, unsure = k - parts.count(TRUE), [part for part in parts if part not in (TRUE, FALSE)]
    if k <= 0:
        return TRUE
    if k in (1, len(unsure)):
        return either(*unsure) if k == 1 else both(*unsure)
    return (
        None if math.comb(len(unsure), k) > MOST_CASES else either(*(both(*some) for some in combinations(unsure, k)))
    )
