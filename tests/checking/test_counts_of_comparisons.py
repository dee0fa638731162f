"""Counts of comparisons across columns, in rows that lack a cell."""

from itertools import product

import pytest

from psddlogic import Constraints

COUNTS = {"at_most": int.__le__, "exactly": int.__eq__, "at_least": int.__ge__}


@pytest.mark.parametrize("k", range(4))
@pytest.mark.parametrize("kind", COUNTS)
def test_a_count_inside_a_sum_judges_rows_that_lack_a_cell(kind, k):
    rules = Constraints([f"total == fee + ({kind}({k}, x > a, x > b, x > c))", "x == y"])
    cells = product([0, 2], [0, 2], [0, 4], [-1, 1, 3, 5], [10, 11])
    rows = [dict(zip(["a", "b", "c", "y", "total"], values, strict=True), fee=10, x=None) for values in cells]
    is_invalid = [row["total"] != 10 + COUNTS[kind](sum(row["y"] > row[name] for name in "abc"), k) for row in rows]
    # Few rows would go to Z3 one by one. Many are judged by eliminating x.
    assert (rules.check(rows * 20).status == "invalid").tolist() == is_invalid * 20
