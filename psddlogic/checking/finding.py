"""One item in the result of `lint`."""

from typing import NamedTuple


class Finding(NamedTuple):
    """One fact about the rules, as `Constraints.lint` finds it.

    Attributes:
        kind: "contradiction", "spelling", "never", "always", "equal", "premise", "redundant" or "unknown". For a
            catalogue also "unlisted", and for a degree "requirement".
        message: The fact as a sentence.
        because: The names of a minimal set of rules from which it follows.
        variables: The variables that it is about, if any.
        rule: The name of the rule that it is about, if any.

    Example:
        >>> from psddlogic import Constraints
        >>> (finding,) = Constraints({"p": "a -> b", "q": "a -> b or c"}).lint()
        >>> finding.kind, finding.rule, finding.because
        ('redundant', 'q', ('p',))
    """

    kind: str
    message: str
    because: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    rule: str | None = None

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"
