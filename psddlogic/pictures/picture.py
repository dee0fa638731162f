"""A picture that shows in a notebook and saves to a file."""

from __future__ import annotations

from abc import ABC, abstractmethod

from psddlogic.errors import ArgumentError
from psddlogic.files import PathLike, as_path, atomic

MAX_LABEL = 48


class Picture(ABC):
    """Shows as SVG in a notebook. `save` writes SVG, PNG or PDF."""

    formats: tuple[str, ...] = ("svg", "png", "pdf")

    @abstractmethod
    def render(self, kind: str) -> bytes:
        """The picture in one of `formats`."""

    @property
    def svg(self) -> str:
        """The picture as SVG text."""
        return self.render("svg").decode()

    def save(self, path: PathLike) -> None:
        """Write the picture in the format that the suffix names."""
        kind = as_path(path).suffix.lower().removeprefix(".")
        if kind not in self.formats:
            raise ArgumentError(f"The name of this picture must end in one of .{', .'.join(self.formats)}.")
        content = self.render(kind)
        with atomic(path) as temporary:
            temporary.write_bytes(content)

    def saved(self, path: PathLike | None) -> Picture:
        """This picture, after saving it if there is a path."""
        if path is not None:
            self.save(path)
        return self

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Picture: see .svg and .save(path)>"


def label(text: str) -> str:
    """Users' text on one short line, without the control characters that XML forbids."""
    line = "".join(character if character.isprintable() else " " for character in text)
    half = MAX_LABEL // 2  # Both ends stay, because survey columns often differ only at the end.
    return line if len(line) <= MAX_LABEL else f"{line[: half - 1]}…{line[-half:]}"
