"""A rule that a sample of rows suggests."""

from __future__ import annotations

from dataclasses import dataclass

from psddlogic.arrays import Offsets
from psddlogic.logic.formula import Formula


@dataclass(frozen=True, eq=False)
class CandidateRule:
    """A rule, and how the rows that it was found in stand to it."""

    formula: Formula
    kind: str
    name: str
    applies: int  # the number of rows that could have broken it
    exceptions: Offsets  # the positions of those that do, among the rows given
    evidence: float  # minus the natural log of its p-value, corrected for the number of rules tried
    note: str = ""
