"""What the report of a check says."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from psddlogic.checking.reports.content import Block, Content, Drawing, Grid, Heading, Remark
from psddlogic.checking.reports.output import printable
from psddlogic.checking.reports.result import CheckResult, Entry, RuleCounts
from psddlogic.checking.reports.violations import plain
from psddlogic.errors import listing, option, plural

# What fits on a screen, or on a page that a browser opens quickly.
_RULES_IN_TEXT, _RULES_IN_CHART = 10, 15
_ENTRIES_IN_PAGE, _ENTRIES_IN_NOTEBOOK = 1_000, 10
_WIDTH = 160
_CHARTS = "checking/reports/charts.html"


class CheckContent(Content):
    """The counts of a check, its rules, and its violations and warnings."""

    def __init__(self, result: CheckResult) -> None:
        self._result = result
        self.title = f"{'Passed' if result.ok else 'Failed'}: {result.source}"

    def for_text(self, complete: bool) -> Iterator[str]:
        """The counts and the most violated rules with examples, or else every entry and then the counts."""
        result, warned = self._result, self._result.warned
        if complete:
            for label, entries in ("", result.entries()), ("warning: ", self._warnings()):
                for entry in entries:
                    yield f"{entry.place}: {label}{'' if entry.finding else f'{entry.rule}: '}{_reason(entry)}"
            yield from self._headlines()
        else:
            yield from self._headlines()
            yield from _examples(result, "", "violation", option(".details", "complete", "csv"))
            if warned:
                yield from _examples(warned, "Warning: ", "warning", option(".warnings", "complete"))
            if result.notes:
                yield ""
        yield from (f"Note: {note}" for note in result.notes)

    def for_page(self, whole: bool) -> Iterator[Block]:
        """Charts of the rows and the rules, and the first entries. A whole page also lists every rule."""
        result, warned, ranking = self._result, self._result.warned, self._result.ranking()
        yield from self._headlines()
        if result.n_rows:
            counts = {"valid": result.n_valid, "invalid": result.n_invalid, "undecided": result.n_undecided}
            yield Drawing(_CHARTS, "statuses", {"counts": counts, "n_rows": result.n_rows})
        yield from map(Remark, result.notes)
        troubled = [rule for rule in ranking if rule.violations or rule.undecided]
        charted, others = troubled[:_RULES_IN_CHART], ranking[min(len(troubled), _RULES_IN_CHART) :]
        if charted:
            yield _heading("Rows by rule", "top", len(charted), len(troubled))
            longest = max(rule.violations + rule.undecided for rule in charted)
            yield Drawing(_CHARTS, "rules", {"charted": charted, "longest": longest})
        if whole:
            yield Heading("Rules")
            yield _rules_grid(charted)
            yield _rules_grid(others)._replace(fold=f"{'The other' if charted else 'All'} rules ({len(others):,})")
        most = _ENTRIES_IN_PAGE if whole else _ENTRIES_IN_NOTEBOOK
        if result.n_violations:
            rest = "The CSV and JSON reports list" if whole else ".details lists"
            yield from _first_entries(result, "Violations", most, rest)
        if warned and (whole or warned.n_violations):
            yield from _first_entries(warned, "Warnings", most, "The JSON report lists" if whole else ".warnings lists")
        if warned and whole:
            rows = [(rule.rule, rule.formula, f"{rule.violations:,}") for rule in warned.ranking()]
            yield Grid(("Rule", "Formula", "Warnings"), rows, numbers=[2], code=[1])

    def for_json(self) -> dict[str, Any]:
        """The counts, and every rule, undecided row, violation and warning."""
        result = self._result
        return {
            "ok": result.ok,
            "source": result.source,
            "rows": result.n_rows,
            "valid": result.n_valid,
            "invalid": result.n_invalid,
            "undecided": result.n_undecided,
            "tolerance": result.tolerance,
            "notes": result.notes,
            "summary": [rule._asdict() for rule in result.ranking()],
            "warning_summary": [
                {"rule": rule.rule, "warnings": rule.violations, "formula": rule.formula}
                for rule in (result.warned.ranking() if result.warned else ())
            ],
            "undecided_rows": result.undecided_rows(),
            "violations": map(self._record, result.entries()),
            "warnings": map(self._record, self._warnings()),
        }

    def for_csv(self) -> Grid:
        """Every violation."""
        rows = (
            (entry.row, entry.line, *map(plain, entry.labels), entry.rule, entry.case.together, entry.text)
            for entry in self._result.entries()
        )
        return Grid(("row", "line", *self._result.keys, "rule", "together_with", "cells"), rows)

    def _warnings(self) -> Iterator[Entry]:
        if self._result.warned:
            yield from self._result.warned.entries()

    def _headlines(self) -> Iterator[str]:
        result = self._result
        each = f" (one for each {' and '.join(result.keys)})" if result.keys else ""
        yield (
            f"Checked {plural(result.n_rows, 'row')}{each} of {result.source} against "
            f"{plural(result.n_rules, 'rule')}: {result.n_valid:,} valid, {result.n_invalid:,} invalid, "
            f"{result.n_undecided:,} undecided."
        )
        if result.n_joint:
            yield (
                f"In {plural(result.n_joint, 'invalid row')} no single rule is to blame: the missing cells "
                "cannot be filled to suit several at once."
            )
        if result.tolerance and result.n_invalid:
            within = "within" if result.ok else "over"
            yield f"That is {within} the tolerance of {plural(result.tolerance, 'invalid row')}."
        if result.n_warnings:
            yield f"{plural(result.n_warnings, 'warning')}. A warning makes no row invalid."

    def _record(self, entry: Entry) -> dict[str, object]:
        row, line, rule, case, labels, finding = entry
        record: dict[str, object] = {
            "row": row,
            "line": line,
            **dict(zip(self._result.keys, map(plain, labels), strict=True)),
            "rule": rule,
            "together_with": case.together,
            "cells": case.cells,
        }
        if finding or case.explanation:
            record["explanation"] = finding or case.explanation
        if case.elsewhere:
            record["also_in"] = {"rows": case.elsewhere.rows, "lines": case.elsewhere.lines, "count": case.elsewhere.n}
        return record


def _examples(result: CheckResult, label: str, noun: str, way_to_all: str) -> Iterator[str]:
    """The most violated rules, each with its first rows."""
    violated = [rule for rule in result.ranking() if rule.violations]
    examples: dict[str, list[Entry]] = {rule.rule: [] for rule in violated[:_RULES_IN_TEXT]}
    for entry in result.examples(examples):
        examples[entry.rule].append(entry)
    for name, n_rows, _, _, formula in violated[:_RULES_IN_TEXT]:
        title = name if name in (formula, f"warn({formula})") else f"{name}: {formula}"
        yield ""
        yield f"{printable(label + title, _WIDTH - 30)}  ({plural(n_rows, 'row')})"
        for entry in examples[name]:
            line = printable(f"    {entry.place}: {_reason(entry)}")
            if entry.finding:  # Its end has the cause, so it is not cut.
                yield line
            elif len(line) > _WIDTH and entry.case.explanation:  # That would be cut off, so it gets its own line.
                yield printable(line.replace(f": {entry.case.explanation}", ""), _WIDTH)
                yield printable(f"        {entry.case.explanation}", _WIDTH)
            else:
                yield printable(line, _WIDTH)
    n_hidden, n_other_rules = result.n_violations - sum(map(len, examples.values())), len(violated) - len(examples)
    if n_hidden > 0:
        more = f", and {plural(n_other_rules, 'more violated rule')}" if n_other_rules else ""
        yield ""
        yield f"Not shown: {plural(n_hidden, noun)}{more}. {way_to_all} lists them all."


def _heading(title: str, which: str, n_shown: int, n_all: int) -> Heading:
    return Heading(f"{title}: the {which} {n_shown:,} of {n_all:,}" if n_shown < n_all else title)


def _rules_grid(rules: list[RuleCounts]) -> Grid:
    rows = [(name, formula, *map("{:,}".format, counts)) for name, *counts, formula in rules]
    return Grid(("Rule", "Formula", "Violations", "Only jointly", "Undecided"), rows, numbers=(2, 3, 4), code=[1])


def _first_entries(result: CheckResult, title: str, most: int, way_to_all: str) -> Iterator[Block]:
    entries = list(islice(result.entries(), most))
    yield _heading(title, "first", len(entries), result.n_violations)
    if len(entries) < result.n_violations:
        yield f"{way_to_all} them all."
    places = [key.capitalize() for key in result.keys] or ["Row (from 0)"]
    header = ["Line", *places, "Rule", "Finding" if result.keys else "Cells"]
    rows = [
        [entry.line, *(entry.labels or [entry.row]), entry.rule, printable(_reason(entry), 2000)] for entry in entries
    ]
    if entries and entries[0].line is None:
        header, rows = header[1:], [row[1:] for row in rows]
    numbers = [position for position, name in enumerate(header) if name in ("Line", "Row (from 0)")]
    yield Grid(header, rows, numbers, code=[len(header) - 1])


def _reason(entry: Entry) -> str:
    together = entry.case.together
    return entry.text + (f" (together with {listing(map(repr, together))})" if together else "")
