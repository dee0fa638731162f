"""The commands check, lint and repair."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import psddlogic
from psddlogic.checking.check import checked_columns
from psddlogic.checking.reports import rendering
from psddlogic.checking.reports.output import LineNumbers, csv_text
from psddlogic.cli.common import compiled_of, emit_json, read_data, read_rules, read_rules_or_catalogue
from psddlogic.errors import ArgumentError
from psddlogic.files import atomic

if TYPE_CHECKING:
    from psddlogic.tables.table import Batch


def check(args: Namespace) -> int:
    """Report on the rows. The status is 1 if more are invalid than the tolerance."""
    rules = read_rules(args)
    table = read_data(
        args, args.data, rules, checked_columns(compiled_of(rules).rules), quiet=True
    )  # The report shows the table's notes itself.
    return show_report(args, rules.check(table, tolerance=args.tolerance or 0))


def show_report(args: Namespace, report: psddlogic.Report) -> int:
    """Print and write a report as the options ask, and give the exit status."""
    if args.csv:
        report.to_csv(args.csv)
    if args.html:
        report.to_html(args.html)
    result = report._result
    if args.json:
        sys.stdout.writelines(rendering.as_json(result))
    elif args.all:
        sys.stdout.writelines(rendering.whole_text(result))
    else:
        print(rendering.text(result, complete="--all or --csv FILE", complete_warnings="--all"))
    return int(not report.ok)


def lint(args: Namespace) -> int:
    """List the findings about the rules. The status is 1 if there are any."""
    findings = read_rules_or_catalogue(args, args.rules, "enrolments").lint()
    if args.json:
        emit_json(json.loads(findings.to_json() or ""))
    else:
        print(findings)
    return int(not findings.ok)


def repair(args: Namespace) -> int:
    """Write the repaired table, a batch at a time. The status is 1 if an invalid row is left."""
    from psddlogic.api.repair import make_repairer
    from psddlogic.repair.summary import Change, RepairSummary
    from psddlogic.tables.io.writing import write_table

    rules = read_rules(args)
    table = read_data(args, args.data, rules, checked_columns(compiled_of(rules).rules))
    model = psddlogic.load(args.model) if args.model else None
    costs = dict(map(_cost, args.cost))
    repairer = make_repairer(compiled_of(rules), table, model, costs, args.lock, args.blank, args.approximate)
    summary, lines = RepairSummary(table), LineNumbers(table)
    with ExitStack() as stack:
        log = None
        if args.changes:
            log = stack.enter_context(stack.enter_context(atomic(args.changes)).open("w", encoding="utf-8", newline=""))
            log.write(csv_text([("row", "line", *Change._fields[1:])]))

        def batches() -> Iterator[Batch]:
            for repaired in repairer.batches(table):
                summary.add(repaired)
                if log is not None:
                    records = ((row, lines(row), *rest, "; ".join(others)) for row, *rest, others in repaired.changes)
                    log.write(csv_text(records))
                yield repaired.batch
            summary.close()
            lines.close()

        write_table(batches(), args.output, source=table)
    if args.json:
        emit_json(summary.to_dict())
    else:
        print(summary.text(complete="--changes FILE"))
    return int(summary.unrepaired > 0)


def _cost(text: str) -> tuple[str, float]:
    column, _, cost = text.rpartition("=")
    try:
        if column:
            return column, float(cost)
    except ValueError:
        pass
    raise ArgumentError(f"--cost takes a column and a number, such as age=2.5, not {text!r}.")
