"""The shortest plan of study, and among those the cheapest.

For each number of terms, the cheapest set of courses is found first with no regard to the load of each term. That is
quick, and if the set can be spread over the terms, it is the answer. Only otherwise are both chosen together.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from psddlogic.api.constraints import Constraints
from psddlogic.compiler.budget import Budget, Clock
from psddlogic.errors import UnsatisfiableError
from psddlogic.logic.formula import Formula
from psddlogic.spaces.courses.assignment import further
from psddlogic.spaces.courses.catalogue import Catalogue
from psddlogic.spaces.courses.needs import Needs
from psddlogic.spaces.courses.reach import Reach, constant, credit_limit, in_terms_of, is_monotone, variable

Goal = Callable[[Collection[str]], list[Formula]]  # From the courses that can be taken, the rules on `further` ones.


class _Packing(NamedTuple):
    """A size for each course, and the most that fits in a term. Three courses of 4 credits fill a term of 15."""

    sizes: dict[str, int]
    room: int

    def holds(self, courses: Collection[str], n_terms: int) -> bool:
        return sum(self.sizes[course] for course in courses) <= n_terms * self.room


class Planner:
    """Plans for one student, in which no course is taken twice. Terms count from 1.

    Attributes:
        reach: How soon each course that could be of use can be taken.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        requirements: Mapping[str, Formula],
        wanted: Sequence[Needs],
        passed: Collection[str],
        seasons: Sequence[str],
        budget: Budget,
    ) -> None:
        """`passed` has the variables that are true at the start, and `seasons` those of the first year, in order."""
        self._catalogue, self._passed, self._seasons, self._budget = catalogue, passed, seasons, budget
        self.reach = Reach(
            catalogue, requirements, catalogue.leading_to(wanted, passed), seasons, catalogue.max_credits, passed
        )
        self._credits = {course: Fraction(str(catalogue.credits[course])) for course in self.reach.earliest}

    def shortest(self, goal: Goal, dislikes: Mapping[str, int]) -> dict[str, int] | None:
        """The term of each course, or None if there is no plan. `dislikes` decide between plans of equal credits."""
        earliest, clock = self.reach.earliest, Clock(self._budget, "Planning")
        costs, longest = self._costs(dislikes), len(self._seasons) * len(earliest)
        if (cheapest := self._untimed(goal, longest, costs)) is None:
            return None
        for n_terms in range(self._fewest_terms(cheapest), longest + 1):
            clock.check()
            is_in_reach = all(earliest[course] <= n_terms for course in cheapest)
            if is_in_reach and (plan := self._spread(cheapest, n_terms)) is not None:
                return self._advanced(plan)
            chosen = self._untimed(goal, n_terms, costs)
            if chosen is None or self._fewest_terms(chosen) > n_terms:
                continue
            lightest = (
                (own, self._untimed(goal, n_terms, own.sizes) or ())
                for own in self._packings
                if not own.holds(chosen, n_terms)
            )
            if not all(packing.holds(courses, n_terms) for packing, courses in lightest):
                continue
            courses = [course for course, first in earliest.items() if first <= n_terms]
            if chosen == cheapest or (plan := self._spread(chosen, n_terms)) is None:
                plan = self._timed(goal(courses), courses, n_terms, costs)
            if plan is not None:
                return self._advanced(plan)
        return None

    def _costs(self, dislikes: Mapping[str, int]) -> dict[str, int]:
        """Whole numbers, in which all dislikes together weigh less than any credit. No course is free."""
        extras = {course: dislikes.get(course, 0) + (not number) for course, number in self._credits.items()}
        unit = math.lcm(*(number.denominator for number in self._credits.values())) * (sum(extras.values()) + 1)
        return {course: int(unit * number) + extras[course] for course, number in self._credits.items()}

    @cached_property
    def _packings(self) -> list[_Packing]:
        """Credits in whole units of several lengths. They show at once what a SAT solver takes minutes to prove."""
        if not (limit := self._catalogue.max_credits) or self._load(self.reach.earliest) <= limit:
            return []
        kinds, packings = set(self._credits.values()) - {0}, []
        for unit in sorted({number / parts for number in kinds for parts in (1, 2, 3)}):
            rooms, loads = {Fraction(): 0}, [Fraction()]  # The largest size of each load that a term can have.
            while loads:
                load = heappop(loads)
                for number in (own for own in kinds if load + own <= Fraction(str(limit))):
                    if load + number not in rooms:
                        heappush(loads, load + number)
                    rooms[load + number] = max(rooms.get(load + number, 0), rooms[load] + number // unit)
            packings.append(
                _Packing({course: number // unit for course, number in self._credits.items()}, max(rooms.values()))
            )
        return packings

    def _load(self, courses: Collection[str]) -> Fraction:
        return sum((self._credits[course] for course in courses), Fraction())

    def _fewest_terms(self, courses: Collection[str]) -> int:
        limit = self._catalogue.max_credits
        return math.ceil(self._load(courses) / Fraction(str(limit))) if limit else 0

    def _terms(self, course: str, n_terms: int) -> list[int]:
        """The terms in which a course could be taken."""
        offered = self._catalogue.offered.get(course, self._seasons)
        terms = range(self.reach.earliest.get(course, n_terms + 1), n_terms + 1)
        return [term for term in terms if self._seasons[(term - 1) % len(self._seasons)] in offered]

    def _requirement(self, course: str, term: int, taken: Callable[[str, range], Formula | bool]) -> Formula:
        """A course's requirement in a term, where `taken` says whether another is taken in any of some terms."""

        def met(need: Needs) -> Formula | bool:
            if need.strict:
                return taken(str(need.course), range(term, term + 1))
            is_passed = self._catalogue.is_passed(need, self._passed)
            return is_passed or taken(str(need.course), range(1, term + need.concurrent))

        return in_terms_of(self.reach.logic[course], self._catalogue.needs, met)

    def _untimed(self, goal: Goal, n_terms: int, costs: Mapping[str, int]) -> list[str] | None:
        """The cheapest courses that meet the goal and each other's requirements. No plan of this length costs less."""
        courses = {course: terms for course in costs if (terms := self._terms(course, n_terms))}

        def taken(course: str, terms: range) -> Formula | bool:
            return course in courses and courses[course][0] < terms.stop and variable(further(course))

        rules = goal(courses)
        for course, terms in courses.items():
            # What a course forbids could still be taken after it.
            if is_monotone(requirement := self._requirement(course, terms[-1], taken)):
                rules.append(Formula.of("implies", variable(further(course)), requirement))
        row = self._solved(rules, {further(course): costs[course] for course in courses})
        return None if row is None else [course for course in courses if row[further(course)]]

    def _spread(self, courses: Collection[str], n_terms: int) -> dict[str, int] | None:
        if not all(packing.holds(courses, n_terms) for packing in self._packings):
            return None
        return self._timed([variable(further(course)) for course in courses], courses, n_terms, {})

    def _timed(
        self, goal: list[Formula], courses: Collection[str], n_terms: int, costs: Mapping[str, int]
    ) -> dict[str, int] | None:
        slots = {course: {term: f"term {term} {course}" for term in self._terms(course, n_terms)} for course in courses}

        def taken(course: str, terms: range) -> Formula | bool:
            ways = [variable(name) for term, name in slots.get(course, {}).items() if term in terms]
            return bool(ways) and Formula.of("or", *ways)

        rules = list(goal)
        for course, own in slots.items():
            ways = [variable(name) for name in own.values()]
            rules.append(Formula.of("equivalent", variable(further(course)), Formula.of("or", *ways)))
            rules += [Formula.of("count", *ways, data=(0, 1))] * (len(ways) > 1)
            rules += [
                Formula.of("implies", variable(name), self._requirement(course, term, taken))
                for term, name in own.items()
            ]
        if (limit := self._catalogue.max_credits) is not None:
            for term in range(1, n_terms + 1):
                rules.append(
                    credit_limit(
                        {own[term]: self._catalogue.credits[course] for course, own in slots.items() if term in own},
                        limit,
                    )
                )
        row = self._solved(rules, {further(course): costs[course] for course in courses if course in costs})
        return (
            None
            if row is None
            else {course: term for course, own in slots.items() for term, name in own.items() if row[name]}
        )

    def _solved(self, rules: list[Formula], costs: Mapping[str, int]) -> dict[str, bool] | None:
        names = dict.fromkeys([*costs, *(name for rule in rules for name in rule.columns())])
        try:
            return Constraints(rules, list(names), budget=self._budget).solve(minimize=costs or None)
        except UnsatisfiableError:
            return None

    def _advanced(self, plan: dict[str, int]) -> dict[str, int]:
        """The plan with each course moved as early as the others allow, which leaves room for a failure."""
        named = {course: {need.course for need in self._catalogue.needs_of(course)} for course in plan}

        def holds(trial: Mapping[str, int], course: str) -> bool:
            requirement = self._requirement(course, trial[course], lambda other, terms: trial.get(other) in terms)
            return requirement == constant(True)

        for course in sorted(plan, key=plan.__getitem__):
            affected = [other for other in plan if other == course or course in named[other]]
            for term in self._terms(course, plan[course] - 1):
                trial = plan | {course: term}
                fits = self._fewest_terms([other for other in trial if trial[other] == term]) <= 1
                if fits and all(holds(trial, other) for other in affected):
                    plan = trial
                    break
        return plan
