"""The one definition of each connective and operator, against Python's own."""

import math
import subprocess
import sys
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from psddlogic import Constraints
from psddlogic.logic.connectives import CONNECTIVES, fold_constants, sides
from psddlogic.logic.formula import FormulaBuilder, Gate
from psddlogic.logic.operators import ONE, OPERATORS, Term

TRUTHS = {
    "not": lambda values, _: not values[0],
    "and": lambda values, _: all(values),
    "or": lambda values, _: any(values),
    "xor": lambda values, _: sum(values) % 2 == 1,
    "equivalent": lambda values, _: len(set(values)) < 2,
    "implies": lambda values, _: values[0] <= values[1],
    "ite": lambda values, _: values[1] if values[0] else values[2],
    "count": lambda values, bounds: bounds[0] <= sum(values) <= bounds[1],
}
VALUES = {
    "add": lambda a, b: a + b,
    "negate": lambda a: -a,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "power": lambda a, b: a**b,
    "abs": abs,
    "min": min,
    "max": max,
    "days": lambda a: a / 86400,
    "hours": lambda a: a / 3600,
    "minutes": lambda a: a / 60,
    "seconds": lambda a: a,
}


@pytest.mark.parametrize("op", CONNECTIVES)
def test_a_connective_can_be_what_some_completion_of_its_arguments_is(op):
    least, most = CONNECTIVES[op]
    for n, data in product(
        range(least, int(min(most, 4)) + 1), product(range(5), repeat=2) if op == "count" else [None]
    ):
        for options in product([(False,), (True,), (False, True)], repeat=n):
            expected = {TRUTHS[op](values, data) for values in product(*options)}
            args = [(False in option, True in option) for option in options]
            found = sides(Gate(op, tuple(range(n)), data), args, lambda k, parts: sum(parts) >= k)
            assert found == (False in expected, True in expected), (data, options)
            if n and all(len(option) == 1 for option in options):
                builder = FormulaBuilder()
                folded = fold_constants(builder, op, [builder.constant(value) for (value,) in options], data)
                assert folded == builder.constant(expected.pop())


@pytest.mark.parametrize("op", OPERATORS)
def test_an_operator_has_one_value_in_fractions_floats_and_sums(op):
    operator = OPERATORS[op]
    for args in product(map(Fraction, (-3, 0, 1, 2)), repeat=int(min(operator.arity[1], 2))):
        try:
            expected = VALUES[op](*args)
        except ZeroDivisionError:
            expected = None
        with np.errstate(all="ignore"):
            rounded = operator.rounded(*(Term(np.float64(arg), abs(np.float64(arg))) for arg in args)).value
        assert operator.exact(*args) == expected
        assert operator.divides_by_zero(*args) == (expected is None) == math.isnan(rounded)
        assert expected is None or rounded == pytest.approx(float(expected))
        total = operator.linear(9, [{"x": Fraction(1)}, *({ONE: arg} for arg in args[1:])])
        if total is not None and 9 not in total:
            assert total.get("x", 0) * args[0] + total.get(ONE, 0) == expected


@pytest.mark.parametrize(("least", "most"), [(1, 1), (0, 1), (1, 2), (2, 3)])
def test_a_count_inside_arithmetic_with_missing_cells(least, most):
    tests = "a > 0, b > 0, c > 0"
    rules = Constraints(f"(at_least({least}, {tests}) and at_most({most}, {tests})) + x == y")
    rows = list(product([-1, 1, None], [-1, 1, None], [-1, 1, None], [0], [0, 1]))
    statuses = rules.check([dict(zip("abcxy", row, strict=True)) for row in rows]).status
    for row, status in zip(rows, statuses, strict=True):
        completions = product(*([-1, 1] if cell is None else [cell] for cell in row[:3]))
        verdicts = {(least <= cells.count(1) <= most) == row[4] for cells in completions}
        assert status == ("undecided" if len(verdicts) == 2 else "valid" if True in verdicts else "invalid"), row


def test_one_entry_in_the_table_adds_a_function(tmp_path):
    """The recipe in docs/architecture.md."""
    script = """
import numpy as np, sympy
from psddlogic.logic.operators import OPERATORS, Operator
OPERATORS["floor"] = Operator(np.floor, "floor")
from psddlogic import Constraints, learn, load
x, y = sympy.symbols("x y")
rules = Constraints(sympy.floor(x) <= y)
assert list(rules.rules) == list(Constraints("FLOOR(x) <= y").rules) == ["floor(x) <= y"]
assert rules.rules["floor(x) <= y"].has(sympy.floor)
report = rules.check({"x": [2.5, 3.5, None], "y": [2, 2, 2]})
assert report.status.tolist() == ["valid", "invalid", "undecided"]
assert "floor(3.5) = 3, which is more than 2" in str(report), report
assert Constraints("floor(2.5) == 2").is_satisfiable() and not rules.lint()
numbers = np.arange(200) / 8
learn({"x": numbers, "y": numbers // 1 + np.arange(200) % 2}, rules).save("floor.model")
rows = load("floor.model").sample(50, seed=0)
print((rows.x // 1 <= rows.y).all())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout.strip() == "True", done.stderr
