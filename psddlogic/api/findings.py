"""What `lint` finds."""

from __future__ import annotations

import json
from collections.abc import Iterable

from psddlogic.checking.finding import Finding
from psddlogic.checking.reports.output import deliver, printable
from psddlogic.errors import plural
from psddlogic.files import PathLike

_SHOWN = 50


class Findings(tuple[Finding, ...]):
    """A sequence of findings, the gravest kinds first."""

    __slots__ = ()

    def __new__(cls, findings: Iterable[Finding] = ()) -> Findings:
        return super().__new__(cls, findings)

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self

    def to_json(self, path: PathLike | None = None) -> str | None:
        """The findings as JSON text, or written to `path`."""
        findings = [finding._asdict() for finding in self]
        return deliver([json.dumps({"ok": self.ok, "findings": findings}, ensure_ascii=False)], path)

    def __str__(self) -> str:
        return self._text(len(self))

    def __repr__(self) -> str:
        return self._text(_SHOWN)

    def _text(self, most: int) -> str:
        lines = [printable(str(finding)) for finding in self[:most]]
        if len(self) > most:
            lines.append(f"... print() shows the other {len(self) - most:,}.")
        return "\n".join([*lines, f"{plural(len(self), 'finding')}." if self else "No findings."])
