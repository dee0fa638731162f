"""The result of checking a table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, overload

from psddlogic.checking.reports import rendering
from psddlogic.checking.reports.output import deliver
from psddlogic.checking.reports.result import CheckResult
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable, detached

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


class Report(Immutable):
    """What `Constraints.check` returns: which rows are valid, invalid or undecided, and why.

    A row is invalid when no way of filling its missing cells satisfies all rules together, valid when every
    way does, and undecided otherwise. As a truth value, a report is its `ok`.
    """

    _result: CheckResult

    @property
    def ok(self) -> bool:
        """Whether no row is invalid, or no more than the tolerance.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).ok
            False
        """
        return self._result.ok

    def __bool__(self) -> bool:
        return self.ok

    @property
    def n_rows(self) -> int:
        """The number of rows.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).n_rows
            3
        """
        return self._result.n_rows

    @property
    def n_valid(self) -> int:
        """The number of valid rows.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).n_valid
            1
        """
        return self._result.n_valid

    @property
    def n_invalid(self) -> int:
        """The number of invalid rows.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).n_invalid
            1
        """
        return self._result.n_invalid

    @property
    def n_undecided(self) -> int:
        """The number of undecided rows.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).n_undecided
            1
        """
        return self._result.n_undecided

    @property
    def n_joint(self) -> int:
        """The number of invalid rows that no single rule rejects.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints(["a -> b", "b -> c"]).check([{"a": 1, "b": None, "c": 0}]).n_joint
            1
        """
        return self._result.n_joint

    @property
    def n_violations(self) -> int:
        """The number of pairs of a row and a rule that it violates.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).n_violations
            1
        """
        return self._result.n_violations

    @property
    def n_warnings(self) -> int:
        """The number of pairs of a row and a `warn` rule that it breaches.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("old: warn(age < 100)").check({"age": [40, 104]}).n_warnings
            1
        """
        return self._result.n_warnings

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

    @overload
    def to_json(self, path: None = None) -> str: ...
    @overload
    def to_json(self, path: PathLike) -> None: ...
    def to_json(self, path: PathLike | None = None) -> str | None:
        """The counts and every violation and warning as JSON.

        Args:
            path: The file to write, if any.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from psddlogic import Constraints
            >>> import json
            >>> report = Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]})
            >>> json.loads(report.to_json())["ok"]
            False
        """
        return deliver(rendering.as_json(self._result), path)

    @overload
    def to_csv(self, path: None = None) -> str: ...
    @overload
    def to_csv(self, path: PathLike) -> None: ...
    def to_csv(self, path: PathLike | None = None) -> str | None:
        """Every violation as CSV that is safe to open in a spreadsheet.

        Args:
            path: The file to write, if any.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from psddlogic import Constraints
            >>> report = Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]})
            >>> report.to_csv().splitlines()
            ['row,line,rule,together_with,cells', '1,,r,,"a=true, b=false"']
        """
        return deliver(rendering.as_csv(self._result), path)

    @overload
    def to_html(self, path: None = None) -> str: ...
    @overload
    def to_html(self, path: PathLike) -> None: ...
    def to_html(self, path: PathLike | None = None) -> str | None:
        """One self-contained HTML page with a chart and the first violations and warnings.

        Args:
            path: The file to write, if any.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from pathlib import Path
            >>> from psddlogic import Constraints
            >>> report = Constraints("r: a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]})
            >>> report.to_html("report.html")
            >>> Path("report.html").exists()
            True
        """
        return deliver([rendering.page(self._result, whole=True)], path)

    def __repr__(self) -> str:
        return rendering.text(self._result)

    def _repr_html_(self) -> str:
        return rendering.page(self._result, whole=False)
