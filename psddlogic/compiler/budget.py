"""What one compilation may spend."""

from __future__ import annotations

import time
from dataclasses import dataclass

from psddlogic.arguments import real_number, whole_number
from psddlogic.errors import ArgumentError, BudgetError, option

_COMPILING = "Compiling the rules"


@dataclass(frozen=True)
class Budget:
    """Limits on each compilation. Going over one raises `BudgetError`, so a budget never changes a result.

    Args:
        seconds: The wall time, which includes choosing a vtree. It also limits the search for each row's repair.
        memory: The memory in bytes, which is enforced on Linux only.
        size: The most SDD elements alive at any step, if limited. Unlike the other two, this stops the same jobs on
            every machine.

    Raises:
        ArgumentError: A limit is not a number in its range.

    Example:
        >>> from psddlogic import Budget, Constraints
        >>> Constraints("a -> b", budget=Budget(seconds=600, memory=8e9)).count()
        3
    """

    seconds: float = 60.0
    memory: float = 2e9
    size: int | None = None

    def __post_init__(self) -> None:
        real_number("The budget's seconds", self.seconds, 0.001, 1e9)
        real_number("The budget's memory, in bytes,", self.memory, 1e6, 1e15)
        if self.size is not None:
            whole_number("The budget's size", self.size, least=1)

    def _exceeded(self, limit: str, job: str = _COMPILING) -> BudgetError:
        """The error for going over the limit "seconds", "memory" or "size"."""
        value = getattr(self, limit)
        amount = {"seconds": f"{value:g} s", "memory": f"{value / 1e9:g} GB", "size": f"{value:,} elements"}
        advice = {
            "seconds": option("budget=Budget(seconds=)"),
            "memory": option("budget=Budget(memory=)"),
            "size": "budget=Budget(size=)",
        }
        return BudgetError(
            f"{job} needs more than its budget of {amount[limit]}. Allow more with {advice[limit]}.",
            limit,
        )


class Clock:
    """The time that one job has left, which may have `spent` some already."""

    def __init__(self, budget: Budget, job: str = _COMPILING, spent: float = 0) -> None:
        self.budget, self._job, self._start = budget, job, time.monotonic() - spent

    def spent(self) -> float:
        """The seconds so far."""
        return time.monotonic() - self._start

    def check(self) -> float:
        """The seconds left. Raises if there are none."""
        if (left := self.budget.seconds - self.spent()) <= 0:
            raise self.budget._exceeded("seconds", self._job)
        return left


def as_budget(budget: object) -> Budget:
    """The budget that an argument stands for."""
    if not isinstance(budget, Budget | None):
        raise ArgumentError(f"budget must be a Budget, such as Budget(seconds=600), not {budget!r}.")
    return budget or Budget()
