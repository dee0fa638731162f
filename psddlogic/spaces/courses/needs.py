"""A required course with its conditions, and how text spells one."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from psddlogic.arguments import stable_text
from psddlogic.columns.parsing import as_text, category_key, is_empty
from psddlogic.errors import ArgumentError, RuleError

_CONDITIONS = re.compile(r"(.*?\S)\s*((?:\[[^\[\]]+\]\s*)+)")
_CONCURRENT, _STRICT, CONDITION = "concurrent", "strict", "condition"


@dataclass(frozen=True)
class Needs:
    """A course in a requirement of `enrolments`, with conditions.

    Args:
        course: The course.
        grade: The lowest grade with which it must have been passed.
        concurrent: Whether taking it in the same term will do too.
        strict: Whether it must be taken in the same term.

    Raises:
        ArgumentError: An argument has the wrong type.

    Example:
        >>> from psddlogic.spaces import Needs, enrolments
        >>> enrolments({"Lab": Needs("Physics", concurrent=True)}).entails("Lab -> Physics or `passed Physics`")
        True
    """

    course: Hashable
    _: KW_ONLY
    grade: Any = None
    concurrent: bool = False
    strict: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.course, Hashable) or isinstance(self.course, Needs) or is_empty(self.course):
            raise ArgumentError(f"Needs takes one course, not {self.course!r}.")
        if self.grade is not None and (not isinstance(self.grade, Hashable) or is_empty(self.grade)):
            raise ArgumentError(f"grade must be one grade, the lowest that will do, not {self.grade!r}.")
        for name, flag in (_CONCURRENT, self.concurrent), (_STRICT, self.strict):
            if flag not in (True, False):
                raise ArgumentError(f"{name} must be True or False, not {flag!r}.")

    def __str__(self) -> str:
        conditions = [as_text(self.grade)] * (self.grade is not None) + [_CONCURRENT] * bool(self.concurrent)
        conditions += [_STRICT] * bool(self.strict)
        return stable_text(self.course) + f" [{', '.join(conditions)}]" * bool(conditions)


def course_key(name: str) -> str:
    """A key that is equal for all spellings of one course."""
    return category_key(name).replace(" ", "").replace("-", "")


def as_needs(item: Any) -> Needs:
    """A course of a requirement as `Needs`. Text may end in its conditions, as in "MAT101 [C, concurrent]"."""
    if isinstance(item, Needs):
        return item
    if not isinstance(item, str) or not (found := _CONDITIONS.fullmatch(item)):
        return Needs(item)
    conditions = [word.strip() for word in re.findall(r"[^\[\],]+", found[2]) if word.strip()]
    grades = [
        word for word in conditions if not re.fullmatch(r"concurrent(ly)?|co-?req(uisite)?|strict", word.casefold())
    ]
    if len(grades) > 1 or (grades and len(grades[0].split()) > 2):
        raise RuleError(f"In {item!r}, the square brackets may hold one grade and {_CONCURRENT} or {_STRICT}.")
    is_strict = _STRICT in map(str.casefold, conditions)
    is_concurrent = len(grades) < len(conditions) and not is_strict
    return Needs(found[1], grade=next(iter(grades), None), concurrent=is_concurrent, strict=is_strict)


def condition_in(item: Any) -> str | None:
    """The name of the condition, if an item of a requirement is written as one: "junior standing [condition]"."""
    return item.removesuffix(f" [{CONDITION}]") if isinstance(item, str) and item.endswith(f" [{CONDITION}]") else None
