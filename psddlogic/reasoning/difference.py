"""How two sets of rules differ: in their variables, in their rules, and by a row that only one allows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from psddlogic.checking.reports.content import Content, Grid
from psddlogic.checking.theory.decisions import equivalent, is_whole, joint_schema, new_claims, unmatched_checks
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ImpossibleEvidenceError, RuleError, UnsatisfiableError, listing
from psddlogic.logic.declarations import declarations_in
from psddlogic.logic.formula import Formula
from psddlogic.reasoning.patterns import plain_cell
from psddlogic.reasoning.problem import SEARCHING, Problem
from psddlogic.reasoning.rows import cells_text, plain_literals, row_of
from psddlogic.reasoning.solution import solve

_LABELS = "the first", "the second"
_MOST_NAMED = 10  # Rules or variables in a short text.
_MOST_CELLS = 12  # Of a longer row, a text shows only the cells in the rule that it breaks.


class OwnPart(NamedTuple):
    """What one set of rules has and the other lacks. Only it allows `row`, which breaks the other's rule `broken`."""

    variables: list[str]
    rules: list[str]
    row: dict[str, Any] | None = None
    broken: str = ""
    telling: tuple[str, ...] = ()  # The columns of that rule.


@dataclass(frozen=True)
class Changes(Content):
    """Both sides of a comparison."""

    first: OwnPart
    second: OwnPart

    title = "Difference"

    @property
    def is_equivalent(self) -> bool:
        """Whether the valid rows are the same. A variable that only one side has may be free."""
        return not self.first.rules and not self.second.rules

    def for_text(self, complete: bool) -> Iterator[str]:
        """A verdict, and then each difference."""
        sides, most = list(zip(_LABELS, (self.first, self.second), strict=True)), 10**9 if complete else _MOST_NAMED
        yield f"The first and the second {'have' if self.is_equivalent else 'do not have'} the same valid rows."
        yield from (
            f"Only {label} demands {listing(map(repr, side.rules), most)}." for label, side in sides if side.rules
        )
        for label, side in sides:
            if names := listing(map(repr, side.variables), most):
                yield f"Only {label} has the variable{'s' * (len(side.variables) > 1)} {names}."
        for label, side in sides:
            if side.row is not None:
                shown = side.row if complete or len(side.row) <= _MOST_CELLS else side.telling
                cells = cells_text({name: side.row[name] for name in shown}) + ", ..." * (len(shown) < len(side.row))
                yield f"Only {label} allows this row, which breaks {side.broken!r}: {cells}"

    def for_json(self) -> dict[str, Any]:
        """The verdict, the rows, and the names."""
        return {
            "equivalent": self.is_equivalent,
            "only_first": self.first.rules,
            "only_second": self.second.rules,
            "lost": self.first.row,
            "gained": self.second.row,
            "lost_variables": self.first.variables,
            "gained_variables": self.second.variables,
        }

    def for_csv(self) -> Grid:
        """The names that only one side has."""
        sides = zip(("first", "second"), (self.first, self.second), strict=True)
        named = (
            (label, kind, names)
            for label, side in sides
            for kind, names in (("rule", side.rules), ("variable", side.variables))
        )
        return Grid(
            ("only_in", "kind", "name"), ((label, kind, name) for label, kind, names in named for name in names)
        )


def changes(one: CompiledRules, other: CompiledRules) -> Changes:
    """What differs. A rule differs if it does not follow from the other side, however it is written or named."""
    first, second = (
        OwnPart([name for name in own.schema.names if name not in theirs.schema], [])
        for own, theirs in ((one, other), (other, one))
    )
    doubt = None
    try:
        if equivalent(one, other):
            return Changes(first, second)
    except RuleError as error:  # Another rule may settle what a pattern leaves open.
        doubt = error
    first, second = _with_breaches(first, second, one, other)
    second, first = _with_breaches(second, first, other, one)
    if doubt and not first.rules and not second.rules:
        raise doubt
    return Changes(first, second)


def _with_breaches(
    own: OwnPart, theirs: OwnPart, compiled: CompiledRules, other: CompiledRules
) -> tuple[OwnPart, OwnPart]:
    """The sides, with the other's rules that the compiled ones allow to be broken, and a row that breaks one."""
    schema = joint_schema(compiled.rules, other.rules)
    rules, clock = compiled.rules.with_schema(schema), Clock(compiled.budget, SEARCHING)
    claims = new_claims(rules, other.rules)
    problem, unmet = Problem(CompiledRules(rules), list(claims.values()), clock), set(unmatched_checks(compiled, other))
    problem.prefer(plain_literals(problem.schema))
    for name, claim in claims.items():
        with suppress(RuleError):
            if problem.satisfiable([problem.sides(claim)[0]]):
                unmet.add(name)
                if own.row is None:
                    own = own._replace(
                        row=row_of(problem, problem.model(), {}, clock), broken=name, telling=tuple(claim.columns())
                    )
    for name, formula in other.rules.binding.items() if any(column.integer for column in schema.columns) else ():
        for column in (column for column, declared in declarations_in(formula) if declared.kind == "integer"):
            with suppress(RuleError):
                if not is_whole(compiled, column) and (fractional := _with_fraction(compiled, column)):
                    unmet.add(name)
                    row = {each.name: plain_cell(each, 0) for each in schema.columns} | fractional
                    own = own if own.row else own._replace(row=row, broken=name, telling=(column,))
    return own, theirs._replace(rules=[name for name in other.rules.formulas if name in unmet])


def _with_fraction(compiled: CompiledRules, name: str) -> dict[str, Any] | None:
    """A valid row in which a column that no rule compares with another is not whole."""
    is_known = name in compiled.schema
    cuts = compiled.schema.column(name).cuts if is_known else ()
    for whole in dict.fromkeys([0, *(math.floor(cut.number) - below for cut in cuts for below in (0, 1))]):
        limits = (Formula.of("compare", data=(name, *limit)) for limit in ((">", whole), ("<", whole + 1)))
        with suppress(ImpossibleEvidenceError, UnsatisfiableError):
            return {name: 0.5} | solve(compiled, Formula.of("and", *limits) if is_known else None, None, None)
    return None
