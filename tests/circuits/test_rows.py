"""Packed rows against plain arrays."""

import numpy as np
import pytest

from psddlogic.circuits import packing
from psddlogic.circuits.rows import Rows, unpack

SHAPES = [(0, 3), (5, 0), (1, 1), (63, 2), (512, 1), (513, 7), (20_003, 17), (700, 900), (1300, 901), (400_003, 3)]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("lowest", [-1, 0])
@pytest.mark.parametrize("shape", SHAPES)
def test_rows_match_their_array(monkeypatch, shape, lowest, order):
    monkeypatch.setattr(packing, "_CHUNK_CELLS", 100_000)
    rng = np.random.default_rng(0)
    bits = np.array(rng.integers(lowest, 2, shape), np.int8, order=order)
    rows = Rows.from_bits(bits)
    flags = unpack(rows.literals, 64 * rows.literals.shape[1])
    assert (flags[0::2, : len(bits)] == (bits.T != 1)).all()
    assert (flags[1::2, : len(bits)] == (bits.T != 0)).all()
    assert not flags[:, len(bits) :].any()
    assert np.array_equal(rows.to_bits(), bits)
    assert np.array_equal(rows.incomplete(), (bits < 0).any(axis=1))
    masks = [rng.random(len(bits)) < share for share in (0, 0.4, 1)]
    for which in *masks, rng.permutation(len(bits)).repeat(2):
        assert np.array_equal(rows.take(which).literals, Rows.from_bits(bits[which]).literals)
