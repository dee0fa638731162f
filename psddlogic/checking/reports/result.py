"""Everything that a check found, as tables and notes. The public `Report` shows a part of it."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.checking.reports.near_spellings import spelling_notes
from psddlogic.checking.reports.output import place
from psddlogic.checking.reports.store import STATUSES, THROUGH_BLANK, ViolationStore
from psddlogic.checking.reports.violations import Case, Violations
from psddlogic.columns.parsing import as_text
from psddlogic.errors import listing, plural
from psddlogic.logic.text import quote_name, to_text

# Importing pandas takes longer than checking a small file, so only the tables below do it.
if TYPE_CHECKING:
    import pandas as pd

_MOST_BLANK_NOTES = 10  # More would bury the other notes.


class RuleCounts(NamedTuple):
    """The rows that violate a rule, how many of them only `jointly`, and those that leave it undecided."""

    rule: str
    violations: int
    jointly: int
    undecided: int
    formula: str


class RowWording(Protocol):
    """How a space words the violations of its rows. `keys` name the parts of a row's label."""

    keys: tuple[str, ...]
    notes: tuple[str, ...]

    def labels(self, row: int) -> tuple[Any, ...]:
        """A row's value for each of `keys`."""

    def index(self) -> pd.Index[Any] | None:
        """The labels of all rows, if the table has no index to give them."""

    def finding(self, labels: tuple[Any, ...], rule: str, case: Case) -> str:
        """A violation as a sentence that names its rule, or nothing to show its cells."""


class Entry(NamedTuple):
    """One violation, with its line where the table is a file that has lines, and what a `RowWording` adds."""

    row: int
    line: int | None
    rule: str
    case: Case
    labels: tuple[Any, ...] = ()
    finding: str = ""

    @property
    def place(self) -> str:
        """Words that lead the user to its row."""
        return ", ".join(map(as_text, self.labels)) or place(self.row, self.line)

    @property
    def text(self) -> str:
        """What is wrong."""
        return self.finding or self.case.text


