"""Which course counts towards which requirement of a degree, and the fewest further courses that meet them all."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from psddlogic.api.constraints import Constraints
from psddlogic.api.vtree import Vtree
from psddlogic.arrays import Flags
from psddlogic.compiler.budget import Budget
from psddlogic.errors import BudgetError, RuleError, listing
from psddlogic.logic.formula import Formula
from psddlogic.spaces.courses.catalogue import Catalogue, passed_variable
from psddlogic.spaces.courses.needs import Needs
from psddlogic.spaces.courses.reach import as_logic, can_hold, constant, in_terms_of, variable

_FEW_STUDENTS = 10  # For so few, a solver is quicker than compiling.
_COMPILE_SECONDS = 10
_BATCH_CELLS = 4_000_000
_COURSE_LOG_ODDS = 20  # The cost of a further course, as log odds that a float still holds well.


def further(course: str) -> str:
    """The variable which says that a course is still to be taken."""
    return f"further {course}"


class Completion(NamedTuple):
    """A student's `missing` courses, and by requirement the passed courses `used` and missing ones `wanted`."""

    missing: list[str]
    used: dict[str, list[str]]
    wanted: dict[str, list[str]]


class Assignment:
    """The rules of a degree, over what was passed, what is taken further, and which requirement uses which course.

    Attributes:
        needs: What each requirement names.
        wanted: All of those.
        courses: All the courses that they name.
        passed: The `passed` variables that matter.
    """

    def __init__(
        self, catalogue: Catalogue, requirements: Mapping[str, Formula], overlap: Collection[str], budget: Budget
    ) -> None:
        self.catalogue, self.overlap, self.budget = catalogue, overlap, budget
        self.logic = {name: as_logic(formula, catalogue.needs) for name, formula in requirements.items()}
        self.needs = {
            name: [catalogue.needs[own] for own in formula.columns()] for name, formula in requirements.items()
        }
        self._courses = {name: sorted({str(need.course) for need in needs}) for name, needs in self.needs.items()}
        self._shared = {
            name: {item: _passed(catalogue.needs[item]) for item in requirements[name].columns()} for name in overlap
        }
        self._verdicts: dict[tuple[str, frozenset[str]], bool] = {}
        self._numbers = {name: number for number, name in enumerate(requirements)}
        # Narrow requirements come first. Their counts then end early, which keeps the circuit small.
        self._narrow_first = sorted(requirements, key=lambda name: len(self._courses[name]))
        self.courses = list(dict.fromkeys(course for name in self._narrow_first for course in self._courses[name]))
        self.wanted = [need for needs in self.needs.values() for need in needs]
        self.passed = list(dict.fromkeys(map(_passed, self.wanted)))

    def _uses(self, name: str, course: str) -> tuple[str, str]:
        """The variables which say that a requirement uses a course that is passed, and one that is still to come."""
        return f"used {self._numbers[name]} {course}", f"wanted {self._numbers[name]} {course}"

    def rules(
        self,
        passed: Collection[str] | None = None,
        taught: Collection[str] | None = None,
        names: Collection[str] | None = None,
    ) -> list[Formula]:
        """The rules of all requirements, or of some `names`. Only courses that are `taught` can be taken further.

        With `passed`, those variables are true and the others false. Without it they stay variables.
        """

        def met(name: str, need: Needs) -> Formula:
            course = str(need.course)
            is_passed = variable(_passed(need)) if passed is None else constant(_passed(need) in passed)
            ways = [is_passed, variable(further(course)) if taught is None or course in taught else constant(False)]
            if name not in self.overlap:
                ways = [
                    Formula.of("and", variable(use), way)
                    for use, way in zip(self._uses(name, course), ways, strict=True)
                ]
            return Formula.of("or", *ways)

        rules, users = [], dict[str, list[Formula]]()
        for name in self.logic if names is None else names:
            rules.append(in_terms_of(self.logic[name], self.catalogue.needs, partial(met, name)))
            for course in self._courses[name] if name not in self.overlap else ():
                users.setdefault(course, []).append(Formula.of("or", *map(variable, self._uses(name, course))))
        return rules + [Formula.of("count", *uses, data=(0, 1)) for uses in users.values() if len(uses) > 1]

    def conflict(
        self, passed: Collection[str] = (), taught: Collection[str] | None = None, among: Collection[str] = ()
    ) -> list[str]:
        """Of all requirements or those `among`, some that cannot be met together, none needless. Nothing if all can."""

        def can_be_met(names: Collection[str]) -> bool:
            return Constraints(self.rules(passed, taught, names), budget=self.budget).is_satisfiable()

        if can_be_met(names := list(among or self.logic)):
            return []
        for name in among or self.logic:
            if not can_be_met(rest := [own for own in names if own != name]):
                names = rest
        return names

    def completions(self, students: Flags) -> Iterator[Completion]:
        """A best completion for each row, which has a truth value for each of `passed`."""
        costs = self._costs
        if len(students) <= _FEW_STUDENTS or (compiled := self._compiled()) is None:
            yield from (self.completion(set(compress(self.passed, student))) for student in students)
            return
        size = _BATCH_CELLS // (len(costs) + len(self.passed) + 1) + 1
        variables, passed = np.array(list(costs), object), np.array(self.passed, object)
        for start in range(0, len(students), size):
            batch = students[start : start + size]
            for student, row in zip(batch, self._by_circuit(compiled, batch, costs), strict=True):
                yield self._completion(variables[row].tolist(), set(passed[student]))

    def completion(self, passed: Collection[str], taught: Collection[str] | None = None) -> Completion:
        """A best completion for one student."""
        costs = self._costs
        best = Constraints(self.rules(passed, taught), list(costs), budget=self.budget).solve(minimize=costs or None)
        return self._completion([name for name in costs if best[name]], passed)

    @cached_property
    def _costs(self) -> dict[str, int]:
        """Further courses count first. Next their uses, least where there is most choice, and last the others."""
        if names := self.conflict():
            raise RuleError(f"Nobody can complete the degree. {shortage(names)}")
        costs, step = dict[str, int](), max(map(len, self._courses.values())) + 1
        for narrowness, name in enumerate(reversed(self._narrow_first)):
            for used, wanted in (
                self._uses(name, course) for course in self._courses[name] if name not in self.overlap
            ):
                costs |= {used: 1, wanted: step + narrowness}
        return dict.fromkeys(map(further, sorted(self.courses)), sum(costs.values()) + 1) | costs

    def _compiled(self) -> Constraints | None:
        by_course = {course: [further(course)] for course in self.courses}
        for name, needs in self.needs.items():
            for need in needs:
                by_course[str(need.course)] += [
                    _passed(need),
                    *self._uses(name, str(need.course)) * (name not in self.overlap),
                ]
        order = list(dict.fromkeys(name for names in by_course.values() for name in names))
        budget = replace(self.budget, seconds=min(self.budget.seconds, _COMPILE_SECONDS))
        with suppress(BudgetError):
            rules = Constraints(self.rules(), order, vtree=Vtree.right_linear(order), budget=budget)
            rules.count()
            return rules
        return None

    def _by_circuit(self, rules: Constraints, students: Flags, costs: Mapping[str, int]) -> Flags:
        """The cheapest rows are the most probable ones, if costs are log odds."""
        import pandas as pd

        log_odds = np.array(list(costs.values())) * _COURSE_LOG_ODDS / max(costs.values())
        chances = np.broadcast_to(1 / (1 + np.exp(log_odds)), (len(students), len(costs)))
        table = pd.DataFrame(np.hstack([chances, students]), columns=[*costs, *self.passed])
        return rules.posterior(table).most_probable[list(costs)].to_numpy(np.bool_)

    def _completion(self, true_variables: list[str], passed: Collection[str]) -> Completion:
        completion = Completion([], {name: [] for name in self.logic}, {name: [] for name in self.logic})
        names = list(self.logic)
        for kind, _, rest in (name.partition(" ") for name in true_variables):
            if kind == "further":
                completion.missing.append(rest)
            else:
                number, _, course = rest.partition(" ")
                getattr(completion, kind)[names[int(number)]].append(course)
        for name in self.overlap:  # Such a requirement has no rival, so it uses all that it can.
            met = frozenset(item for item, needed in self._shared[name].items() if needed in passed)
            completion.used[name] = sorted({str(self.catalogue.needs[item].course) for item in met})
            if not self._is_met(name, met):
                lacking = {self.catalogue.needs[item].course for item in self._shared[name].keys() - met}
                completion.wanted[name] = [course for course in completion.missing if course in lacking]
        return completion

    def _is_met(self, name: str, met: frozenset[str]) -> bool:
        if (name, met) not in self._verdicts:
            needs = {self.catalogue.needs[item] for item in met}
            self._verdicts[name, met] = bool(
                can_hold(self.logic[name], self.catalogue.needs, lambda need: -(need in needs))
            )
        return self._verdicts[name, met]


def shortage(names: Collection[str]) -> str:
    """The sentence for a `conflict`."""
    quoted = listing(map(repr, names))
    return f"There are too few courses for {quoted}{' together' * (len(names) > 1)}."


def _passed(need: Needs) -> str:
    return passed_variable(str(need.course), need.grade)
