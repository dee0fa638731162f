"""Text that repeats as categories do, or looks as if it could, but holds something else."""

from __future__ import annotations

import re
from collections import Counter

from psddlogic.columns.parsing import says_missing
from psddlogic.tables.spellings import Spellings

_IDENTIFIERS = {
    "e-mail addresses": re.compile(r"[^@\s]+@[\w-]+\.[\w.-]+"),
    "URLs": re.compile(r"(?i)(?:[a-z][a-z+]*://|www\.)\S+"),
    "UUIDs": re.compile(r"(?i)\{?[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}\}?"),
}
_MOST_SENTENCES = 20  # A question may offer so many answers that are sentences.
_NUMBER = r"[-+]?\d[\d.,' ]*"
_WITH_UNIT = re.compile(rf"[-+(]?([A-Z]{{0,2}}[$€£¥₹]|[A-Z]{{3}} ) ?{_NUMBER}\)?|{_NUMBER}([^\d\s.,]{{1,8}}[23.]?)")


def private_text(seen: Spellings, n_rows: int) -> str | None:
    """What a column holds that a model should not keep even if it repeats: identifiers or sentences. Or None."""
    texts = [] if seen.declared else [text for text in seen.counts if not says_missing(text)]
    for name, pattern in _IDENTIFIERS.items():
        if 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts):
            return name
    is_mostly_empty = 2 * sum(seen.counts[text] for text in texts) < n_rows
    if (is_mostly_empty or len(texts) > _MOST_SENTENCES) and 2 * sum(map(_is_sentence, texts)) > len(texts):
        return "sentences, as free text does"
    return None


def unit_of(seen: Spellings) -> str | None:
    """The unit or currency beside the number in most of a column's values, if there is one."""
    matches = filter(None, map(_WITH_UNIT.fullmatch, seen.counts))
    units = Counter((match[1] or match[2]).strip() for match in matches)
    return next((unit for unit, count in units.items() if 2 * count > len(seen.counts)), None)


def _is_sentence(text: str) -> bool:
    return len(text.split()) >= (3 if text.endswith((".", "!", "?")) else 6)
