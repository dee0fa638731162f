"""The base of the public classes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from psddlogic.errors import ArgumentError

if TYPE_CHECKING:
    import pandas as pd

PandasObject = TypeVar("PandasObject", "pd.DataFrame", "pd.Series[Any]")


class Immutable:
    """An object whose attributes cannot be set or deleted. Its own code sets them once, through `_set`."""

    def __init__(self, *_: object, **__: object) -> None:
        raise ArgumentError(f"{type(self).__name__} has no constructor. Its help() names the calls that return one.")

    @classmethod
    def _of(cls, **attributes: Any) -> Self:
        """An object with these attributes, made without the public constructor."""
        made = cls.__new__(cls)
        made._set(**attributes)
        return made

    def _set(self, **attributes: Any) -> None:
        vars(self).update(attributes)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable, so {name!r} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable, so {name!r} cannot be deleted.")


def detached(frame: PandasObject) -> PandasObject:
    """A copy that the user may edit. pandas copies the cells only when they are edited."""
    return frame.copy(deep=False)
