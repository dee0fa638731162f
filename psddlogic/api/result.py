"""What all results share: their four forms. And the plainest result, an `Overview`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, overload

from psddlogic.checking.reports import rendering
from psddlogic.checking.reports.content import Content, Grid
from psddlogic.errors import ArgumentError, listing, plural
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.logic.schema import Schema


class Result(Immutable):
    """The base class of `Report`, `Repair`, `Findings`, `Explanation`, `Overview` and the other results.

    Each form is returned as text, or written a piece at a time to a path, or printed if the path is "-".
    """

    _content: Content

    @overload
    def to_text(self, path: None = None, *, complete: bool = False) -> str: ...
    @overload
    def to_text(self, path: PathLike, *, complete: bool = False) -> None: ...
    def to_text(self, path: PathLike | None = None, *, complete: bool = False) -> str | None:
        """The result as a command prints it.

        Args:
            path: The file to write, if any.
            complete: List everything, and not only what fits on a screen.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1], "b": [0]}).to_text("-", complete=True)
            row 0: r: a=true, b=false
            Checked 1 row of the data against 1 rule: 0 valid, 1 invalid, 0 undecided.
        """
        return rendering.deliver(rendering.text_pieces(self._content, complete), path, end="\n")

    @overload
    def to_json(self, path: None = None) -> str: ...
    @overload
    def to_json(self, path: PathLike) -> None: ...
    def to_json(self, path: PathLike | None = None) -> str | None:
        """The result as JSON. A figure that is infinite or does not exist is null.

        Args:
            path: The file to write, if any.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").lint().to_json()
            '{"ok": true, "findings": []}'
        """
        return rendering.deliver(rendering.json_pieces(self._content.for_json()), path, end="\n")

    @overload
    def to_csv(self, path: None = None) -> str: ...
    @overload
    def to_csv(self, path: PathLike) -> None: ...
    def to_csv(self, path: PathLike | None = None) -> str | None:
        """The result's main table, such as every violation, as CSV that is safe to open in a spreadsheet.

        Args:
            path: The file to write, if any.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("r: a -> b").check({"a": [1, 1], "b": [1, 0]}).to_csv().splitlines()
            ['row,line,rule,together_with,cells', '1,,r,,"a=true, b=false"']
        """
        return rendering.deliver(rendering.csv_pieces(self._content.for_csv()), path)

    @overload
    def to_html(self, path: None = None) -> str: ...
    @overload
    def to_html(self, path: PathLike) -> None: ...
    def to_html(self, path: PathLike | None = None) -> str | None:
        """The result as one self-contained HTML page.

        Args:
            path: The file to write, if any.

        Returns:
            The text, or None if there is a path.

        Raises:
            FileError: The file cannot be written.
            DataError, FileError: The table must be read again, and its file has changed or gone.

        Example:
            >>> from psddlogic import compare
            >>> "<svg" in compare({"a": [0, 1]}, {"a": [1, 1]}).to_html()
            True
        """
        return rendering.deliver([rendering.html_page(self._content, whole=True)], path)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return rendering.html_page(self._content, whole=False)


class _OverviewContent(Content):
    title = "Overview"

    def __init__(self, facts: Any, shown: str | Mapping[Any, Any] | None) -> None:
        self._facts, self._shown = facts, shown

    def for_text(self, complete: bool) -> Iterable[str | Grid]:
        if isinstance(self._shown, str):
            return self._shown.split("\n")
        entries = self._shown or {str(name).replace("_", " "): value for name, value in self._named().items()}
        return [Grid((), [(name, _short_text(value)) for name, value in entries.items()])]

    def for_json(self) -> Any:
        return self._facts

    def for_csv(self) -> Grid:
        pairs = self._named().items()
        rows = ((name, v if isinstance(v, str) else "".join(rendering.json_pieces(v))) for name, v in pairs)
        return Grid(("name", "value"), rows)

    def _named(self) -> dict[Any, Any]:
        return self._facts if isinstance(self._facts, dict) else dict(enumerate(self._facts))


def _short_text(value: object) -> str:
    if isinstance(value, list):
        return f"{len(value):,}" + (f" ({listing(value)})" if value else "")
    if type(value) is int:
        return rendering.digits(value)
    return f"{value:.6f}" if isinstance(value, float) else str(value)


class Overview(Result):
    """A few facts, with the words for them. A call that writes its table to an `output` returns one.

    Args:
        facts: A dict or a list of plain values, which is the JSON form.
        shown: The text form, or a dict to show with an entry on each line. By default the facts are shown so.

    Raises:
        ArgumentError: `facts` is neither a dict nor a list.

    Example:
        >>> from psddlogic import Overview
        >>> Overview({"rows": 4, "valid_share": 0.75})
        rows         4
        valid share  0.750000
    """

    def __init__(self, facts: dict[str, Any] | list[Any], shown: str | Mapping[Any, Any] | None = None) -> None:
        if not isinstance(facts, dict | list):
            raise ArgumentError(f"facts must be a dict or a list, not {type(facts).__name__}.")
        self._set(_content=_OverviewContent(facts.copy(), deepcopy(shown)))

    @property
    def facts(self) -> Any:
        """A new copy of the facts.

        Example:
            >>> from psddlogic import PSDD
            >>> PSDD.compressed("a -> b").sample(5, output="rows.csv").facts
            {'output': 'rows.csv', 'rows': 5}
        """
        return deepcopy(self._content.for_json())


def write_rows(
    parts: Iterable[Batch | pd.DataFrame], output: PathLike, source: Table | None = None, schema: Schema | None = None
) -> int:
    """Write a table to an `output` argument a part at a time, as `write_table` does, and count its rows."""
    from psddlogic.tables.io.writing import write_table

    sizes = []

    def counted() -> Iterator[Batch | pd.DataFrame]:
        for part in parts:
            sizes.append(part.n if isinstance(part, Batch) else len(part))
            yield part

    write_table(counted(), None if output == rendering.STANDARD_OUTPUT else output, source=source, schema=schema)
    return sum(sizes)


def written(
    parts: Iterable[Batch | pd.DataFrame], output: PathLike, done: str, schema: Schema | None = None
) -> Overview:
    """Write a new table. The overview's sentence starts with what was `done`, and goes on with the number of rows."""
    n_rows = write_rows(parts, output, schema=schema)
    sentence = f"{done} {plural(n_rows, 'row')}, and saved the result as {output}."
    return Overview({"output": str(output), "rows": n_rows}, sentence)
