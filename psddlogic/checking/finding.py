"""What `lint` finds."""

from typing import NamedTuple


class Finding(NamedTuple):
    """One fact about the rules.

    `kind` is "contradiction", "spelling", "never", "always", "equal", "premise", "redundant" or "unknown". It
    is about the `variables` or the `rule`, and follows from the minimal set of rules `because`.
    """

    kind: str
    message: str
    because: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    rule: str | None = None

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"
