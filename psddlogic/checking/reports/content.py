"""What a result says, as sentences, notes, tables and charts. `rendering.py` gives it each of its forms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias


class Heading(NamedTuple):
    """The start of a section of a page."""

    text: str


class Remark(NamedTuple):
    """A sentence that a page highlights."""

    text: str


class Grid(NamedTuple):
    """A table. `numbers` and `code` are the positions of such columns. A page hides it behind any `fold` text."""

    header: Sequence[str]
    rows: Iterable[Sequence[object]]
    numbers: Container[int] = ()
    code: Container[int] = ()
    fold: str = ""


class Drawing(NamedTuple):
    """Charts for a page: a template's path in the package, the name of a macro in it, and that macro's arguments."""

    template: str
    macro: str
    arguments: Mapping[str, object]


Block: TypeAlias = str | Heading | Remark | Grid | Drawing


class Content(ABC):
    """A result's words and figures. They hold users' text as it is, since the renderers make it safe."""

    title: str

    @abstractmethod
    def for_text(self, complete: bool) -> Iterable[str | Grid]:
        """Lines and tables for a terminal. Unless `complete`, they fit on about one screen."""

    def for_page(self, whole: bool) -> Iterable[Block]:
        """What follows the title on a whole page, or on a short one in a notebook."""
        return self.for_text(complete=whole)

    @abstractmethod
    def for_json(self) -> Any:
        """Plain values. In a dict, a long list may be an iterator."""

    @abstractmethod
    def for_csv(self) -> Grid:
        """The main table, with all its rows."""
