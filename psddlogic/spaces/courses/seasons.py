"""The seasons in which courses are offered, and the terms of a plan."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from psddlogic.arguments import is_collection
from psddlogic.columns.parsing import as_text, fold_text, is_empty
from psddlogic.errors import ArgumentError, RuleError, option

SEASONS = ("Winter", "Spring", "Summer", "Fall")  # In the order of a calendar year.
_SPELLINGS = {season.lower()[:n]: season for season in SEASONS for n in (2, 3, 6)} | {"autumn": "Fall"}
_FILLERS = {
    "and",
    "or",
    "only",
    "term",
    "terms",
    "semester",
    "semesters",
    "quarter",
    "quarters",
    "every",
    "each",
    "all",
    "any",
}


def seasons_in(value: Any) -> frozenset[str]:
    """The seasons that a text or a list names. None stands for every term."""
    text = " ".join(map(as_text, value)) if is_collection(value) else "" if is_empty(value) else as_text(value)
    words = [word for word in re.findall(r"\w+", fold_text(text)) if word not in _FILLERS]
    if unknown := [word for word in words if word not in _SPELLINGS]:
        raise RuleError(f"{unknown[0]!r} is no season. Name some of {', '.join(SEASONS)}.")
    return frozenset(_SPELLINGS[word] for word in words)


def season_of(term: Any) -> str | None:
    """The season that a term's name has, if any."""
    return next(
        (_SPELLINGS[word] for word in re.findall(r"[a-z]+", as_text(term).casefold()) if word in _SPELLINGS), None
    )


def seasons_taught(offered: Iterable[frozenset[str]], first: str = "Fall") -> list[str]:
    """Fall, spring and any other season in which something is offered, in order from the first."""
    taught, start = frozenset(["Fall", "Spring"]).union(*offered), SEASONS.index(first)
    return [season for season in SEASONS[start:] + SEASONS[:start] if season in taught]


def terms_from(start: Any, offered: Iterable[frozenset[str]]) -> Iterator[tuple[str, int]]:
    """The season and year of each term, from one such as "Fall 2027" on."""
    season, years = season_of(start), re.findall(r"\d+", as_text(start))
    if season is None or len(years) != 1 or len(years[0]) != 4:
        raise ArgumentError(f"{option('start=')} must be a season and a year, such as 'Fall 2027', not {start!r}.")
    seasons, year = seasons_taught(offered, season), int(years[0])
    return ((own, year + turn + (SEASONS.index(own) < SEASONS.index(season))) for turn in count() for own in seasons)
