"""The result of `lint`."""

from __future__ import annotations

import json

from psddlogic.checking.finding import Finding
from psddlogic.checking.reports.output import deliver, printable
from psddlogic.errors import plural
from psddlogic.files import PathLike

_SHOWN = 50  # In repr, so that a long list does not flood a prompt. str shows all.


class Findings(tuple[Finding, ...]):
    """What `Constraints.lint` returns: a tuple of `Finding`, the most serious kinds first.

    Example:
        >>> from psddlogic import Constraints
        >>> [finding.kind for finding in Constraints({"p": "a -> b", "q": "a -> b or c"}).lint()]
        ['redundant']
    """

    __slots__ = ()

    @property
    def ok(self) -> bool:
        """Whether nothing was found.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").lint().ok
            True
        """
        return not self

    def to_json(self, path: PathLike | None = None) -> str | None:
        """The findings as JSON.

        Args:
            path: The file to write, if any.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").lint().to_json()
            '{"ok": true, "findings": []}'
        """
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
