"""The result of checking a table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, overload

from psddlogic.checking.reports import rendering
from psddlogic.checking.reports.output import deliver
from psddlogic.checking.reports.result import CheckResult, Entry
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable, detached

if TYPE_CHECKING:
    import pandas as pd


class Report(Immutable):
    """Which rows are valid, invalid or undecided, and why.

    A row is invalid when no way of filling its missing cells satisfies all rules together, valid when every
    way does, and undecided otherwise.
    """

    _result: CheckResult

    @property
    def ok(self) -> bool:
        """Whether no row is invalid, or no more than the tolerance."""
        return self._result.ok

    def __bool__(self) -> bool:
        return self.ok

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self._result.n_rows

    @property
    def n_valid(self) -> int:
        """The number of valid rows."""
        return self._result.n_valid

    @property
    def n_invalid(self) -> int:
        """The number of invalid rows."""
        return self._result.n_invalid

    @property
    def n_undecided(self) -> int:
        """The number of undecided rows."""
        return self._result.n_undecided

    @property
    def n_joint(self) -> int:
        """The number of invalid rows that no single rule rejects."""
        return self._result.n_joint

    @property
    def n_violations(self) -> int:
        """The number of pairs of a row and a rule that it violates."""
        return self._result.n_violations

    @property
    def status(self) -> pd.Series[str]:
        """Each row's "valid", "invalid" or "undecided", on the index of the data frame if there was one."""
        return self._result.status

    @property
    def summary(self) -> pd.DataFrame:
        """Each `rule`, its `violations`, how many only `jointly`, its `undecided` rows, and its `formula`."""
        return self._result.summary

    @property
    def violations(self) -> pd.DataFrame:
        """Each `row` (a position from 0) with each `rule` that it cannot satisfy."""
        return detached(self._result.violations)

    @property
    def details(self) -> pd.DataFrame:
        """`violations`, with whether each is `jointly`, the rule's `cells`, and for a file the `line`."""
        return detached(self._result.details)

    @property
    def notes(self) -> list[str]:
        """Likely causes: rules that contradict each other, misspelt values, or doubts about the file."""
        return list(self._result.notes)

    def entries(self) -> Iterator[Entry]:
        """Every violation in order, lazily and in bounded memory."""
        return self._result.entries()

    @overload
    def to_json(self, path: None = None) -> str: ...
    @overload
    def to_json(self, path: PathLike) -> None: ...
    def to_json(self, path: PathLike | None = None) -> str | None:
        """The counts and every violation as JSON text, or written to `path`."""
        return deliver(rendering.as_json(self._result), path)

    @overload
    def to_csv(self, path: None = None) -> str: ...
    @overload
    def to_csv(self, path: PathLike) -> None: ...
    def to_csv(self, path: PathLike | None = None) -> str | None:
        """Every violation as CSV text that is safe to open in a spreadsheet, or written to `path`."""
        return deliver(rendering.as_csv(self._result), path)

    @overload
    def to_html(self, path: None = None) -> str: ...
    @overload
    def to_html(self, path: PathLike) -> None: ...
    def to_html(self, path: PathLike | None = None) -> str | None:
        """One self-contained page with a chart and the first violations, as text or written to `path`."""
        return deliver([rendering.page(self._result, whole=True)], path)

    def __repr__(self) -> str:
        return rendering.text(self._result)

    def _repr_html_(self) -> str:
        return rendering.page(self._result, whole=False)
