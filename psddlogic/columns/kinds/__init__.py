"""The kinds of column. Each reads, writes and compares its own cells."""

from psddlogic.columns.column import Column
from psddlogic.columns.kinds.base import Quantity, Stated
from psddlogic.columns.kinds.clocks import DurationKind, TimeKind
from psddlogic.columns.kinds.dates import DateKind
from psddlogic.columns.kinds.numbers import NumberKind

# By the name that declares them. A cell has the shapes of the first kind that knows it.
QUANTITIES: dict[str, type[Quantity]] = {
    "number": NumberKind,
    "date": DateKind,
    "duration": DurationKind,
    "time": TimeKind,
}


def quantity_of(column: Column, stated: Stated | None = None) -> Quantity:
    """The kind of a numeric column, before its cells have had their say. An "ordered" one holds numbers till then."""
    kind = QUANTITIES.get(column.declared.kind or "") or QUANTITIES.get(column.scale, NumberKind)
    return kind.of(column, stated or Stated())
