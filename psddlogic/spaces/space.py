"""What all spaces share: names for the user's objects, and conversion between objects and rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.api.constraints import Constraints
from psddlogic.arguments import in_stable_order, is_collection, stable_text
from psddlogic.arrays import UNKNOWN, Bits
from psddlogic.errors import ArgumentError, DataError, suggestion
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.schema import Schema

if TYPE_CHECKING:
    import pandas as pd


class Items:
    """Distinct objects, numbered from 0, each with a distinct name. `aliases` are other spellings of them."""

    def __init__(
        self,
        items: Iterable[Hashable],
        noun: str = "item",
        names: tuple[str, ...] = (),
        aliases: Mapping[Hashable, int] | None = None,
    ) -> None:
        if not is_collection(items):
            raise ArgumentError(f"Expected a list of {noun}s, not {items!r}.")
        self.values, self.noun = tuple(in_stable_order(items)), noun
        try:
            counts = Counter(self.values)
        except TypeError as error:
            raise ArgumentError(f"Each {noun} must be hashable, but there is an {error}.") from None
        if len(counts) < len(self.values):
            raise ArgumentError(f"The {noun} {counts.most_common(1)[0][0]!r} is listed more than once.")
        self.names = names or distinct(map(item_name, self.values))
        self._numbers = {key: number for keys in (self.names, self.values) for number, key in enumerate(keys)}
        self._numbers |= aliases or {}

    def number(self, item: Any) -> int:
        """The number of an item, given as itself or by its name."""
        try:
            return self._numbers[item]
        except (KeyError, TypeError):
            raise DataError(f"There is no {self.noun} {item!r}.{suggestion(str(item), self.names)}") from None

    def __len__(self) -> int:
        return len(self.values)


class Space(Constraints):
    """Constraints whose valid rows stand for objects. Rules added with `&` leave it the same kind of space.

    Get one from `enrolments`, `prerequisites`, `hierarchy`, `subsets`, `rankings` or `simple_paths`.
    """

    _object_variables: tuple[str, ...]  # The Boolean variables that describe an object. Added rules may bring others.

    def __init__(self, *_: object, **__: object) -> None:
        raise ArgumentError("Get a space from enrolments, prerequisites, hierarchy, subsets, rankings or simple_paths.")

    def encode(self, objects: Iterable[Any]) -> pd.DataFrame:
        """The table of some objects.

        Args:
            objects: A list of sets, rankings or paths, in the forms that the space's class describes.

        Returns:
            A data frame with a row for each object, and a Boolean column for each of the space's own variables.

        Raises:
            DataError: An object is malformed, or has an unknown item.

        Example:
            >>> from psddlogic.spaces import subsets
            >>> subsets(["tea", "milk"], 1).encode([{"tea"}]).to_dict("records")
            [{'tea': True, 'milk': False}]
        """
        import pandas as pd

        if not is_collection(objects) or isinstance(objects, pd.DataFrame | Mapping):
            raise DataError(f"encode takes a list with an object for each row, not a {type(objects).__name__}.")
        listed = list(objects)
        bits = np.zeros((len(listed), len(self._object_variables)), np.int8)
        for row, obj in enumerate(listed):
            try:
                if not is_collection(obj):
                    raise DataError(f"Expected a collection, not {obj!r}. To encode one object, put it in a list.")
                self._write(obj, bits[row])
            except DataError as error:
                raise DataError(f"Object {row}: {error}") from None
        table = pd.DataFrame(bits > 0, columns=list(self._object_variables))
        return table.astype("boolean").mask(bits == UNKNOWN) if (bits == UNKNOWN).any() else table

    def decode(self, table: Any) -> list[Any]:
        """The object of each row of a table. Columns other than the space's own are ignored.

        Args:
            table: Any table that has the space's variables.

        Returns:
            A list with an object for each row.

        Raises:
            DataError, FileError: The table cannot be read, or lacks a column.
            DataError: A row describes no object.

        Example:
            >>> from psddlogic.spaces import subsets
            >>> subsets(["tea", "milk"], 1).decode([{"tea": True, "milk": False}])
            [frozenset({'tea'})]
        """
        from psddlogic.tables.encoding import encode
        from psddlogic.tables.io.source import open_table

        opened, objects = open_table(table, order=self._compiled.rules.order or self._object_variables), []
        for row, bits in enumerate(encode(opened, Schema.boolean(self._object_variables)).to_bits()):
            try:
                objects.append(self._read(bits))
            except DataError as error:
                raise DataError(f"Cannot decode {opened.locate(row)}: {error}") from None
        return objects

    def _write(self, obj: Any, bits: Bits) -> None:
        """Set an object's variables in a row of zeros."""
        raise NotImplementedError

    def _read(self, bits: Bits) -> Any:
        """The object that a row describes."""
        raise NotImplementedError

    def _ones(self, bits: Bits) -> list[int]:
        """The positions of the true variables in a row. A missing cell is an error."""
        ones = bits.nonzero()[0]
        unknown = ones[bits[ones] == UNKNOWN]
        if len(unknown):
            raise DataError(f"{self._object_variables[unknown[0]]!r} is missing. A model's impute fills such cells.")
        return list(ones.tolist())


def item_name(item: Hashable) -> str:
    """An item's name, before `distinct` numbers those that clash."""
    return stable_text(item) or repr(item)


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names, with a number after each that repeats an earlier one."""
    given = list(names)
    taken, seen = set(given), Counter[str]()
    for position, name in enumerate(given):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            given[position] = f"{name} ({seen[name]})"
            taken.add(given[position])
    return tuple(given)


def exactly(k: int, names: Sequence[str]) -> Formula:
    """The formula which says that `k` of the variables are true."""
    builder = FormulaBuilder()
    return builder.build(builder.add("count", [builder.add("var", data=name) for name in names], (k, k)))
