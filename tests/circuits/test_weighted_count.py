"""Weighted counts against sums of Python's fractions."""

import math
import random
from decimal import Context, Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import sympy

from psddlogic import ArgumentError, Constraints, TooLargeError

FREE = Constraints([], ["a", "b"])


@pytest.mark.parametrize("seed", range(8))
def test_a_count_is_rounded_only_once(seed, tmp_path):
    rng = random.Random(seed)
    pairs = [
        [rng.choice([Fraction(rng.randint(-9, 9), rng.randint(1, 13)), Decimal(rng.randint(1, 99)) / 8]) for _ in "ft"]
        for _ in range(4)
    ]
    exact = sum(
        math.prod(Fraction(pair[value]) for pair, value in zip(pairs, row, strict=True))
        for row in product((0, 1), repeat=4)
        if (row[0] or row[1]) and (row[2] or not row[1])
    )
    expected = Context(50).divide(exact.numerator, exact.denominator)
    lines = [f"c p weight -{v} {false} 0\nc p weight {v} {true} 0" for v, (false, true) in enumerate(pairs, 1)]
    (path := tmp_path / "f.cnf").write_text("\n".join(["p cnf 4 2", "1 2 0", "-2 3 0", *lines]))
    rules = Constraints.read(path)
    assert rules.weighted_count() == rules.weighted_count(dict(zip(rules.variables, pairs, strict=True))) == expected


def test_thirds_add_up_to_one(tmp_path):
    (path := tmp_path / "f.cnf").write_text("p cnf 3 1\n1 0\nc p weight 1 3 0\nc p weight -1 0 0\nc p weight 2 1/3 0")
    assert str(Constraints.read(path).weighted_count()) == "6"
    assert str(Constraints.read(path).restrict({"x3": True}).weighted_count()) == "3"


@pytest.mark.parametrize(
    ("pair", "total"),
    [
        ((10**70, 1), 10**70 + 1),
        ((10**70 + 1, -(10**70)), 1),
        ((Decimal("1e70"), Fraction(3, 2)), 10**70 + Fraction(3, 2)),
        ((np.int64(2**62 + 1), np.uint8(1)), 2**62 + 2),
        ((sympy.Rational(1, 3), sympy.Rational(1, 6)), Fraction(1, 2)),
        ((Fraction(1, 3), Fraction(-1, 3)), 0),
    ],
)
def test_whole_counts_lose_no_digit(pair, total):
    assert FREE.weighted_count({"a": pair}) == 2 * total


@pytest.mark.parametrize("weight", ["9e999999999999999999", "1e-999999999999999999"])
def test_a_product_beyond_the_range_of_decimals_is_refused(weight):
    with pytest.raises(TooLargeError, match="weights"):
        FREE.weighted_count(dict.fromkeys("ab", (Decimal(weight), 0)))


def test_far_apart_weights_are_added_without_writing_out_their_digits():
    assert FREE.weighted_count({"a": (Decimal("1e999999999999"), Fraction(1, 3))}) == Decimal("2e999999999999")


@pytest.mark.parametrize("weight", [math.inf, Decimal("sNaN"), "heavy", None, 1j])
def test_a_weight_is_a_finite_number(weight):
    with pytest.raises(ArgumentError, match="two finite weights"):
        FREE.weighted_count({"a": (1, weight)})
