"""OTHER as users see it: ordinary text. The state that it stands for is no text, so no category can pass for that."""

from __future__ import annotations

from enum import StrEnum

from psddlogic.columns.column import Special


class Unnamed(StrEnum):
    """Any category that is not named. It equals its text, and as input never means a real category spelt so."""

    OTHER = "OTHER"

    def __repr__(self) -> str:
        return self.name


OTHER = Unnamed.OTHER


def is_other(value: object) -> bool:
    """Whether a value is the constant or its state, and not merely text that looks like them."""
    return value is OTHER or value is Special.OTHER
