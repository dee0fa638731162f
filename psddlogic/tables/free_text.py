"""Text that repeats as categories do, or looks as if it could, but holds something else."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from psddlogic.columns.dates import read_dates
from psddlogic.columns.parsing import says_missing
from psddlogic.tables.spellings import Spellings

_IDENTIFIERS = {
    "e-mail addresses": re.compile(r"[^@\s]+@[\w-]+\.[\w.-]+"),
    "URLs": re.compile(r"(?i)(?:[a-z][a-z+]*://|www\.)\S+"),
    "UUIDs": re.compile(r"(?i)\{?[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}\}?"),
}
_DIGIT_GROUPS = re.compile(r"(?!\d+\.\d+$)\+?\(?\d+(?:(?:[ ./-]| ?\(|\)[ -]?)\d+)+")  # But no decimal number.
_LEAST_DIGITS = 7
_RANGE = re.compile(r"([1-9]\d{0,17})[-/]([1-9]\d{0,17})")
_FEW_SENTENCES, _LEAST_REPEATS = 5, 10  # So few, each in so many rows, are the labels of boxes to tick.
_MOST_SENTENCES = 20  # A question may offer so many answers that are sentences.
_NUMBER = r"[-+]?\d[\d.,' ]*"
_WITH_UNIT = re.compile(rf"[-+(]?([A-Z]{{0,2}}[$€£¥₹]|[A-Z]{{3}} ) ?{_NUMBER}\)?|{_NUMBER}([^\d\s.,]{{1,8}}[23.]?)")


def private_text(seen: Spellings, n_rows: int) -> str | None:
    """What a column holds that a model should not keep even if it repeats: identifiers or sentences. Or None."""
    texts = [] if seen.declared else [text for text in seen.counts if not says_missing(text)]
    for name, pattern in _IDENTIFIERS.items():
        if 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts):
            return name
    if _are_grouped_digits(texts):
        return "long groups of digits, as phone or account numbers do"
    if len(texts) <= _FEW_SENTENCES and all(seen.counts[text] >= _LEAST_REPEATS for text in texts):
        return None
    is_mostly_empty = 2 * sum(seen.counts[text] for text in texts) < n_rows
    if (is_mostly_empty or len(texts) > _MOST_SENTENCES) and 2 * sum(map(_is_sentence, texts)) > len(texts):
        return "sentences, as free text does"
    return None


def unit_of(seen: Spellings) -> str | None:
    """The unit or currency beside the number in most of a column's values, if there is one."""
    matches = filter(None, map(_WITH_UNIT.fullmatch, seen.counts))
    units = Counter((match[1] or match[2]).strip() for match in matches)
    return next((unit for unit, count in units.items() if 2 * count > len(seen.counts)), None)


def _are_grouped_digits(texts: list[str]) -> bool:
    """Whether most values are like 555-0125 or 123-45-6789, and neither dates nor ranges."""
    grouped = filter(_DIGIT_GROUPS.fullmatch, map(str.strip, texts))
    long = [text for text in grouped if sum(map(str.isdigit, text)) >= _LEAST_DIGITS and not _is_range(text)]
    if 2 * len(long) <= len(texts):
        return False
    dates = read_dates(long)
    return 2 * int(np.count_nonzero(~np.isfinite(dates.day_first) & ~np.isfinite(dates.month_first))) > len(texts)


def _is_range(text: str) -> bool:
    """Whether it is a short span such as 2019/2020, or one with round ends such as 10000-19999."""
    if not (match := _RANGE.fullmatch(text)):
        return False
    low, high = map(int, match.groups())
    return low < high and (high - low <= 10 or (low % 10 in (0, 1) and high % 10 in (0, 9)))


def _is_sentence(text: str) -> bool:
    return len(text.split()) >= (3 if text.endswith((".", "!", "?")) else 6)
