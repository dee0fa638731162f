"""The result of checking a table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from psddlogic.api.result import Result
from psddlogic.checking.reports.result import CheckResult
from psddlogic.checking.reports.wording import CheckContent
from psddlogic.immutable import detached

if TYPE_CHECKING:
    import pandas as pd


class ReportEntry(NamedTuple):
    """One row of `Report.details`, as `Report.entries` yields it.

    Attributes:
        row: The position of the table's row, from 0.
        line: Its line in a text file or workbook, and otherwise None.
        rule: The name of the rule that it cannot satisfy.
        jointly: Whether the row could satisfy this rule alone, but not together with others.
        cells: The row's cells in the rule's columns as text, with both sides of a failed comparison.
    """

    row: int
    line: int | None
    rule: str
    jointly: bool
    cells: str


class Report(Result):
    """What `Constraints.check` returns: which rows are valid, invalid or undecided, and why.

    A row is invalid when no way of filling its missing cells satisfies all rules together, valid when every
    way does, and undecided otherwise. As a truth value, a report is its `ok`.

    Attributes:
        ok: Whether no row is invalid, or no more than the tolerance.
        n_rows, n_valid, n_invalid, n_undecided: The number of rows, in all and with each status.
        n_joint: The number of invalid rows that no single rule rejects.
        n_violations: The number of pairs of a row and a rule that it violates.
        n_warnings: The number of pairs of a row and a `warn` rule that it breaches.

    Example:
        >>> from psddlogic import Constraints
        >>> report = Constraints(["a -> b", "b -> c"]).check({"a": [1, 1, 1], "b": [1, None, 1], "c": [1, 0, None]})
        >>> report.ok, report.n_rows, report.n_valid, report.n_invalid, report.n_undecided
        (False, 3, 1, 1, 1)
        >>> report.n_joint, report.n_violations, report.n_warnings
        (1, 2, 0)
    """

    ok: bool
    n_rows: int
    n_valid: int
    n_invalid: int
    n_undecided: int
    n_joint: int
    n_violations: int
    n_warnings: int
    _result: CheckResult

    @classmethod
    def _around(cls, result: CheckResult) -> Report:
        names = "ok", "n_rows", "n_valid", "n_invalid", "n_undecided", "n_joint", "n_violations", "n_warnings"
        return cls._of(_result=result, _content=CheckContent(result), **{name: getattr(result, name) for name in names})

    def __bool__(self) -> bool:
        return self.ok

    @property
    def status(self) -> pd.Series[str]:
        """Each row's "valid", "invalid" or "undecided", on the index of the data frame if there was one.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).status.tolist()
            ['valid', 'invalid', 'undecided']
        """
        return detached(self._result.status)

    @property
    def summary(self) -> pd.DataFrame:
        """Each `rule`, its `violations`, how many only `jointly`, its `undecided` rows, and its `formula`.

        Example:
            >>> from psddlogic import Constraints
            >>> report = Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]})
            >>> report.summary.to_dict("records")
            [{'rule': 'r', 'violations': 1, 'jointly': 0, 'undecided': 1, 'formula': 'a -> b'}]
        """
        return self._result.summary

    @property
    def violations(self) -> pd.DataFrame:
        """Each `row` (a position from 0) with each `rule` that it cannot satisfy.

        Example:
            >>> from psddlogic import Constraints
            >>> report = Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]})
            >>> report.violations.to_dict("records")
            [{'row': 1, 'rule': 'r'}]
        """
        return detached(self._result.violations)

    @property
    def details(self) -> pd.DataFrame:
        """`violations`, with whether each is `jointly`, the rule's `cells`, and for a file the `line`.

        Example:
            >>> from psddlogic import Constraints
            >>> report = Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]})
            >>> report.details.to_dict("records")
            [{'row': 1, 'rule': 'r', 'jointly': False, 'cells': 'a=true, b=false'}]
        """
        return detached(self._result.details)

    @property
    def warnings(self) -> pd.DataFrame:
        """Each `row` with each `warn` `rule` that it breaches, the rule's `cells`, and for a file the `line`.

        Warnings do not affect a row's status, or `ok`.

        Example:
            >>> from psddlogic import Constraints
            >>> report = Constraints("old: warn(age < 100)").check({"age": [40, 104]})
            >>> report.ok, report.warnings.to_dict("records")
            (True, [{'row': 1, 'rule': 'old', 'cells': 'age=104'}])
        """
        return detached(self._result.warnings)

    @property
    def notes(self) -> list[str]:
        """Likely causes: rules that contradict each other, misspelt values, or doubts about the file.

        Example:
            >>> from psddlogic import Constraints
            >>> report = Constraints('status == "maried"').check({"status": ["married", "married"]})
            >>> any("maried" in note for note in report.notes)
            True
        """
        return list(self._result.notes)

    def entries(self) -> Iterator[ReportEntry]:
        """The rows of `details` one at a time, in bounded memory.

        Returns:
            An iterator of `ReportEntry`, by row and then by rule.

        Raises:
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from psddlogic import Constraints
            >>> report = Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]})
            >>> list(report.entries())
            [ReportEntry(row=1, line=None, rule='r', jointly=False, cells='a=true, b=false')]
        """
        return (
            ReportEntry(entry.row, entry.line, entry.rule, bool(entry.case.together), entry.text)
            for entry in self._result.entries()
        )
