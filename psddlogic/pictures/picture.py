"""A picture that shows in a notebook and saves to a file."""

from __future__ import annotations

from abc import ABC, abstractmethod

from psddlogic.errors import ArgumentError
from psddlogic.files import PathLike, as_path, atomic
from psddlogic.immutable import Immutable

MAX_LABEL = 48  # Characters. A longer label would crowd out the drawing.


class Picture(Immutable, ABC):
    """What each `draw` returns. It shows as SVG in a notebook."""

    _formats: tuple[str, ...] = ("svg", "png", "pdf")

    @abstractmethod
    def _render(self, kind: str) -> bytes:
        """The picture in one of `_formats`."""

    @property
    def svg(self) -> str:
        """The picture as SVG text. That of a circuit or a vtree needs the Graphviz program `dot`.

        Example:
            >>> from psddlogic import PSDD
            >>> "<svg" in PSDD.compressed("a -> b").draw(what="marginals").svg
            True
        """
        return self._render("svg").decode()

    def save(self, path: PathLike) -> None:
        """Write the picture in the format that the suffix names.

        Args:
            path: The file: .svg, .png, .pdf or, for a circuit or a vtree, .dot.

        Raises:
            ArgumentError: The suffix names no format of this picture.
            MissingDependencyError: The format needs the Graphviz program `dot`, which is absent.
            FileError: The file cannot be written.

        Example:
            >>> from pathlib import Path
            >>> from psddlogic import Vtree
            >>> Vtree.balanced(["a", "b"]).draw().save("small.dot")
            >>> Path("small.dot").exists()
            True
        """
        kind = as_path(path).suffix.lower().removeprefix(".")
        if kind not in self._formats:
            raise ArgumentError(f"The name of this picture must end in one of .{', .'.join(self._formats)}.")
        content = self._render(kind)
        with atomic(path) as temporary:
            temporary.write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: see .svg and .save(path)>"


def saved(picture: Picture, path: PathLike | None) -> Picture:
    """The picture, after saving it if there is a path."""
    if path is not None:
        picture.save(path)
    return picture


def label(text: str) -> str:
    """Users' text on one short line, without the control characters that XML forbids."""
    line = "".join(character if character.isprintable() else " " for character in text)
    half = MAX_LABEL // 2  # Both ends stay, because survey columns often differ only at the end.
    return line if len(line) <= MAX_LABEL else f"{line[: half - 1]}…{line[-half:]}"
