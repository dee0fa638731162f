"""Packing a large row-major array of bits, eight rows by eight columns at a time."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, Bits, Octets
from psddlogic.circuits.simd import eight_bytes
from psddlogic.jit import kernel
from psddlogic.threads import run_chunks

_CHUNK_CELLS = 1 << 21  # Enough work to repay handing it to a thread.
_LOWEST_BITS = 0x0101010101010101  # The lowest bit of each byte. Only UNKNOWN has the second lowest set too.


def pack_blocks(bits: Bits, octets: Octets) -> int:
    """Write the literals of the first rows as `Rows` holds them, and return how many rows that was."""
    cells, (n, width) = bits.view(), bits.shape
    cells.flags.writeable = False  # Numba would compile once for writable arrays and again for read-only ones.
    n_blocks = max(0, n - 8) // BLOCK_ROWS  # A read may run seven cells past its row.
    size = 1 + _CHUNK_CELLS // (BLOCK_ROWS * width)
    run_chunks(lambda first, last: _pack(cells, first, last, octets), n_blocks, size)
    return n_blocks * BLOCK_ROWS


@kernel
def _pack(bits: Bits, first: int, last: int, octets: Octets) -> None:
    width = bits.shape[1]
    for block in range(first, last):
        for left in range(0, width, 8):
            for top in range(BLOCK_ROWS * block, BLOCK_ROWS * (block + 1), 8):
                true = missing = 0  # A byte for each column, with a bit for each row.
                for row in range(8):
                    cells = eight_bytes(bits, (top + row) * width + left)
                    true |= (cells & _LOWEST_BITS) << row
                    missing |= (cells >> 1 & _LOWEST_BITS) << row
                false, octet = ~true | missing, np.uint64(top >> 3)
                for column in range(8):
                    if left + column < width:
                        octets[np.uint32(2 * (left + column)), octet] = false >> 8 * column
                        octets[np.uint32(2 * (left + column) + 1), octet] = true >> 8 * column
