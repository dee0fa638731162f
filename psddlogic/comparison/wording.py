"""How a comparison spells names, shares and values."""

from __future__ import annotations

import math

from psddlogic.checking.reports.output import printable
from psddlogic.columns.column import SECONDS_A_DAY, clock_text
from psddlogic.columns.dates import iso_text

NAME_WIDTH = 40
ONLY_REAL = "only in the real table"
WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"


def quoted(text: str) -> str:
    """A column's name or a category in a sentence. A survey's long questions often differ only at their ends."""
    return f"'{printable(text if len(text) <= 70 else f'{text[:35]}...{text[-32:]}')}'"


def figure(number: float) -> str:
    """A distance or an association."""
    return "-" if math.isnan(number) else f"{number:.3f}"


def percent(share: float) -> str:
    """A share in two or three digits, which is 0% or 100% only if it is exactly that."""
    if 0 < share < 1e-6 or 0.999 < share < 1:
        return "under 0.0001%" if share < 0.5 else "over 99.9%"
    return f"{100 * share:.{3 if share >= 0.1 else 2}g}%"


def both_shares(real: float, synthetic: float) -> str:
    """The end of a sentence that says how often something holds in each table."""
    return f"in {percent(real)} of real rows but {percent(synthetic)} of synthetic ones"


def value(number: float, kind: str) -> str:
    """A number in four digits or as a whole, a date's day, or the "interval" between two dates."""
    if math.isnan(number):
        return "-"
    if kind == "interval" and (abs(number) >= SECONDS_A_DAY or not number):
        return value(number / SECONDS_A_DAY, "number") + (" day" if abs(number) == SECONDS_A_DAY else " days")
    if kind in ("time", "duration", "interval") and abs(number) < 1e15:
        return clock_text(round(number)) + " h" * (kind == "interval")
    if kind == "date" and math.isfinite(number):
        return iso_text(number - number % SECONDS_A_DAY)
    return f"{number:.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def below(number: float, kind: str) -> str:
    """The values under a threshold."""
    return f"{'before' if kind in ('date', 'time') else 'below'} {value(number, kind)}"


def at_least(number: float, kind: str) -> str:
    """The values from a threshold on."""
    return f"{value(number, kind)} or {'later' if kind in ('date', 'time') else 'more'}"


def sentence(clause: str) -> str:
    """A finding's words on their own."""
    return f"{clause[0].upper()}{clause[1:]}."
