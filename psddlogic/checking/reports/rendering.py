"""A report as terminal text, JSON, CSV and HTML."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from psddlogic.checking.reports.output import csv_pieces, json_list, printable, render_page
from psddlogic.checking.reports.result import CheckResult, Entry
from psddlogic.checking.reports.violations import plain
from psddlogic.errors import listing, plural

# What fits on a screen, or on a page that a browser opens quickly.
_RULES_IN_TEXT = 10
_RULES_IN_CHART = 15
_ENTRIES_IN_PAGE = 1_000
_ENTRIES_IN_NOTEBOOK = 10
_WIDTH = 160


def text(report: CheckResult, complete: str = ".details", complete_warnings: str = ".warnings") -> str:
    """The counts, and the most violated rules with examples. The arguments name the ways to see the rest."""
    lines = [*headlines(report), *_examples(report, "", "violation", complete)]
    if report.warned:
        lines += _examples(report.warned, "Warning: ", "warning", complete_warnings)
    if report.notes:
        lines += ["", *(f"Note: {note}" for note in report.notes)]
    return "\n".join(map(printable, lines))


def _examples(report: CheckResult, label: str, noun: str, complete: str) -> list[str]:
    violated = [counts for counts in report.ranking() if counts.violations]
    examples: dict[str, list[Entry]] = {counts.rule: [] for counts in violated[:_RULES_IN_TEXT]}
    for entry in report.examples(examples):
        examples[entry.rule].append(entry)
    lines = []
    for counts in violated[:_RULES_IN_TEXT]:
        title = (
            counts.rule
            if counts.rule in (counts.formula, f"warn({counts.formula})")
            else f"{counts.rule}: {counts.formula}"
        )
        lines += ["", f"{printable(label + title, _WIDTH - 30)}  ({plural(counts.violations, 'row')})"]
        for entry in examples[counts.rule]:
            line = printable(f"    {entry.place}: {_reason(entry)}")
            if entry.finding:  # Its end has the cause, so it is not cut.
                lines.append(line)
            elif len(line) > _WIDTH and (explanation := entry.case.explanation):  # It would be cut off.
                lines += [
                    printable(line.replace(f": {explanation}", ""), _WIDTH),
                    printable(f"        {explanation}", _WIDTH),
                ]
            else:
                lines.append(printable(line, _WIDTH))
    if (hidden := report.n_violations - sum(map(len, examples.values()))) > 0:
        rules = len(violated) - len(examples)
        more = f", and {plural(rules, 'more violated rule')}" if rules else ""
        lines += ["", f"Not shown: {plural(hidden, noun)}{more}. {complete} lists them all."]
    return lines


def headlines(report: CheckResult) -> list[str]:
    """The outcome in a few sentences."""
    each = f" (one for each {' and '.join(report.keys)})" if report.keys else ""
    lines = [
        f"Checked {plural(report.n_rows, 'row')}{each} of {report.source} against "
        f"{plural(report.n_rules, 'rule')}: {report.n_valid:,} valid, {report.n_invalid:,} invalid, "
        f"{report.n_undecided:,} undecided."
    ]
    if report.n_joint:
        lines.append(
            f"In {plural(report.n_joint, 'invalid row')} no single rule is to blame: the missing cells "
            "cannot be filled to suit several at once."
        )
    if report.tolerance and report.n_invalid:
        within = "within" if report.ok else "over"
        lines.append(f"That is {within} the tolerance of {plural(report.tolerance, 'invalid row')}.")
    if report.n_warnings:
        lines.append(f"{plural(report.n_warnings, 'warning')}. A warning makes no row invalid.")
    return lines


def whole_text(report: CheckResult) -> Iterator[str]:
    """A line for every violation and warning, and then the counts."""
    entries = (
        f"{entry.place}: {label}{'' if entry.finding else f'{entry.rule}: '}{_reason(entry)}"
        for label, result in (("", report), ("warning: ", report.warned))
        for entry in (result.entries() if result else ())
    )
    notes = (f"Note: {note}" for note in report.notes)
    return (printable(line) + "\n" for line in chain(entries, headlines(report), notes))


def as_json(report: CheckResult) -> Iterator[str]:
    """The report as one JSON object, in pieces."""
    head = {
        "ok": report.ok,
        "source": report.source,
        "rows": report.n_rows,
        "valid": report.n_valid,
        "invalid": report.n_invalid,
        "undecided": report.n_undecided,
        "tolerance": report.tolerance,
        "notes": report.notes,
        "summary": [counts._asdict() for counts in report.ranking()],
        "warning_summary": [
            {"rule": counts.rule, "warnings": counts.violations, "formula": counts.formula}
            for counts in (report.warned.ranking() if report.warned else ())
        ],
    }
    record = partial(_record, report.keys)
    return chain(
        [json.dumps(head).removesuffix("}"), ', "undecided_rows": '],
        json_list(report.undecided_rows()),
        [', "violations": '],
        json_list(map(record, report.entries())),
        [', "warnings": '],
        json_list(map(record, report.warned.entries() if report.warned else ())),
        ["}\n"],
    )


def _record(keys: tuple[str, ...], entry: Entry) -> dict[str, object]:
    row, line, rule, case, labels, finding = entry
    record: dict[str, object] = {
        "row": row,
        "line": line,
        **dict(zip(keys, map(plain, labels), strict=True)),
        "rule": rule,
        "together_with": case.together,
        "cells": case.cells,
    }
    if explanation := finding or case.explanation:
        record["explanation"] = explanation
    if case.elsewhere:
        record["also_in"] = {"rows": case.elsewhere.rows, "lines": case.elsewhere.lines, "count": case.elsewhere.n}
    return record


def as_csv(report: CheckResult) -> Iterator[str]:
    """Every violation as CSV, in pieces."""
    records: Iterable[tuple[object, ...]] = (
        (entry.row, entry.line, *map(plain, entry.labels), entry.rule, "; ".join(entry.case.together), entry.text)
        for entry in report.entries()
    )
    return csv_pieces(("row", "line", *report.keys, "rule", "together_with", "cells"), records)


def page(report: CheckResult, whole: bool) -> str:
    """The report as a whole page, or as a short fragment for a notebook."""
    ranking, most = report.ranking(), _ENTRIES_IN_PAGE if whole else _ENTRIES_IN_NOTEBOOK
    troubled = [counts for counts in ranking if counts.violations or counts.undecided]
    return render_page(
        "checking/reports/report.html",
        {"reason": _reason},
        report=report,
        whole=whole,
        headlines=headlines(report),
        ranking=ranking,
        troubled=troubled,
        charted=troubled[:_RULES_IN_CHART],
        longest=max((counts.violations + counts.undecided for counts in troubled[:_RULES_IN_CHART]), default=1),
        entries=list(islice(report.entries(), most)),
        warnings=list(islice(report.warned.entries(), most)) if report.warned else [],
    )


def _reason(entry: Entry) -> str:
    together = entry.case.together
    return entry.text + (f" (together with {listing(map(repr, together))})" if together else "")
