"""The base of the public classes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn, Self

if TYPE_CHECKING:
    import pandas as pd


class Immutable:
    """An object whose attributes cannot be set or deleted. Its own code sets them once, through `_set`."""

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


def detached(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy that the user may edit. From version 3 on, pandas copies the cells only when they are edited."""
    import pandas as pd

    return frame.copy(deep=pd.__version__.startswith("2."))
