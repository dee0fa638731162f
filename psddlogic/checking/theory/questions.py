"""Whether rows with missing cells can satisfy rules that have linear atoms, and if not, which rules are to blame.

Rows are grouped by the question that they pose. A question that many rows share is projected onto their known cells,
and answered on arrays. The others are answered row by row: by the simplex method if they are one system of
inequalities, and otherwise by Z3.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Words
from psddlogic.checking.grouping import certain, distinct, in_any, in_two, mask_of, members
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.theory.atoms import Theory, connected, union
from psddlogic.checking.theory.linear import BLANK_SUFFIX, Expander, Inequality, LinearProblem, blank_variable
from psddlogic.checking.theory.projection import MOST_INEQUALITIES, Known, Projection
from psddlogic.checking.theory.simplex import LinearSystem, Simplex, UnsureError
from psddlogic.circuits.literals import bit_of, literal_of
from psddlogic.circuits.rows import pack
from psddlogic.tables.values import ValuedRows, Values

if TYPE_CHECKING:
    from psddlogic.checking.solver import Solver
    from psddlogic.checking.theory.smt import RowSolver

_INEQUALITIES_A_ROW = 6  # Deriving this many takes about as long as asking Z3 about one row.
_FEWEST_INEQUALITIES = 24  # Up to here a projection is quicker than Z3 even for one row.
_MOST_KEPT = 20_000  # Projections. It bounds memory where patterns of missing cells seldom repeat.


class Question(NamedTuple):
    """Can some rules all have a truth value? The rest, all masks, says which of their columns and atoms are not
    known, and which of their literals are."""

    rules: int
    truth: bool
    missing: int
    literals: int


class Refutation(NamedTuple):
    """Rows that cannot satisfy the rules of a question, and whether it is known that no rule can be left out."""

    positions: Offsets
    question: Question
    is_minimal: bool


class Reasoner:
    """Answers questions about rows. It holds solvers, so it serves one thread."""

    def __init__(self, prepared: PreparedRules, theory: Theory, solver: Solver, blames: bool) -> None:
        """With `blames`, Z3's refutations are made minimal at once, which is quicker than doing so later."""
        self._blames = blames
        self.prepared, self.theory, self._solver = prepared, theory, solver
        self._expander = Expander(prepared.network, theory)
        self._literals = [sum(3 << literal_of(bit, 0) for bit in bits) for bits in prepared.bits]
        self._scopes = [c | a << theory.n_columns for c, a in zip(theory.rule_columns, theory.rule_atoms, strict=True)]
        self._projections: dict[tuple[Question, tuple[str, ...], tuple[Inequality, ...]], Projection | int] = {}

    @cached_property
    def smt(self) -> RowSolver:
        """The solver for what arrays cannot settle."""
        from psddlogic.checking.theory.smt import RowSolver

        return RowSolver(self.prepared.network, self.theory)

    def correct(self, rows: ValuedRows, fails: Words, holds: Words) -> None:
        """Clear the rows in which a rule could fail or hold if its atoms were free, but no values make it do so."""
        missing = self.theory.missing(rows)
        for rule, free in enumerate(self.theory.free_columns):
            if not free:
                continue
            bound = [
                missing[self.theory.n_columns + atom] & ~in_any(missing[columns]) for atom, columns in free.items()
            ]
            if not (among := in_any(np.array(bound))).any():
                continue
            scope, literals = list(members(self._scopes[rule])), list(members(self._literals[rule]))
            keys = np.concatenate([missing[scope], certain(rows, np.array(literals, np.int64))])
            for truth, words in ((True, holds), (False, fails)):
                refuted = np.zeros(rows.n, np.bool_)
                for positions, flags in distinct(keys, among & fails[rule] & holds[rule]):
                    lacking, known = _chosen(scope, flags), _chosen(literals, flags[len(scope) :])
                    for refutation in self._refuted(Question(1 << rule, truth, lacking, known), rows, positions):
                        refuted[refutation.positions] = True
                words[rule] &= ~pack(refuted)

    def refutations(self, rows: ValuedRows, unsettled: Words) -> list[Refutation]:
        """The rows that can satisfy each of their unsettled rules, but not all together."""
        return [
            refutation
            for question, positions in self.questions(rows, unsettled & in_two(unsettled)).items()
            if question.rules.bit_count() > 1
            for refutation in self._refuted(question, rows, positions)
        ]

    def minimal(self, rows: ValuedRows, refutations: Sequence[Refutation]) -> Iterator[tuple[Offsets, int]]:
        """Each refuted row once, with a minimal set of rules that it cannot satisfy. Later rules are dropped first."""
        seen, pending = np.zeros(rows.n, np.bool_), []
        for positions, question, is_minimal in sorted(refutations, key=lambda refutation: refutation.question.rules):
            positions = positions[~seen[positions]]
            seen[positions] = True
            pending.append((positions, question, question.rules if is_minimal else 0))
        while pending:
            positions, question, needed = pending.pop()
            if not len(positions):
                continue
            if question.rules.bit_count() <= 2 or not question.rules & ~needed:  # No rule is broken alone.
                yield positions, question.rules
                continue
            last = 1 << (question.rules & ~needed).bit_length() - 1
            refuted = list(self._refuted(self._narrowed(question, question.rules ^ last), rows, positions))
            pending += [
                (some, smaller, smaller.rules if is_minimal else needed) for some, smaller, is_minimal in refuted
            ]
            rest = np.setdiff1d(positions, np.concatenate([positions[:0], *(each.positions for each in refuted)]))
            pending.append((rest, question, needed | last))

    def questions(self, rows: ValuedRows, unsettled: Words) -> dict[Question, Offsets]:
        """The rows of each question. Rules that share no missing cell are separate questions."""
        if not (among := in_any(unsettled)).any():
            return {}
        known = certain(rows, np.arange(len(rows.literals))) & self.prepared.mentioned.run(unsettled).repeat(2, axis=0)
        missing, by_question = self.theory.missing(rows), dict[Question, list[Offsets]]()
        for positions, flags in distinct(np.concatenate([unsettled, missing, known]), among):
            rules, lacking, literals = map(mask_of, np.split(flags, [len(unsettled), len(unsettled) + len(missing)]))
            for scope, group in connected((self._scopes[rule] & lacking, 1 << rule) for rule in members(rules)):
                question = Question(group, True, scope, literals & union(self._literals, group))
                by_question.setdefault(question, []).append(positions)
        return {question: np.concatenate(parts) for question, parts in by_question.items()}

    def _narrowed(self, question: Question, rules: int) -> Question:
        missing, literals = union(self._scopes, rules), union(self._literals, rules)
        return Question(rules, question.truth, question.missing & missing, question.literals & literals)

    def _nodes(self, question: Question) -> list[int]:
        nodes = self.prepared.holds if question.truth else self.prepared.fails
        return [nodes[rule] for rule in members(question.rules)]

    def _refuted(self, question: Question, rows: ValuedRows, positions: Offsets) -> Iterator[Refutation]:
        """Those of some rows for which the answer is no, each with rules that are enough to make it so."""
        if not question.missing >> self.theory.n_columns & self.theory.linear:  # Then the values play no part.
            if not self._solver.satisfiable([*self._nodes(question), *members(question.literals)]):
                yield Refutation(positions, self._blamed(question, self._solver.core()), False)
            return
        values = self.known_values(question, rows)
        if projection := self.projection(question, inequalities_worth(len(positions))):
            answer = projection.decide(known_cells(values, positions), len(positions))
            for rules, places in answer.refuted:
                yield Refutation(
                    positions[places], self._narrowed(question, rules or question.rules), projection.is_sharp
                )
            positions = positions[answer.unsure]
        if len(positions) and (problem := self.one_system(question)):
            unsure = np.ones(len(positions), np.bool_)
            with suppress(UnsureError):
                system = LinearSystem(problem.systems[0])
                for place, cells in enumerate(known_rows(system.names, values, positions)):
                    with suppress(UnsureError):
                        simplex = Simplex(system, *cells)
                        conflicts = simplex.conflicts()
                        unsure[place] = not conflicts and not simplex.is_whole(problem.integers)
                        if conflicts:
                            rules, is_minimal = simplex.rules_of(conflicts.bounds[0])
                            blamed = self._narrowed(question, rules or question.rules)
                            yield Refutation(positions[place : place + 1], blamed, is_minimal)
            positions = positions[unsure]
        if len(positions):
            yield from self._refuted_by_z3(question, values, positions)

    def one_system(self, question: Question, filled: Sequence[str] = ()) -> LinearProblem | None:
        """A question as inequalities, if it has no alternatives. The columns `filled` are not blank."""
        problem = self._problem(question, filled, MOST_INEQUALITIES)
        return problem if problem and len(problem.systems) == 1 else None

    def conjunction(self, literals: int) -> tuple[list[tuple[Inequality, int]], list[int], bool]:
        """The inequalities of the rules that have no alternatives, given some literals, each with its rule's mask.

        Also, for each rule, the columns whose literals it needed for that, and whether real numbers that satisfy the
        inequalities satisfy all the rules.
        """
        theory, system, conditions, is_exact = self.theory, [], [], True
        for rule, node in enumerate(self.prepared.holds):
            cases, known = self._expander.cases(node, 0), 0
            if cases is None or len(cases) != 1:
                known, is_exact = literals & self._literals[rule], False
                cases = self._expander.cases(node, known)
            if cases is not None and len(cases) == 1:
                system += [(inequality, 1 << rule) for inequality in sorted(cases[0])]
            conditions.append(sum({1 << theory.schema.owners[bit_of(literal)] for literal in members(known)}))
        columns = self.prepared.needed.columns
        are_real = all(c.kind == "numeric" and not c.integer and c.name in theory.valued for c in columns)
        return system, conditions, is_exact and are_real and theory.linear.bit_count() == len(theory.atoms)

    @cached_property
    def conditional_literals(self) -> int:
        """The literals of the user's columns in the rules that have alternatives."""
        cases = (self._expander.cases(node, 0) for node in self.prepared.holds)
        rules = sum(1 << rule for rule, options in enumerate(cases) if options is None or len(options) != 1)
        first_atom: int = literal_of(self.theory.bit(0), 0)
        return union(self._literals, rules) % (1 << first_atom)

    def _refuted_by_z3(self, question: Question, values: dict[str, Values], positions: Offsets) -> Iterator[Refutation]:
        literals, refuted = list(members(question.literals)), dict[Question, list[int]]()
        nodes = [*self._nodes(question), *literals]
        lacking = self.smt.lacking(nodes, question.missing)
        for row in positions.tolist():
            with self.smt.row(lacking, values, row):
                if self.smt.satisfiable(nodes):
                    continue
                blamed = self._blamed(question, self.smt.core())
                if self._blames and len(rules := list(members(blamed.rules))) > 2:
                    kept = self.smt.minimal(self._nodes(blamed), literals)
                    blamed = self._narrowed(blamed, sum(1 << rules[place] for place in kept))
                refuted.setdefault(blamed, []).append(row)
        return (Refutation(np.array(rows), blamed, self._blames) for blamed, rows in refuted.items())

    def _blamed(self, question: Question, core: set[int]) -> Question:
        pairs = zip(members(question.rules), self._nodes(question), strict=True)
        return self._narrowed(question, sum(1 << rule for rule, node in pairs if node in core))

    def known_values(self, question: Question, rows: ValuedRows, apart: str | None = None) -> dict[str, Values]:
        """The known columns in the unknown linear atoms of a question.

        Zoned times that meet only each other are read on one clock: that of the missing column `apart`, if it has one.
        """
        theory = self.theory
        atoms = question.missing >> theory.n_columns & theory.linear
        columns = union(theory.atom_columns, atoms) & ~question.missing
        values = {name: rows.values[name] for name in map(theory.schema.names.__getitem__, members(columns))}
        zones = {name: column.offsets for name, column in values.items() if column.offsets is not None}
        if not zones or any(column.is_date and name not in zones for name, column in values.items()):
            return values
        if any(gate.op == "date" for atom in members(atoms) for gate in theory.atoms[atom].gates):
            return values
        clock = np.nan_to_num(reduce(np.fmax, zones.values()))
        offsets = None if apart is None else rows.values[apart].offsets
        if offsets is not None:
            clock = np.where(np.isnan(offsets), clock, offsets)
        return values | {n: replace(values[n], numbers=values[n].numbers - zone + clock) for n, zone in zones.items()}

    @contextmanager
    def in_z3(self, question: Question, values: dict[str, Values], row: int) -> Iterator[list[int]]:
        """Tell `smt` the known values of one row, and give the nodes that make the answer to a question yes."""
        nodes = [*self._nodes(question), *members(question.literals)]
        with self.smt.row(self.smt.lacking(nodes, question.missing), values, row):
            yield nodes

    def _problem(self, question: Question, filled: Sequence[str], most: int) -> LinearProblem | None:
        rules = dict(zip(members(question.rules), self._nodes(question), strict=True))
        return self._expander.problem(rules, question.missing, question.literals, filled, most)

    def projection(
        self, question: Question, most: int, order: tuple[str, ...] = (), limits: tuple[Inequality, ...] = ()
    ) -> Projection | None:
        """A question and any further `limits` without the missing cells, unless that takes over `most` inequalities.

        It keeps the ranges of the columns in `order`, which are not blank.
        """
        if 2 * question.rules.bit_count() > most:
            return None
        kept = self._projections.get((question, order, limits), 0)  # A number is the `most` that was too few before.
        if isinstance(kept, int) and (2 * kept <= most or kept < most == MOST_INEQUALITIES):
            if len(self._projections) >= _MOST_KEPT:
                self._projections.clear()
                self._expander.forget()
            kept = most
            if problem := self._problem(question, order, most):
                systems = [[*system, *((limit, 0) for limit in limits)] for system in problem.systems]
                kept = Projection.of(problem._replace(systems=systems), order, most) or most
            self._projections[question, order, limits] = kept
        return None if isinstance(kept, int) else kept


