"""Checking a table against rules."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

from psddlogic.checking.keys import key_columns
from psddlogic.checking.reports.result import CheckResult, RowWording
from psddlogic.checking.reports.store import Inspector, read_stores
from psddlogic.checking.verdicts import RowChecker
from psddlogic.columns.column import Column
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, option
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.tables.io.source import open_table
from psddlogic.tables.memory import FrameBatch


def check(
    compiled: CompiledRules, data: Any, *, tolerance: float | str = 0, wording: RowWording | None = None
) -> CheckResult:
    """The status of each row, and the rules that it violates. A file is read in batches: once, unless keys repeat."""
    limit = _limit(tolerance)
    rules = compiled.rules
    table = open_table(data, checked_columns(rules), order=rules.order, quiet=True)
    inspectors = [Inspector(checker := RowChecker(compiled))]
    if rules.warnings is not None:
        on_cells = frozenset(checker.prepared.checks[len(checker.prepared.names) :])
        inspectors.append(Inspector(RowChecker(CompiledRules(rules.warnings, compiled.budget)), True, on_cells))
    store, *warned = read_stores(table, inspectors, rules.keys)
    allowed = limit if isinstance(limit, int) else math.floor(limit * store.totals.n)
    index = table.data.index if isinstance(table, FrameBatch) else None
    warnings = CheckResult(warned[0], table.label, wording=wording) if warned else None
    return CheckResult(store, table.label, index, allowed, warnings, wording)


def checked_columns(rules: RuleSet) -> Schema:
    """The columns to open a table with: those of the binding rules, of the warnings and of the keys."""
    if rules.warnings is None and not rules.keys:
        return rules.schema
    # A variable that no binding rule names is Boolean only by default.
    columns = {column.name: column for column in rules.schema.columns}
    bound = {name for formula in rules.binding.values() for name in formula.columns()}
    columns |= {name: Column(name, "categorical") for name in key_columns(rules.keys) if name not in bound}
    for column in rules.warnings.schema.columns if rules.warnings else ():
        if column.name not in bound or column.kind == "categorical":  # A warning may name more of its values.
            columns[column.name] = column
    return Schema(tuple(columns.values()))


def _limit(tolerance: object) -> int | Fraction:
    """A number of rows, or an exact share of them, so that 29% of 100 rows is 29."""
    if isinstance(tolerance, str) and re.fullmatch(r"[0-9]{1,18}", tolerance):
        return int(tolerance)
    if isinstance(tolerance, Integral) and not isinstance(tolerance, bool) and int(tolerance) >= 0:
        return int(tolerance)
    share = None
    if isinstance(tolerance, str) and re.fullmatch(r"[0-9]{0,18}\.?[0-9]{1,18}%?", tolerance):
        share = Fraction(tolerance.removesuffix("%")) / (100 if tolerance.endswith("%") else 1)
    elif isinstance(tolerance, Real) and not isinstance(tolerance, bool) and math.isfinite(tolerance):
        share = Fraction(float(tolerance)).limit_denominator(10**12)
    # 1.0 could mean one row or all of them.
    if share is None or not (0 <= share < 1 or (share == 1 and str(tolerance).endswith("%"))):
        raise ArgumentError(
            f"{option('tolerance')} must be a whole number of rows, a share below 1, or a percentage such as 2.5%, "
            f"not {tolerance!r}."
        )
    return share
