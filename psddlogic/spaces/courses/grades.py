"""Grades: their order, which of them pass, and which meet a minimum."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from psddlogic.arguments import is_collection
from psddlogic.columns.parsing import POINT, NumberMarks, as_number, as_text, category_key, is_empty, says_missing
from psddlogic.errors import ArgumentError, DataError, option
from psddlogic.spaces.courses.terms import listed_order

_LETTERS = ("f", "e", *(letter + sign for letter in "dcba" for sign in ("-", "", "+")))
_MINUS_SIGNS = str.maketrans("\u2212\u2013", "--")
_FAILED = "was failed"
# Marks that have no place among the grades, and do not pass, with what a finding says of each.
_NOT_PASSED = {
    **dict.fromkeys(("w", "wd", "wf", "wp", "wu", "withdrawn", "withdrew", "withdrawal"), "was withdrawn"),
    **dict.fromkeys(("i", "inc", "incomplete"), "was left incomplete"),
    **dict.fromkeys(("ip", "in progress"), "is still in progress"),
    **dict.fromkeys(("au", "aud", "audit"), "was only audited"),
    **dict.fromkeys(("np", "u", "nc", "fail", "failed", "false", "no"), _FAILED),
}
_PASSED = ("p", "s", "cr", "pass", "passed", "true", "yes")
_TRANSFERRED = ("t", "tr", "transfer")


class Rank(NamedTuple):
    """A grade's place. Only places on one `scale` can be compared."""

    scale: str
    place: float


class Grades:
    """The meaning of the arguments `passing` and `grades`, which `Enrolments.encode` describes."""

    def __init__(self, order: Iterable[Any] | None, passing: Any = None, marks: NumberMarks = POINT) -> None:
        listed = None if order is None else listed_order(option("grades="), order)
        self._listed = listed and {key.translate(_MINUS_SIGNS): place for key, place in listed.items()}
        self._passing = set(map(grade_key, passing)) if is_collection(passing) else None
        self._lowest, self._marks = None if is_collection(passing) else passing, marks
        if self._lowest is not None and self.rank(passing) is None:
            if grade_key(passing) not in _PASSED:
                raise ArgumentError(f"{option('passing=')} is {passing!r}, {self._unknown}")
            self._passing, self._lowest = {grade_key(passing)}, None

    @property
    def _unknown(self) -> str:
        if self._listed:
            return f"which {option('grades=')} lacks."
        return (
            f"which is no letter from A+ to F, and no number. List the grades, lowest first, with {option('grades=')}."
        )

    def rank(self, grade: Any) -> Rank | None:
        """A grade's place among the listed grades, or else among letters or numbers."""
        key = grade_key(grade)
        if self._listed:
            return Rank("listed", self._listed[key]) if key in self._listed else None
        if key in _LETTERS:
            return Rank("letter", _LETTERS.index(key))
        number = as_number(grade, self._marks) if key[-1:].isdigit() else None
        return None if number is None else Rank("number", number)

    def passes(self, grade: Any, is_transfer: bool = False) -> bool:
        """Whether a record with this grade passes its course."""
        key = grade_key(grade)
        if self._is_credit(grade, is_transfer):
            return True
        if self._passing is not None:
            return key in self._passing
        if self._lowest is not None and self.rank(grade) is not None:
            return self._reaches(grade, self._lowest)
        if self._is_blank(grade) or key in _NOT_PASSED or key in _PASSED:
            return key in _PASSED
        if self.rank(grade) is None:
            raise DataError(f"A grade is {grade!r}, {self._unknown}")
        if key == "e" or key not in _LETTERS:  # An E passes in Europe and fails in America.
            raise DataError(
                f"Cannot tell whether the grade {grade!r} passes. Give the lowest that does as {option('passing=')}."
            )
        return key != "f"

    def meets(self, grade: Any, minimum: Any, is_transfer: bool = False) -> bool:
        """Whether a grade that passes is at least the minimum. Credit without a grade is taken to be."""
        if self._is_credit(grade, is_transfer) or grade_key(grade) == grade_key(minimum):
            return True
        if self.rank(minimum) is None:
            raise DataError(f"The catalogue asks for the grade {minimum!r}, {self._unknown}")
        if self.rank(grade) is None and grade_key(grade) not in _PASSED:
            raise DataError(f"A grade is {grade!r}, {self._unknown}")
        return self.rank(grade) is not None and self._reaches(grade, minimum)

    def words(self, grade: Any, is_transfer: bool = False) -> str:
        """What became of a course with this grade, as a sentence without its subject."""
        if self.passes(grade, is_transfer):
            return "was passed" if self._is_credit(grade, is_transfer) else f"was passed with {as_text(grade)}"
        if self._is_blank(grade):
            return "has no grade"
        key = grade_key(grade)
        return _NOT_PASSED.get(key, _FAILED if key == "f" else f"{_FAILED} with {as_text(grade)}")

    def is_pending(self, grade: Any) -> bool:
        """Whether a course with this grade is still under way."""
        return self._is_blank(grade) or _NOT_PASSED.get(grade_key(grade)) == _NOT_PASSED["ip"]

    def _is_blank(self, grade: Any) -> bool:
        return is_empty(grade) or (says_missing(grade) and self.rank(grade) is None)

    def _is_credit(self, grade: Any, is_transfer: bool) -> bool:
        return (is_transfer and self._is_blank(grade)) or (grade_key(grade) in _TRANSFERRED and not self.rank(grade))

    def _reaches(self, grade: Any, minimum: Any) -> bool:
        own, least = self.rank(grade), self.rank(minimum)
        if own is None or least is None or own.scale != least.scale:
            raise DataError(
                f"Cannot compare the grades {grade!r} and {minimum!r}. List all in order with {option('grades=')}."
            )
        return own.place >= least.place


def grade_key(grade: Any) -> str:
    """A key that is equal for all spellings of one grade."""
    return category_key(as_text(grade)).translate(_MINUS_SIGNS)
