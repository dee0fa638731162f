"""The errors that psddlogic raises, and the wording that they share."""

import difflib
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice


class PsddLogicError(Exception):
    """The base of every error that psddlogic raises."""


class ArgumentError(PsddLogicError, ValueError):
    """An argument has the wrong type or lies outside its range."""


class RuleError(PsddLogicError, ValueError):
    """A rule or an event is malformed."""


class UnknownVariableError(PsddLogicError, ValueError):
    """A name is not one of the variables."""


class UnsatisfiableError(PsddLogicError, ValueError):
    """No row satisfies the rules."""


class ImpossibleEvidenceError(PsddLogicError, ValueError):
    """The evidence has probability zero. If rules exclude it, `choices` and `rules` are a minimal conflict."""

    def __init__(self, message: str, choices: Mapping[str, object] | None = None, rules: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.choices, self.rules = dict(choices or {}), list(rules)


class VtreeError(PsddLogicError, ValueError):
    """A vtree is malformed, or does not suit the variables or the other model."""


class DataError(PsddLogicError, ValueError):
    """A table cannot be read, or holds something that its columns cannot."""


class InvalidRowsError(DataError):
    """Rows break the rules."""


class DataWarning(UserWarning):
    """Lines or columns of a table were left out, or read in a way that the user should know of."""


class InvalidRowsWarning(DataWarning):
    """Rows that break the rules were dropped or repaired, as asked."""


class FileError(PsddLogicError):
    """A file cannot be opened or written, or is not in its format."""


class TooLargeError(PsddLogicError):
    """A job would pass a stated limit of size or nesting."""


class BudgetError(TooLargeError):
    """A compilation or a search ran out of its budget.

    `limit` is "seconds", "memory" or "size", where that is known. If a best row was sought, `row` is the best so far.
    """

    def __init__(self, message: str, limit: str | None = None, row: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.limit, self.row = limit, row


class IntractableError(PsddLogicError):
    """The query has no efficient exact answer on this model."""


class MissingDependencyError(PsddLogicError):
    """An optional package or program is not installed."""


class VerificationError(PsddLogicError):
    """A circuit is malformed, or its support is not the valid rows. `row` is a counterexample."""

    def __init__(self, message: str, row: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.row = row


def warn(message: str, category: type[DataWarning] = DataWarning) -> None:
    """Issue a warning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "psddlogic":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def near_match(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is probably a misspelling of."""
    folded = {candidate.casefold(): candidate for candidate in candidates}
    # Stricter than the default of 0.6, since a wrong suggestion is worse than none.
    matches = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def suggestion(name: str, candidates: Iterable[str]) -> str:
    """A sentence to append to a message about a misspelt name, or nothing."""
    match = near_match(name, candidates)
    return "" if match is None else f" Did you mean {match!r}?"


def plural(count: int, noun: str) -> str:
    """A number with its noun."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, with the number left out."""
    rest = iter(items)
    shown = ", ".join(str(item) for item in islice(rest, most))
    left_out = sum(1 for _ in rest)
    return f"{shown} and {left_out:,} more" if left_out else shown


# While a command runs, the flags that give each setting: first those of that command, then those of all commands.
_FLAGS: list[Mapping[str, Sequence[str]]] = []
_ARGUMENT = re.compile(r"(?:.*\()?(?P<keyword>\w+)(?:=(?P<number>[0-9]*)\w*)?\)?")


@contextmanager
def naming_flags(flags: Iterable[Mapping[str, Sequence[str]]]) -> Iterator[None]:
    """Have messages name flags in place of Python's arguments, for the length of one command."""
    _FLAGS.extend(flags)
    try:
        yield
    finally:
        _FLAGS.clear()


def option(python: str, *settings: str) -> str:
    """How a message names an argument, such as `components=1` or `read_table(sheet=)`: so, or by a command's flags.

    Those are the flags of the `settings`. By default the one setting is the argument's keyword.
    """
    argument = _ARGUMENT.fullmatch(python)
    keyword, number = argument.groups("") if argument else ("", "")
    for flags in _FLAGS:
        named = [flag for setting in settings or [keyword] for flag in flags.get(setting, ())]
        if named:
            return f"{' or '.join(named)} {number}".rstrip()
    return python


def python_only(advice: str) -> str:
    """A part of a message that only Python can act on. A command leaves it out."""
    return "" if _FLAGS else advice
