"""What the .vtree, .sdd and .psdd formats share: a header, then one node a line, children first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from psddlogic.errors import FileError, python_only
from psddlogic.files import PathLike, atomic, read_text

MAX_VARIABLES = 1_000_000  # Every number up to a file's highest becomes a column, so a stray one could fill memory.


def reader_hint(kind: str) -> str:
    """A sentence on how to open a file of this kind, to append to a message, or nothing for an unknown kind."""
    hints = {
        "vtree": " It holds only a vtree." + python_only(" Open it with Vtree.read."),
        "sdd": " It holds rules." + python_only(" Open it with Constraints.read."),
        "psdd": " It holds a model." + python_only(" Open it with load."),
    }
    return hints.get(kind, "")


class NodeFile:
    """A file being read. Nodes are numbered from 0 in the order of their lines, whatever their ids."""

    def __init__(self, path: PathLike, kind: str) -> None:
        self.path, self.kind = path, kind
        self.promised: int | None = None  # The header's count.
        self.lines: list[int] = []  # For each node, its line.
        self._numbers: dict[str, int] = {}
        self._line = 1

    def __iter__(self) -> Iterator[list[str]]:
        """The fields of each node's line. The node is defined once the caller asks for the next."""
        # Latin-1 accepts any bytes in comments. The prefix is how it reads UTF-8's byte order mark.
        for line, text in enumerate(read_text(self.path, "latin-1").removeprefix("ï»¿").split("\n"), 1):
            fields = text.split()
            if not fields or fields[0][0] == "c":
                continue
            self._line = line
            if not self.lines and self.promised is None and len(fields[0]) > 1:
                if len(fields) != 2 or fields[0] != self.kind:
                    hint = "" if fields[0] == self.kind else reader_hint(fields[0])
                    raise self.error(f"Expected the header '{self.kind} COUNT', but found {text[:40]!r}.{hint}")
                self.promised = self.integer(fields[1])
                continue
            yield fields
            if self._numbers.setdefault(fields[1], len(self.lines)) != len(self.lines):
                raise self.error(f"Node {fields[1]} is defined twice.")
            self.lines.append(line)
        if not self.lines:
            raise self.error("The file has no nodes. It may be cut short.")

    def error(self, message: str, node: int | None = None) -> FileError:
        """An error at a node's line, or else at the line last read."""
        if not self.lines and self.promised is None:
            wanted = "a saved model or a .psdd file" if self.kind == "psdd" else f"a .{self.kind} file"
            message = f"The file is damaged, or is not {wanted}. {message}"
        return FileError(f"{self.path}, line {self._line if node is None else self.lines[node]}: {message}")

    def unreadable(self, fields: list[str], forms: dict[str, str]) -> FileError:
        """The error for a line that has none of the forms, which are listed by their first field."""
        if fields[0] not in forms:
            return self.error(f"A line starts with one of {', '.join(forms)}, not {fields[0][:40]!r}.")
        return self.error(f"Expected '{fields[0]} {forms[fields[0]]}'. The file may be cut short.")

    def nodes(self, ids: list[str]) -> list[int]:
        """The numbers of the nodes with these ids."""
        try:
            return list(map(self._numbers.__getitem__, ids))
        except KeyError as error:
            raise self.error(
                f"Node {error.args[0][:40]} is not defined above. Children must come first, and form no cycle."
            ) from None

    def integer(self, field: str) -> int:
        """The value of a field that must be a whole number."""
        try:
            return int(field)
        except ValueError:
            raise self.error(f"Expected a whole number, but found {field[:40]!r}.") from None

    def literal(self, field: str) -> int:
        """The value of a field that is a variable's number, negated for false."""
        literal = self.integer(field)
        if not 1 <= abs(literal) <= MAX_VARIABLES:
            raise self.error(f"Variables are numbered from 1 to at most {MAX_VARIABLES:,}, not {field[:40]}.")
        return literal

    def bit(self, field: str) -> int:
        """The bit of a field that is a variable's number."""
        if (variable := self.literal(field)) < 0:
            raise self.error(f"A variable's number cannot be negative, as {variable} is.")
        return variable - 1

    def check_count(self) -> None:
        """Refuse a file that has fewer nodes than its header says."""
        if self.promised is not None and len(self.lines) < self.promised:
            raise self.error(f"The file ends after {len(self.lines)} of its {self.promised} nodes.")

    def check_covers(self, covered: Iterable[int], n_bits: int) -> None:
        """Refuse a root that lacks some of the bits."""
        if absent := set(range(n_bits)).difference(covered):
            raise self.error(
                f"The last node is the root, but it lacks variable {min(absent) + 1}. The file may be cut short."
            )


def write_nodes(path: PathLike, kind: str, lines: list[str], labels: Sequence[str]) -> None:
    """Write a file of one kind, with an exact count in its header and comments that say what each variable is."""
    if not lines:
        raise FileError(f"Cannot write {path}: a .{kind} file needs at least one variable.")
    legend = [f"c variable {number} is {label!a}" for number, label in enumerate(labels, 1)]
    with atomic(path) as temporary:
        temporary.write_text("\n".join([*legend, f"{kind} {len(lines)}", *lines, ""]), "ascii", newline="\n")
