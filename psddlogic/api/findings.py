"""The result of `lint`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from psddlogic.api.result import Result
from psddlogic.checking.finding import Finding
from psddlogic.checking.reports.content import Content, Grid
from psddlogic.errors import plural

_SHOWN = 50  # In repr, so that a long list does not flood a prompt. str shows all.


class _FindingsContent(Content):
    title = "Findings"

    def __init__(self, findings: tuple[Finding, ...]) -> None:
        self._findings = findings

    def for_text(self, complete: bool) -> Iterator[str]:
        n_all = len(self._findings)
        yield from map(str, self._findings if complete else self._findings[:_SHOWN])
        if n_all > _SHOWN and not complete:
            yield f"... print() shows the other {n_all - _SHOWN:,}."
        yield f"{plural(n_all, 'finding')}." if n_all else "No findings."

    def for_json(self) -> dict[str, Any]:
        return {"ok": not self._findings, "findings": [finding._asdict() for finding in self._findings]}

    def for_csv(self) -> Grid:
        return Grid(Finding._fields, self._findings)


class Findings(Result, tuple[Finding, ...]):
    """What `Constraints.lint` returns: a tuple of `Finding`, the most serious kinds first.

    Attributes:
        ok: Whether nothing was found.

    Example:
        >>> from psddlogic import Constraints
        >>> [finding.kind for finding in Constraints({"p": "a -> b", "q": "a -> b or c"}).lint()]
        ['redundant']
    """

    ok: bool

    def __init__(self, _: Iterable[Finding] = ()) -> None:
        self._set(ok=not self, _content=_FindingsContent(tuple(self)))

    def __str__(self) -> str:
        return self.to_text(complete=True)
