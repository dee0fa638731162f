"""Which columns of text a model leaves out."""

import numpy as np
import pytest

from psddlogic import learn


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    "pattern", ["kim{}@example.org", "https://example.org/{}", "{0}{0}{0}{0}0000" + "-0000" * 3 + "-" + "0" * 12]
)
@pytest.mark.parametrize(("n_identifiers", "is_kept"), [(7, False), (5, False), (4, True), (1, True)])
def test_a_column_is_private_once_most_of_its_values_are_identifiers(pattern, n_identifiers, is_kept):
    words = ["refused", "by post", "by phone", "ask Sam", "moved", "abroad", "in person", "later"]
    values = [*map(pattern.format, range(n_identifiers)), *words[n_identifiers:]]
    table = {"contact": values * 10, "fee": np.random.default_rng(0).normal(size=80)}
    assert ("contact" in learn(table).variables) == is_kept
