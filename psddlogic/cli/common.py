"""What the commands share: reading their inputs, printing JSON, and their way below the public classes."""

from __future__ import annotations

import io
import json
import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from psddlogic.api.constraints import Constraints
from psddlogic.arguments import real_number
from psddlogic.columns.parsing import as_text
from psddlogic.compiler.budget import Budget
from psddlogic.errors import FileError, RuleError
from psddlogic.files import as_path, format_suffix, is_zip

if TYPE_CHECKING:
    from psddlogic.api.model import Model
    from psddlogic.compiler.compiled import CompiledRules
    from psddlogic.logic.schema import Schema
    from psddlogic.models.distribution import Distribution
    from psddlogic.tables.table import Table

_GB = 1e9


def compiled_of(rules: Constraints) -> CompiledRules:
    """What lies below the public rules. Commands need it to work a batch at a time, as no public call does."""
    return rules._compiled


def distribution_of(model: Model) -> Distribution:
    """What lies below a public model."""
    return model._distribution


def read_rules(args: Namespace, path: str | None = None, *, for_data: bool = True) -> Constraints:
    """The command's rules, or those in another file."""
    path = args.rules if path is None else path
    rules = Constraints.read(path, encoding=args.rules_encoding, budget=budget_of(args))
    rule_set = compiled_of(rules).rules
    # Any data would pass empty rules. But DIMACS may have or show no variable on purpose, and then has a count.
    lists_variables = rule_set.ordered
    if not rule_set.formulas and not rules.variables and (for_data or not lists_variables):
        raise RuleError(f"{path} has no rules.")
    return rules


def read_rules_or_catalogue(args: Namespace, path: str, space: str) -> Constraints:
    """A file of rules. Or a catalogue's table, as the space that the function of `spaces` with that name gives."""
    try:
        return read_rules(args, path, for_data=False)
    except (RuleError, FileError):
        from psddlogic import spaces
        from psddlogic.spaces.courses.sources import is_table_file
        from psddlogic.tables.io.source import open_file

        if not is_table_file(path):
            raise
    rules: Constraints = getattr(spaces, space)(open_file(path, encoding=args.rules_encoding), budget=budget_of(args))
    if not rules.variables:
        raise RuleError(f"{path} has no courses.")
    return rules


def is_model_file(path: str) -> bool:
    """Whether a file that may hold either has a model, and not rules."""
    return is_zip(path) or format_suffix(as_path(path)) == ".psdd"


def budget_of(args: Namespace) -> Budget:
    """The budget. Its ranges are those of `Budget`, checked here in the units of the flags."""
    seconds, memory = Budget.seconds, Budget.memory
    if args.seconds is not None:
        seconds = real_number("--budget-seconds", args.seconds, 0.001, 1e9)
    if args.memory is not None:
        memory = real_number("--budget-memory, in GB,", args.memory, 0.001, 1e6) * _GB
    return Budget(seconds, memory)


def read_data(
    args: Namespace,
    path: str,
    rules: Constraints,
    columns: Schema | None = None,
    *,
    numbered: bool = False,
    quiet: bool = False,
) -> Table:
    """A file's table, read with the command's options. `columns` are by default those of the rules.

    `open_table` describes `numbered` and `quiet`.
    """
    from psddlogic.tables.io.source import open_table

    compiled, table = compiled_of(rules), open_data(args, path)
    return open_table(table, columns or compiled.schema, order=compiled.rules.order, numbered=numbered, quiet=quiet)


def open_data(args: Namespace, path: str) -> Table:
    """A file's table with the command's options, not yet prepared for any columns."""
    from psddlogic.tables.io.source import open_file

    return open_file(
        path,
        encoding=args.encoding,
        header=args.header,
        sheet=args.sheet,
        decimal=args.decimal,
        missing=args.missing,
        empty_rows=args.empty_rows,
        separator=args.separator,
        header_line=args.header_line,
        second_header=args.second_header,
    ).with_day_first(args.day_first)


def emit_rules(text: str) -> None:
    """Print the text of a file of rules, which is UTF-8 wherever it is redirected to."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    print(text, end="")


def emit_json(value: Any) -> None:
    """Print a result for programs."""
    print(json.dumps(value, default=as_text, allow_nan=False))
