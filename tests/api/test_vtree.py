import pickle
from collections import Counter

import numpy as np
import pytest
from oracle import names
from scipy.stats import chisquare

from psddlogic import PsddLogicError, Vtree


def test_shapes():
    assert Vtree.left_linear(list("abcd")).to_nested() == ((("a", "b"), "c"), "d")
    assert Vtree.right_linear(list("abcd")).to_nested() == ("a", ("b", ("c", "d")))
    assert Vtree.balanced(list("abcd")) == Vtree.from_nested((("a", "b"), ("c", "d")))
    assert Vtree.from_dyck("[[]][]", list("abcd")) == Vtree.balanced(list("abcd"))
    assert Vtree.from_dyck("", ["a"]).to_nested() == "a"


@pytest.mark.parametrize(("n", "count"), [(1, 1), (2, 2), (3, 12), (4, 120), (5, 1680)])
def test_all_vtrees(n, count):
    assert len(set(Vtree.all(names(n)))) == Vtree.count(n) == count


def test_sampling_is_uniform():
    rng = np.random.default_rng(0)
    whole = Counter(Vtree.random(names(4), rng) for _ in range(6000))
    shapes = Counter(Vtree.random(names(7), rng)._tree.left for _ in range(6000))
    assert (len(whole), len(shapes)) == (120, 132)
    assert min(chisquare(list(counts.values())).pvalue for counts in (whole, shapes)) > 0.01


def test_deep_vtrees():
    vtree = Vtree.right_linear(names(5000))
    assert pickle.loads(pickle.dumps(vtree)) == Vtree.from_nested(vtree.to_nested()) == vtree
    assert len(repr(vtree)) < 100


@pytest.mark.parametrize(
    "make",
    [
        lambda: Vtree.from_nested(("a", "b", "c")),
        lambda: Vtree.from_nested(("a", ("b", "a"))),
        lambda: Vtree.from_nested(("a", None)),
        lambda: Vtree.from_dyck("][", ["a", "b"]),
        lambda: Vtree.from_dyck("[[", ["a", "b"]),
        lambda: Vtree.from_dyck("[]", ["a"]),
        lambda: Vtree.all([]),
        lambda: Vtree.balanced("abc"),
        lambda: Vtree.random(["a"], seed=-1),
    ],
)
def test_bad_vtrees(make):
    with pytest.raises(PsddLogicError):
        make()
