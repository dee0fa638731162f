"""Checking a table against rules."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

from psddlogic.checking.reports.result import CheckResult
from psddlogic.checking.reports.store import ViolationStore
from psddlogic.checking.verdicts import RowChecker
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, option
from psddlogic.tables.io.source import open_table
from psddlogic.tables.memory import FrameBatch


def check(compiled: CompiledRules, data: Any, *, tolerance: float | str = 0) -> CheckResult:
    """The status of each row, and the rules that it violates. A file is read once, in batches."""
    limit = _limit(tolerance)
    table = open_table(data, compiled.schema, order=compiled.rules.order, quiet=True)
    store = ViolationStore(RowChecker(compiled), table)
    allowed = limit if isinstance(limit, int) else math.floor(limit * store.totals.n)
    return CheckResult(store, table.label, table.data.index if isinstance(table, FrameBatch) else None, allowed)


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
