"""The kinds of column. Each reads, writes and compares its own cells."""

from psddlogic.columns.column import Column
from psddlogic.columns.kinds.base import Quantity, Stated
from psddlogic.columns.kinds.clocks import DurationKind, TimeKind
from psddlogic.columns.kinds.dates import DateKind
from psddlogic.columns.kinds.numbers import NumberKind

# By scale. A cell has the shapes of the first kind that knows it.
QUANTITIES: dict[str, type[Quantity]] = {kind.scale: kind for kind in (NumberKind, DateKind, DurationKind, TimeKind)}


def quantity_of(column: Column, stated: Stated | None = None) -> Quantity:
    """The kind of a numeric column, before its cells have had their say. An "ordered" one holds numbers till then."""
    return QUANTITIES.get(column.scale, NumberKind).of(column, stated or Stated())
