"""What the user says about how to read a data file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from numbers import Integral

from psddlogic.columns.parsing import STATED_MARKS
from psddlogic.errors import ArgumentError, option

NO_LINE = 2**62  # A line number beyond the end of any file.


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_table`, which describes them."""

    encoding: str | None = None
    header: bool = True
    sheet: str | int | None = None
    decimal: str | None = None
    missing: frozenset[str] = frozenset()
    empty_rows: str | None = None
    separator: str | None = None
    header_line: int | None = None
    second_header: bool = False

    def __post_init__(self) -> None:
        separator, line = self.separator, self.header_line
        if separator is not None and not (
            isinstance(separator, str) and re.fullmatch(r"[\t !#-/:-@\[-`{-~]", separator)
        ):
            raise ArgumentError(
                f'{option("separator")} must be "tab", a space or a punctuation mark such as ";", not {separator!r}.'
            )
        if line is not None and (isinstance(line, bool) or not isinstance(line, Integral) or not 1 <= line < NO_LINE):
            raise ArgumentError(f"{option('header_line')} must be the number of a line, counted from 1, not {line!r}.")
        if not self.header and (line or self.second_header):
            raise ArgumentError("A file without a header has no header line and no second header.")
        if self.decimal not in (None, *STATED_MARKS):
            raise ArgumentError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.empty_rows not in (None, "keep", "skip"):
            raise ArgumentError(f'empty_rows must be "keep" or "skip", not {self.empty_rows!r}.')
