"""The words of a degree audit: a table of all students, and a page for one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from psddlogic.checking.reports.content import Block, Content, Drawing, Grid, Heading, Remark
from psddlogic.columns.parsing import as_text, number_text, without_rounding
from psddlogic.errors import MissingDependencyError, listing, plural
from psddlogic.pictures.picture import Picture
from psddlogic.spaces.courses.assignment import Completion
from psddlogic.spaces.courses.catalogue import Catalogue

if TYPE_CHECKING:
    import pandas as pd

PLAN_COLUMNS = "term", "course", "requirement"
_SHOWN = 20
_KEY = (
    "Green courses are passed. A letter on an arrow is a lowest grade. "
    "A dashed arrow allows the same term, and a dotted one demands it."
)


class CohortContent(Content):
    """The frame of `Degree.audit`."""

    title = "Degree audit"

    def __init__(self, audit: pd.DataFrame) -> None:
        self._audit = audit

    def _grid(self, most: int | None = None) -> Grid:
        rows = [
            (as_text(student), needed, ", ".join(unmet), ", ".join(map(as_text, missing)))
            for student, needed, unmet, missing in self._audit[["needed", "unmet", "missing"]][:most].itertuples()
        ]
        return Grid(("student", "needed", "unmet", "missing"), rows, numbers=(1,))

    def for_text(self, complete: bool) -> Iterator[str | Grid]:
        """A sentence, and a line for each student."""
        yield f"Of {plural(len(self._audit), 'student')}, {self._audit['complete'].sum():,} completed the degree."
        yield self._grid(None if complete else _SHOWN)
        if not complete and len(self._audit) > _SHOWN:
            yield f"... and {len(self._audit) - _SHOWN:,} more."

    def for_json(self) -> Any:
        """An object for each student."""
        return {"students": self._audit.rename_axis("student").reset_index().to_dict("records")}

    def for_csv(self) -> Grid:
        """A row for each student."""
        return self._grid()


class StudentContent(Content):
    """One student's progress. With a plan, which has the courses of each of its `terms`, those are the wanted ones."""

    def __init__(
        self,
        catalogue: Catalogue,
        student: Any,
        asked: Mapping[str, str],
        completion: Completion,
        terms: Mapping[str, Sequence[str]] | None,
        picture: Picture,
    ) -> None:
        self.title = "Degree audit" if terms is None else "Plan of study"
        self.title += "" if student is None else f" for {as_text(student)}"
        self._catalogue, self._asked, self._completion, self._terms = catalogue, asked, completion, terms
        self._picture = picture

    def _credits(self, courses: Sequence[str]) -> str:
        return number_text(without_rounding(sum(self._catalogue.credits[course] for course in courses)))

    def _summary(self) -> str:
        missing, wanted = self._completion.missing, self._completion.wanted
        if not any(wanted.values()):
            return "The degree is complete."
        n_met = sum(not courses for courses in wanted.values())
        met = f"Met: {n_met} of {plural(len(wanted), 'requirement')}."
        if self._terms is None:
            return f"{met} The rest need {plural(len(missing), 'more course')}, prerequisites aside."
        size = f"{plural(len(missing), 'course')} in {plural(len(self._terms), 'term')}"
        return f"{met} The soonest finish is {[*self._terms][-1]}, after {size}."

    def _requirements(self) -> Grid:
        _, used, wanted = self._completion
        rows = [
            (name, text, ", ".join(used[name]), ", ".join(wanted[name]) or "met") for name, text in self._asked.items()
        ]
        return Grid(
            ("requirement", "asks for", "passed", "to take, for example" if self._terms is None else "planned"), rows
        )

    def _plan(self) -> Grid:
        rows = [(term, ", ".join(own) or "nothing", self._credits(own)) for term, own in (self._terms or {}).items()]
        return Grid(("term", "courses", "credits"), rows, numbers=(2,))

    def _assumptions(self) -> Iterator[str]:
        catalogue = self._catalogue
        for course in (course for own in (self._terms or {}).values() for course in own):
            if conditions := catalogue.assumed(course):
                yield f"{course} also asks for: {listing(conditions)}."

    def for_text(self, complete: bool) -> Iterator[str | Grid]:
        """The summary, the requirements and any plan."""
        yield from (self._summary(), "", self._requirements())
        if self._terms:
            yield from ("", self._plan())
            yield from self._assumptions()

    def for_page(self, whole: bool) -> Iterator[Block]:
        """The same with a picture, if Graphviz is installed."""
        yield from (self._summary(), Heading("Requirements"), self._requirements())
        if self._terms:
            yield from (Heading("Terms"), self._plan())
            yield from map(Remark, self._assumptions())
        with suppress(MissingDependencyError):
            svg = self._picture.svg
            yield Heading("Prerequisites")
            yield _KEY
            yield Drawing("spaces/courses/picture.html", "picture", {"svg": svg[svg.index("<svg") :]})

    def for_json(self) -> Any:
        """The completion, and any plan."""
        _, used, wanted = self._completion
        unmet = [name for name, courses in wanted.items() if courses]
        facts = {"complete": not unmet, "missing": self._completion.missing, "used": used, "unmet": unmet}
        return (
            facts
            if self._terms is None
            else facts | {"plan": [dict(zip(PLAN_COLUMNS, row, strict=True)) for row in self.for_csv().rows]}
        )

    def for_csv(self) -> Grid:
        """The plan, or else the requirements."""
        return (
            self._requirements()
            if self._terms is None
            else Grid(PLAN_COLUMNS, plan_rows(self._terms, self._completion))
        )


def plan_rows(terms: Mapping[str, Sequence[str]], completion: Completion) -> list[tuple[str, str, str | None]]:
    """Each planned course with its term, and the first requirement that uses it."""
    users = {course: name for name, courses in reversed(completion.wanted.items()) for course in courses}
    return [(term, course, users.get(course)) for term, courses in terms.items() for course in courses]
