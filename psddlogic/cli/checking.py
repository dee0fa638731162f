"""The commands check, lint and repair."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import psddlogic
from psddlogic.checking.reports import rendering as export
from psddlogic.checking.reports.output import Lines, csv_text
from psddlogic.cli.common import emit_json, read_data, read_rules
from psddlogic.errors import ArgumentError
from psddlogic.files import atomic

if TYPE_CHECKING:
    from psddlogic.tables.table import Batch


def check(args: Namespace) -> int:
    """Report on the rows. The status is 1 if more are invalid than the tolerance."""
    rules = read_rules(args)
    report = rules.check(read_data(args, rules), tolerance=args.tolerance or 0)
    if args.csv:
        report.to_csv(args.csv)
    if args.html:
        report.to_html(args.html)
    if args.json:
        sys.stdout.writelines(export.as_json(report._result))
    elif args.all:
        sys.stdout.writelines(export.whole_text(report._result))
    else:
        print(export.text(report._result, complete="--all or --csv FILE"))
    return int(not report.ok)


def lint(args: Namespace) -> int:
    """List the findings about the rules. The status is 1 if there are any."""
    findings = read_rules(args).lint()
    if args.json:
        emit_json(json.loads(findings.to_json() or ""))
    else:
        print(findings)
    return int(not findings.ok)


def repair(args: Namespace) -> int:
    """Write the repaired table, a batch at a time. The status is 1 if an invalid row is left."""
    from psddlogic.api.repair import make_repairer
    from psddlogic.repair.repairer import RepairSummary
    from psddlogic.tables.io.writing import write_table

    rules = read_rules(args)
    table = read_data(args, rules)
    model = psddlogic.load(args.model) if args.model else None
    costs = dict(map(_cost, args.cost))
    repairer = make_repairer(rules._compiled, table, model, costs, args.lock, args.blank, args.approximate)
    account, lines = RepairSummary(table), Lines(table)
    with ExitStack() as stack:
        log = None
        if args.changes:
            log = stack.enter_context(stack.enter_context(atomic(args.changes)).open("w", encoding="utf-8", newline=""))
            log.write(csv_text([("row", "line", "column", "old", "new", "allowed")]))

        def batches() -> Iterator[Batch]:
            for repaired_batch in repairer.batches(table):
                account.add(repaired_batch)
                if log is not None:
                    log.write(csv_text((row, lines(row), *rest) for row, *rest in repaired_batch.changes))
                yield repaired_batch.batch
            account.close()
            lines.close()

        write_table(batches(), args.output, source=table)
    if args.json:
        emit_json(account.to_dict())
    else:
        print(account.text(complete="--changes FILE"))
    return int(account.unrepaired > 0)


def _cost(option: str) -> tuple[str, float]:
    column, _, cost = option.rpartition("=")
    try:
        if column:
            return column, float(cost)
    except ValueError:
        pass
    raise ArgumentError(f"--cost takes a column and a number, such as age=2.5, not {option!r}.")