class CheckResult:
    """Which rows are valid, invalid or undecided, and why.

    A row is invalid when no way of filling its missing cells satisfies all rules together, valid when every
    way does, and undecided otherwise. `source` names the table and `tolerance` is a number of rows. If there are
    `warn` rules, `warned` is the result for those, whose violations are the warnings.
    """

    def __init__(
        self,
        store: ViolationStore,
        source: str,
        index: pd.Index[Any] | None = None,
        tolerance: int = 0,
        warned: CheckResult | None = None,
        wording: RowWording | None = None,
    ) -> None:
        self._store, self._index, self._wording = store, index, wording
        self.keys = wording.keys if wording else ()
        self.source, self.tolerance, self.warned = source, tolerance, warned
        self.n_rows = store.totals.n
        self.n_rules = len(store.checker.compiled.rules.formulas)
        (self.n_valid, self.n_invalid, self.n_undecided), self.n_joint = store.counts()
        self.n_violations = store.totals.n_violations + sum(len(key.rows) for key in store.keys.values())
        self.n_warnings: int = warned.n_violations if warned else 0

    @property
    def ok(self) -> bool:
        """Whether no row is invalid, or no more than the tolerance."""
        return self.n_invalid <= self.tolerance

    @property
    def status(self) -> pd.Series[str]:
        """Each row's "valid", "invalid" or "undecided", on the index of the data frame if there was one."""
        import pandas as pd

        codes = np.concatenate(list(self._store.statuses()))
        index = self._wording.index() if self._index is None and self._wording else self._index
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(STATUSES)), index, name="status")

    @property
    def summary(self) -> pd.DataFrame:
        """Each `rule`, its `violations`, how many only `jointly`, its `undecided` rows, its `formula`."""
        import pandas as pd

        return pd.DataFrame(self._counts, columns=list(RuleCounts._fields))

    @cached_property
    def violations(self) -> pd.DataFrame:
        """Each `row` (a position from 0) with each `rule` that it cannot satisfy.

        Where no single rule is to blame, a row has a minimal set of rules that it cannot satisfy together.
        """
        return self._frame(self._store.pairs())

    @cached_property
    def details(self) -> pd.DataFrame:
        """`violations`, with whether each is `jointly`, the rule's `cells`, and for a file the `line`."""
        return self._details(list(self._store.violations()))

    @cached_property
    def warnings(self) -> pd.DataFrame:
        """The `details` of the breaches of `warn` rules, each of which stands alone."""
        return (self.warned.details if self.warned else self._details([])).drop(columns="jointly")

    def _details(self, parts: list[Violations]) -> pd.DataFrame:
        import pandas as pd

        frame = self._frame([(part.rows, part.rules()) for part in parts])
        cases = [case for part in parts for case in part.cases]
        starts = np.cumsum([0, *(len(part.cases) for part in parts)])
        kinds = _joined(part.kinds + start for part, start in zip(parts, starts, strict=False))
        frame["jointly"] = np.array([bool(case.together) for case in cases], np.bool_)[kinds]
        if self._wording is None:
            frame["cells"] = pd.Index([case.text for case in cases]).take(kinds)
        else:
            entries = list(self._entries(parts))
            frame["cells"] = pd.Index([entry.text for entry in entries], dtype=str)
            for position, key in enumerate(self.keys):
                frame.insert(1 + position, key, [entry.labels[position] for entry in entries])
        lines = self._store.lines()
        if lines(0) is not None:
            frame.insert(1, "line", np.fromiter(map(lines, frame["row"].tolist()), np.int64))
        return frame

    @cached_property
    def notes(self) -> list[str]:
        """Likely causes: rules that contradict each other, misspelt values, or doubts about the file."""
        given = self._wording.notes if self._wording else ()
        on_warnings = self.warned._doubts() if self.warned else ()
        notes = list(dict.fromkeys([*given, *self._store.notes, *self._doubts(), *on_warnings]))
        if self._store.totals.by_status[STATUSES.index("invalid")] == self.n_rows > 0:
            from psddlogic.checking.lint import contradiction

            finding = contradiction(self._store.checker.compiled)
            if finding is not None:
                notes.insert(0, f"The rules contradict each other: {finding.message}")
        return notes

    def _doubts(self) -> Iterator[str]:
        yield from spelling_notes(self._store.checker.prepared.schema, self._store.totals.spellings)
        yield from self._blank_notes()

    def entries(self) -> Iterator[Entry]:
        """Every violation in order, lazily and in bounded memory."""
        return self._entries(self._store.violations())

    def examples(self, rules: Container[str]) -> Iterator[Entry]:
        """The first three violations of each of some rules."""
        chosen = np.array([name in rules for name in self._store.checks], np.bool_)
        return self._entries(part.take(chosen[part.rules()]) for part in self._store.examples())

    def undecided_rows(self) -> Iterator[int]:
        """The positions of the undecided rows."""
        offset = 0
        for codes in self._store.statuses():
            yield from (np.flatnonzero(codes == STATUSES.index("undecided")) + offset).tolist()
            offset += len(codes)

    @cached_property
    def _counts(self) -> list[RuleCounts]:
        """The rules as they were written, and then the checks on cells that some row fails."""
        store, formulas = self._store, self._store.checker.compiled.rules.formulas
        n_binding, by_rule = len(store.checker.prepared.names), store.totals.by_rule.T.tolist()
        numbers = [(alone + jointly, jointly, undecided) for alone, jointly, undecided, _ in by_rule]
        by_name = dict(zip(store.checks[:n_binding], numbers, strict=False))
        by_name |= {name: (len(key.rows), 0, 0) for name, key in store.keys.items()}
        on_cells = zip(store.checks[n_binding:], numbers[n_binding:], strict=False)
        return [
            *(RuleCounts(name, *by_name[name], to_text(rule)) for name, rule in formulas.items() if name in by_name),
            *(RuleCounts(name, *counts, name) for name, counts in on_cells if counts[0]),
        ]

    def _blank_notes(self) -> Iterator[str]:
        """A sentence for each of the first rules that fail only because another made an empty cell a value."""
        prepared, counts = self._store.checker.prepared, self._store.totals.by_rule[THROUGH_BLANK]
        for rule in np.flatnonzero(counts)[:_MOST_BLANK_NOTES].tolist():
            columns = [column.name for column in prepared.blank_elsewhere[rule]]
            causes = (
                name
                for name, formula in zip(prepared.names, prepared.formulas, strict=True)
                if any(atom.op == "blank" and atom.column in columns for atom in formula.atoms())
            )
            blanks = " or ".join(f"blank({quote_name(name)})" for name in columns[:5])
            yield (
                f"The rule {prepared.names[rule]!r} fails in {plural(counts[rule], 'row')} only because a cell "
                f"is empty. That is a value and not a missing cell, since "
                f"{listing(map(repr, causes), 3) or 'another rule'} has {blanks}. To let such rows pass, "
                f"write the rule as: {blanks} or (...)."
            )

    def ranking(self) -> list[RuleCounts]:
        """The rows of `summary`, the most violated rule first."""
        return sorted(self._counts, key=lambda counts: (-counts.violations, -counts.undecided))

    def _frame(self, pairs: list[tuple[Offsets, Offsets]]) -> pd.DataFrame:
        import pandas as pd

        rules = pd.Index(self._store.checks, dtype=str).take(_joined(rules for _, rules in pairs))
        return pd.DataFrame({"row": _joined(rows for rows, _ in pairs), "rule": rules}, copy=False)

    def _entries(self, parts: Iterable[Violations]) -> Iterator[Entry]:
        names, lines = self._store.checks, self._store.lines()
        for rows, kinds, cases in parts:
            for row, kind in zip(rows.tolist(), kinds.tolist(), strict=True):
                case, rule = cases[kind], names[cases[kind].rule]
                labels = self._wording.labels(row) if self._wording else ()
                finding = self._wording.finding(labels, rule, case) if self._wording else ""
                yield Entry(row, lines(row), rule, case, labels, finding)


def _joined(arrays: Iterable[Any]) -> Any:
    return np.concatenate([np.empty(0, np.int64), *arrays])