def inequalities_worth(n_rows: int) -> int:
    """The most inequalities that a projection may have, if it is to be quicker than Z3 on so many rows."""
    return min(_FEWEST_INEQUALITIES + _INEQUALITIES_A_ROW * n_rows, MOST_INEQUALITIES)


def known_cells(values: dict[str, Values], positions: Offsets) -> Known:
    """Each variable's numbers in some rows, and their magnitudes."""
    cells: dict[str, tuple[Floats, Floats]] = {}
    for name, column in values.items():
        numbers = column.numbers[positions]
        if (blank := np.isnan(numbers)).any():
            numbers[blank] = 0
        cells[name], cells[blank_variable(name)] = (numbers, column.magnitudes[positions]), (blank * 1.0, blank * 0.0)
    return cells


def known_rows(names: Sequence[str], values: Mapping[str, Values], positions: Offsets) -> Floats:
    """For each of some rows, the numbers of some variables and their magnitudes. NaN is one of no known column."""
    cells = np.zeros((2, len(names), len(positions)))
    cells[0] = np.nan
    known = [(place, values[name]) for place, name in enumerate(names) if name in values]
    if known:
        places = [place for place, _ in known]
        cells[0, places] = np.nan_to_num(
            [column.numbers[positions] for _, column in known], posinf=np.inf, neginf=-np.inf
        )
        cells[1, places] = [column.magnitudes[positions] for _, column in known]
    for place, name in enumerate(names):
        if name.endswith(BLANK_SUFFIX) and (column := values.get(name.removesuffix(BLANK_SUFFIX))):
            cells[0, place] = np.isnan(column.numbers[positions])
    return cells.transpose(2, 0, 1)


def _chosen(positions: list[int], flags: Flags) -> int:
    return sum(1 << position for position, flag in zip(positions, flags.tolist(), strict=False) if flag)
