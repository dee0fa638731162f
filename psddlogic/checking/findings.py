"""What `lint` finds."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from psddlogic.checking.output import deliver, printable
from psddlogic.errors import plural
from psddlogic.files import PathLike

_SHOWN = 50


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


class Findings(tuple[Finding, ...]):
    """A sequence of findings, the gravest kinds first."""

    __slots__ = ()

    def __new__(cls, findings: Iterable[Finding] = ()) -> Findings:
        return super().__new__(cls, findings)

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values."""
        return {"ok": self.ok, "findings": [finding._asdict() for finding in self]}

    def to_json(self, path: PathLike | None = None) -> str | None:
        """The findings as JSON text, or written to `path`."""
        return deliver([json.dumps(self.to_dict(), ensure_ascii=False)], path)

    def __str__(self) -> str:
        return self._text(len(self))

    def __repr__(self) -> str:
        return self._text(_SHOWN)

    def _text(self, most: int) -> str:
        lines = [printable(str(finding)) for finding in self[:most]]
        if len(self) > most:
            lines.append(f"... print() shows the other {len(self) - most:,}.")
        return "\n".join([*lines, f"{plural(len(self), 'finding')}." if self else "No findings."])
