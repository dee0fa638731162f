"""The order of terms in time. Text is never ordered alphabetically."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arguments import is_collection
from psddlogic.arrays import Offsets
from psddlogic.columns.dates import order_advice, read_dates
from psddlogic.columns.parsing import as_text, category_key, says_missing
from psddlogic.errors import ArgumentError, DataError, listing, option, suggestion

TRANSFER = -1  # In place of a term's rank, for credit from before all terms.

_TRANSFER_WORDS = ("transfer", "transfer credit")
# The first and last month in which a season's term may start. Winter may begin or end its year, and autumn comes
# before spring in the southern hemisphere.
_SEASONS = {"spring": (2, 2), "summer": (6, 6), "fall": (9, 9), "autumn": (1, 9), "winter": (1, 12)}
_SHORT = {"sp": "spring", "spr": "spring", "su": "summer", "sum": "summer", "fa": "fall", "wi": "winter"}
_IN_ACADEMIC_YEAR = {"fall": 9, "autumn": 9, "winter": 12, "spring": 14, "summer": 18}
_COUNTED = ("", "s", "sem", "semester", "t", "term", "trimester", "q", "quarter")  # As in "Semester 2".
_YEAR = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-/\u2013]((?:19|20)?\d\d)(?!\d))?(?!\d)")
_NUMBER = re.compile(r"-?\d+(?:\.(\d+))?")


class _Place(NamedTuple):
    """The earliest and latest place of a term. Only places of one `kind` can be compared."""

    kind: str
    first: Any
    last: Any


def listed_order(name: str, values: Iterable[Any]) -> dict[str, int]:
    """The position of each value in an argument that lists them in order, by its `category_key`."""
    if not is_collection(values) or isinstance(values, set | frozenset):
        raise ArgumentError(f"{name} must be a list in order, lowest first, not {values!r}.")
    keys = [category_key(as_text(value)) for value in values]
    if len(set(keys)) < len(keys):
        raise ArgumentError(f"{name} lists {max(keys, key=keys.count)!r} more than once.")
    return {key: position for position, key in enumerate(keys)}


def rank_terms(values: Sequence[Any], order: Iterable[Any] | None, day_first: bool | None) -> Offsets:
    """Each term's rank from 0, or TRANSFER. Two spellings of one term share a rank."""
    listed = None if order is None else listed_order(option("terms="), order)
    keys = [category_key(as_text(value)) for value in values]
    dated = [
        index
        for index, key in enumerate(keys)
        if key in (listed or ()) or not (key in _TRANSFER_WORDS or says_missing(key))
    ]
    if listed is None:
        places = _places([values[index] for index in dated], day_first)
    elif absent := [values[index] for index in dated if keys[index] not in listed]:
        raise DataError(
            f"The records have terms that {option('terms=')} lacks: {listing(map(repr, absent))}."
            + suggestion(as_text(absent[0]), listed)
        )
    else:
        places = [_Place("listed", listed[keys[index]], None) for index in dated]
    ranks, rank_of = np.full(len(values), TRANSFER), {place: rank for rank, place in enumerate(sorted(set(places)))}
    ranks[dated] = [rank_of[place] for place in places]
    return ranks


def _places(values: Sequence[Any], day_first: bool | None) -> list[_Place]:
    advice = f"List the terms in order with {option('terms=')}."
    places = [_place(value) for value in values]
    undated = [index for index, place in enumerate(places) if place is None]
    dates = read_dates([values[index] for index in undated])
    if day_first is None and dates.swappable().any():
        if len(shown := set(dates.shown_orders().tolist()) - {0}) != 1:
            doubtful = values[undated[dates.swappable().argmax()]]
            raise DataError(f"The term {doubtful!r} could be either of two dates. {order_advice()}")
        day_first = shown == {1}
    seconds = dates.day_first if day_first else dates.month_first
    seconds = np.where(np.isnan(seconds) & (day_first is None), dates.day_first, seconds)
    for index, moment, is_short in zip(undated, seconds.tolist(), dates.short_years, strict=True):
        places[index] = None if np.isnan(moment) or is_short else _Place("date", moment, moment)
    if len(values) == 1:
        return [_Place("only", 0, 0)]
    if unread := [value for value, place in zip(values, places, strict=True) if place is None]:
        raise DataError(f"Cannot tell when these terms were: {listing(map(repr, unread))}. {advice}")
    spelt = {place: value for place, value in zip(places, values, strict=True) if place}
    for early, late in pairwise(sorted(spelt, key=lambda place: (place.kind, place.first))):
        if early.kind != late.kind or early.last >= late.first:
            raise DataError(f"Cannot tell which term is earlier, {spelt[early]!r} or {spelt[late]!r}. {advice}")
    return [place for place in places if place]


def _place(value: Any) -> _Place | None:
    """Where a term lies, unless it is a date or is not understood."""
    if hasattr(value, "start_time"):  # A period of pandas.
        return _Place("period", value.start_time, value.end_time)
    text = as_text(value).casefold()
    if (number := _NUMBER.fullmatch(text)) and not (isinstance(value, str) and _YEAR.fullmatch(number[1] or "")):
        # As text, 2023.10 may come after 2023.9, so only numbers with equally many decimals are compared.
        return _Place(f"number {len(number[1] or '') * isinstance(value, str)}", float(text), float(text))
    if not isinstance(value, str):
        return None
    year, is_academic = 0, False
    if found := _YEAR.search(text):
        year = int(found[1])
        is_academic = found[2] is not None and int(found[2]) % 100 == (year + 1) % 100
        text = f"{text[: found.start()]} {text[found.end(0 if is_academic else 1) :]}"
    kind, words = "academic year" if is_academic else "year" if year else "count", re.findall(r"\d+|[^\W\d_]+", text)
    season = _SHORT.get(words[0], words[0]) if words else ""
    if year and season in _SEASONS and words[1:] in ([], ["term"], ["semester"], ["quarter"]):
        first, last = (_IN_ACADEMIC_YEAR[season],) * 2 if is_academic else _SEASONS[season]
        return _Place(f"season of {kind}", (year, first), (year, last))
    numbers, prefix = [int(word) for word in words if word.isdecimal()], "".join(filter(str.isalpha, words))
    if len(numbers) == 1 and numbers[0] < 100 and prefix in _COUNTED and (year or len(prefix) > 1 or numbers[0] < 13):
        return _Place(f"{prefix} of {kind}", (year, numbers[0]), (year, numbers[0]))
    return _Place(kind, year, year) if is_academic and not words else None
