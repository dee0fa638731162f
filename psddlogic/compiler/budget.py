"""What one compilation may spend."""

from __future__ import annotations

from dataclasses import dataclass

from psddlogic.arguments import real_number, whole_number
from psddlogic.errors import ArgumentError, BudgetError, option


@dataclass(frozen=True)
class Budget:
    """Limits on each compilation. Passing one raises `BudgetError` and never changes a result.

    `seconds` is wall time and `memory` is in bytes. `size`, if given, limits the elements of the diagrams
    alive at any step, so unlike the other two it stops the same jobs on every machine.
    """

    seconds: float = 60.0
    memory: float = 2e9
    size: int | None = None

    def __post_init__(self) -> None:
        real_number("The budget's seconds", self.seconds, 0.001, 1e9)
        real_number("The budget's memory, in bytes,", self.memory, 1e6, 1e15)
        if self.size is not None:
            whole_number("The budget's size", self.size, least=1)

    def exceeded(self, limit: str) -> BudgetError:
        """The error for passing the limit of this name."""
        value = getattr(self, limit)
        amount = {"seconds": f"{value:g} s", "memory": f"{value / 1e9:g} GB", "size": f"{value:,} elements"}
        advice = {
            "seconds": option("budget=Budget(seconds=)"),
            "memory": option("budget=Budget(memory=)"),
            "size": "budget=Budget(size=)",
        }
        return BudgetError(
            f"Compiling the rules needs more than its budget of {amount[limit]}. Allow more with {advice[limit]}.",
            limit,
        )


def as_budget(budget: object) -> Budget:
    """The budget that an argument stands for."""
    if not isinstance(budget, Budget | None):
        raise ArgumentError(f"budget must be a Budget, such as Budget(seconds=600), not {budget!r}.")
    return budget or Budget()
