"""The inner loop of drawing numbers inside states. It is apart because importing it loads Numba."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Indices
from psddlogic.jit import kernel


@kernel
def draw(
    states: Indices,
    uniforms: Floats,
    guides: Indices,
    segments: Floats,
    limits: Floats,
    numerator: float,
    denominator: float,
    is_single: bool,
    numbers: Floats,
) -> bool:
    """Fill `numbers` by inverting each state's distribution function, with Chen and Asau's guide table.

    A row of `segments` has the shares of its state at its end and its start, its width for each share, and its least
    and greatest position. A row of `limits` has a span's least and greatest value, and its only one or else NaN.
    The result says whether some state lies in a tail, in which case its number is left as NaN.
    """
    in_tail, width = False, guides.shape[1]
    for row in range(len(states)):
        state, share = states[row], uniforms[row]
        if state < 0 or state >= len(guides) or not 0 <= share <= 1:
            numbers[row] = np.nan
            continue
        segment = guides[state, min(int(share * width), width - 1)]
        if segment < 0:
            numbers[row] = limits[state, 2]
            in_tail = True
            continue
        while share >= segments[segment, 0]:
            segment += 1
        number = segments[segment, 3] + max(share - segments[segment, 1], 0.0) * segments[segment, 2]
        number = min(number, segments[segment, 4])
        if numerator:
            number = np.floor(number) * numerator / denominator
        elif is_single:
            number = float(np.float32(number))
        numbers[row] = min(max(number, limits[state, 0]), limits[state, 1])
    return in_tail
