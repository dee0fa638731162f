"""The bounds that linear rules imply, which a model's circuit holds."""

import pytest

from psddlogic import Constraints
from psddlogic.logic.relaxation import implied_bounds


@pytest.mark.parametrize(
    ("parts", "least", "most"),
    [
        (["0.25 <= a <= 1.25", "1 <= b <= 2.5"], 1, 4),  # The total lies between 1.25 and 3.75.
        (["-1.25 <= a <= -0.25", "-2.5 <= b <= -1"], -4, -1),
        (["0 <= a <= 2", "1 <= b <= 3"], 1, 5),
    ],
)
def test_bounds_are_rounded_outwards_so_that_no_valid_row_is_lost(parts, least, most):
    rules = Constraints([*parts, "a + b == total"])
    below = rules._compiled.rules
    bounds = implied_bounds(list(below.binding.values()), below.schema.by_name)
    assert bounds == [("total", least, False), ("total", most, True)]
    assert rules.entails(f"{least} <= total <= {most}")
