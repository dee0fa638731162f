"""How many cells of a column have each shape. The counts are the same in any order of rows and any batches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.columns.cells import Cells
from psddlogic.columns.parsing import as_text

# So many cells settle a question whatever the others show, unless as many show the opposite. That lets a long file
# be read in one pass.
DECISIVE = 1000


@dataclass
class Shapes:
    """For each shape, such as "number" or "day first", the number of cells that have it, and one of them.

    Each kind of column names its own shapes, and a cell may have several. "filled" counts all that are not missing.
    """

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    is_whole: bool = True  # Whether every cell of the column was counted.

    def __getitem__(self, shape: str) -> int:
        return self.counts[shape]

    def count(self, cells: Cells, weights: Floats | None, flags: Mapping[str, Flags]) -> None:
        """Count the flagged cells of some shapes. Each cell stands for `weights` rows, or for one."""
        for shape, has_shape in flags.items():
            if has_shape.any():
                self.counts[shape] += int(np.count_nonzero(has_shape) if weights is None else weights @ has_shape)
                self.examples.setdefault(shape, as_text(cells.pick(np.array([has_shape.argmax()]))[0]))

    def add(self, other: Shapes) -> None:
        """Count the cells of the next batch too."""
        self.counts.update(other.counts)
        self.examples = other.examples | self.examples

    def are_most(self, shape: str, among: str = "filled") -> bool:
        """Whether over half of the cells have a shape."""
        return 2 * self[shape] > self[among]

    def are_nearly_all(self, shape: str, among: str = "filled") -> bool:
        """Whether nine in ten of the cells have a shape, and the others are not `DECISIVE`."""
        others = self[among] - self[shape]
        return self[shape] > 0 and others < DECISIVE and 10 * others <= self[among]

    def winner(self, *rivals: str) -> str | None:
        """The one of some shapes that alone is `DECISIVE`, or else has nine in ten of their cells."""
        decisive = [shape for shape in rivals if self[shape] >= DECISIVE]
        if decisive:
            return decisive[0] if len(decisive) == 1 else None
        total = sum(self[shape] for shape in rivals)
        return next((shape for shape in rivals if 10 * self[shape] >= 9 * total > 0), None)
