"""What the commands share: reading their inputs and printing JSON."""

from __future__ import annotations

import json
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from psddlogic.api.constraints import Constraints
from psddlogic.compiler.budget import Budget
from psddlogic.errors import RuleError

if TYPE_CHECKING:
    from psddlogic.tables.table import Table


def read_rules(args: Namespace) -> Constraints:
    """The command's rules."""
    seconds = Budget.seconds if args.budget_seconds is None else args.budget_seconds
    memory = Budget.memory if args.budget_memory is None else args.budget_memory * 1e9
    rules = Constraints.read(args.rules, encoding=args.rules_encoding, budget=Budget(seconds, memory))
    if not rules._compiled.rules.formulas and not rules.variables:  # Any data would pass.
        raise RuleError(f"{args.rules} has no rules.")
    return rules


def read_file(args: Namespace, path: str) -> Table:
    """A table, read with the command's options."""
    from psddlogic.tables.io.source import open_file

    return open_file(
        path,
        encoding=args.encoding,
        header=not args.no_header,
        sheet=args.sheet,
        decimal=args.decimal,
        missing=args.missing,
        empty_rows=args.empty_rows,
        separator=args.separator,
        header_line=args.header_line,
        second_header=args.second_header,
    )


def read_data(args: Namespace, rules: Constraints) -> Table:
    """The command's table, laid out by the columns that the rules name."""
    from psddlogic.tables.io.source import open_table

    return open_table(
        read_file(args, args.data),
        rules._compiled.schema,
        order=rules._compiled.rules.order,
        quiet=args.command == "check",
    )


def emit_json(value: Any) -> None:
    """Print a result for programs."""
    print(json.dumps(value, default=str, allow_nan=False))
