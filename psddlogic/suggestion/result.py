"""Suggested rules with their support and exceptions, as comments and as JSON."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from psddlogic.checking.reports.output import place, printable
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import listing, plural
from psddlogic.logic.formula import Formula
from psddlogic.logic.text import to_text


class Suggestion(NamedTuple):
    """A rule, the rows that it applies to and that break it, and the line, if any, of the first such rows."""

    formula: Formula
    kind: str
    applies: int
    exceptions: int
    examples: dict[int, int | None]
    note: str

    @property
    def comment(self) -> str:
        """Its support and exceptions in words."""
        text = f"{self.note} Applies to {plural(self.applies, 'row')}".lstrip()
        if not self.exceptions:
            return f"{text}, with no exception."
        places = ", ".join(place(row, line) for row, line in self.examples.items())
        end = ", ..." if self.exceptions > len(self.examples) else "."
        return f"{text}, with {plural(self.exceptions, 'exception')}: {places}{end}"


class Suggestions(NamedTuple):
    """All that `suggest` found. `notes` say which of its bounds were reached."""

    compiled: CompiledRules
    rules: dict[str, Suggestion]
    source: str
    n_rows: int
    n_invalid: int
    tolerance: float
    left_out: dict[str, str]
    notes: list[str]

    @property
    def summary(self) -> list[str]:
        """A few sentences on the whole."""
        lines = [f"{plural(len(self.rules), 'rule')} suggested by {plural(self.n_rows, 'row')} of {self.source}."]
        if self.rules:
            lines[0] += f" Checking rejects {plural(self.n_invalid, 'row')}."
        if self.left_out:
            reasons = (f"{printable(name, 40)!r} has {why}" for name, why in self.left_out.items())
            lines.append(f"Left out the values of {plural(len(self.left_out), 'column')}: {listing(reasons, 3)}.")
        return list(map(printable, lines))

    def comments(self) -> dict[str, list[str]]:
        """The comment on each rule by name, and that on the whole file under the empty name."""
        advice = ["They describe this table. Delete those that need not hold in others."] * bool(self.rules)
        return {"": self.summary + self.notes + advice} | {name: [rule.comment] for name, rule in self.rules.items()}

    def as_json(self) -> dict[str, Any]:
        """Everything, for programs."""
        rules = [
            {
                "name": name,
                "rule": to_text(rule.formula, sys.maxsize),
                "kind": rule.kind,
                "applies": rule.applies,
                "exceptions": rule.exceptions,
                "examples": [{"row": row, "line": line} for row, line in rule.examples.items()],
            }
            for name, rule in self.rules.items()
        ]
        totals = {"rows": self.n_rows, "invalid": self.n_invalid, "tolerance": self.tolerance}
        return totals | {"rules": rules, "left_out": self.left_out, "notes": self.notes}
