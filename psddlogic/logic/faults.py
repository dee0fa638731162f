"""Many faults in one error, so that a file can be corrected in one go."""

from collections.abc import Sequence

from psddlogic.errors import PsddLogicError, RuleError, plural

MOST_FAULTS = 50  # About a screenful. A file of the wrong kind has a fault on every line.


def raise_all(faults: Sequence[str], error: type[PsddLogicError] = RuleError) -> None:
    """Raise an error that lists the first faults and counts the rest, if there are any."""
    if faults:
        rest = [f"... and {plural(len(faults) - MOST_FAULTS, 'more fault')}."] * (len(faults) > MOST_FAULTS)
        raise error("\n".join([*faults[:MOST_FAULTS], *rest])) from None
