"""A requirement as catalogues word it. The grammar is small, and what could mean two things is refused.

Sentences and semicolons join with `and`, and bind last.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from psddlogic.errors import RuleError
from psddlogic.logic.formula import Formula
from psddlogic.spaces.courses.clauses import ANY_CODE, ClauseParser, CourseNames, Phrase, joined, marked
from psddlogic.spaces.courses.needs import CONDITION, course_key
from psddlogic.spaces.courses.vocabulary import (
    ADVICE,
    ASIDE,
    HEADING,
    RESTRICTION,
    SENTENCE_END,
    tidied,
)

_MOST_BRACKETS = 50


class Wording:
    """Reads requirements over some courses, which are given by their `course_key`."""

    def __init__(self, courses: Mapping[str, str], credits: Mapping[str, float]) -> None:
        self._names, self._credits = CourseNames(courses), credits

    def formula(self, text: str, marks: Sequence[str] = (), own: str = "") -> Formula:
        """A requirement, with more marks on each course. Its variables are spelt as `as_needs` reads them.

        A wildcard leaves out the course whose `own` requirement it is.
        """
        if course_key(text) in self._names.courses:
            return self._formula(Phrase("course", name=text), marks)
        if text.count("(") > _MOST_BRACKETS:
            raise RuleError(f"It has more than {_MOST_BRACKETS} brackets.")
        parts: list[Phrase] = []
        for part in filter(None, (self._sentence(sentence, own) for sentence in SENTENCE_END.split(tidied(text)))):
            # In "A or B. A with a grade of C or better.", the second sentence only says more of A.
            graded = [marked(earlier, part.marks, part.name) for earlier in parts] if part.op == "course" else parts
            parts = [*parts, part] if graded == parts else graded
        return self._formula(joined("and", parts), marks)

    def _sentence(self, text: str, own: str) -> Phrase | None:
        clauses = [clause.strip(" .") for clause in re.split(r";(?![^(]*\))", text)]
        parts: list[Phrase] = []
        heading = ""
        for number, clause in enumerate(clauses):
            if not clause or ASIDE.match(clause) or (ADVICE.search(clause) and not re.search(r",|\(|required", clause)):
                continue
            if RESTRICTION.match(clause) and not ANY_CODE.search(clause):
                parts.append(Phrase("condition", name=clause))
                continue
            if parts and re.search(r"\b(all|each) with\b", clause):
                raise RuleError("Its grade could be for the last clause or for all. Write it as in MAT101 [C].")
            opening = re.match(r"(and|or)\b,? *", clause, re.IGNORECASE)
            rest = clause[opening.end() if opening else 0 :]
            if found := HEADING.match(rest):
                heading, rest = found[0], rest[found.end() :]
            part = ClauseParser(self._names, heading + rest, own).whole()
            if not opening or opening[1].casefold() == "and":
                parts.append(part)
            elif number and self._names.are_codes and (len(parts) == 1 or (parts and part.is_waiver)):
                parts = [Phrase("or", (joined("and", parts), part))]
            else:
                raise RuleError(f"It is not clear what {clause!r} is an alternative to. Use brackets.")
        return joined("and", parts) if parts else None

    def _formula(self, part: Phrase, marks: Sequence[str]) -> Formula:
        if part.op == "condition":
            name = part.name if part.name[:2].isupper() else part.name[0].lower() + part.name[1:]
            return Formula.of("var", data=f"{name} [{CONDITION}]")
        if part.op == "course":
            return Formula.of(
                "var", data=part.name + "".join(f" [{mark}]" for mark in dict.fromkeys((*part.marks, *marks)))
            )
        args = [self._formula(inner, marks) for inner in part.parts]
        if part.op == "count":
            return Formula.of("count", *args, data=(int(part.least), max(int(part.least), len(args))))
        if part.op != "credits":
            return Formula.of(part.op, *args)
        terms = [
            Formula.of("multiply", Formula.of("number", data=self._credits_of(inner)), Formula.of("indicator", arg))
            for inner, arg in zip(part.parts, args, strict=True)
        ]
        total = Formula.of("add", *terms) if terms else Formula.of("number", data=0)
        return Formula.of("relation", total, Formula.of("number", data=part.least), data=">=")

    def _credits_of(self, part: Phrase) -> float:
        """A course's credits, or those of the names of one cross-listed course."""
        names = [own.name for own in (part.parts if part.op == "or" else [part])]
        credits = {self._credits[key] for key in map(course_key, names) if key in self._credits}
        if len(credits) != 1:
            raise RuleError(
                f"It counts credits, but {' or '.join(filter(None, names)) or 'a part'} has no one number of them."
            )
        return credits.pop()
