"""Values that are probably misspellings of each other."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

_SHORTEST, _LONGEST = 4, 60  # Shorter values are codes, such as CS and CA. Longer ones are prose.
_DASH = "[-\N{HYPHEN}-\N{HORIZONTAL BAR}]"
_RANGE = re.compile(rf"(?<=\d)\s*{_DASH}\s*(?=\d)")
_INNER_HYPHEN = re.compile(rf"(?<=[^\W\d]){_DASH}(?=[^\W\d]{{2}})")
# Codes tell similar values apart: numbers, single letters, Roman numerals, and signs as in C# or A-.
_CODE = re.compile(r"[-<>=]*\d+|\b[^\W\d]\b|\b[ivx]+\b|[+#]|-$")


class Vocabulary:
    """Known values, indexed by what is left of each when one letter is deleted.

    Two values share such a key if one letter was added, lost, changed or swapped with its neighbour.
    """

    def __init__(self, values: Iterable[str]) -> None:
        self._values: dict[tuple[str | None, str], list[str]] = {}
        for value in values:
            for key in _keys(value):
                self._values.setdefault(key, []).append(value)

    def near(self, value: str) -> str | None:
        """Another known value that differs only by one typo, or in letter case, accents or punctuation."""
        return next(iter(self._nearest(value)), None)

    def meant(self, value: str) -> str | None:
        """The known value that is `near`, unless another is as near."""
        nearest = self._nearest(value)
        return nearest[0] if len(nearest) == 1 else None

    def _nearest(self, value: str) -> list[str]:
        """The other known values with the same letters, or else those that are a typo away."""
        same_letters, *others = _keys(value)
        for keys in [same_letters], others:
            found = dict.fromkeys(known for key in keys for known in self._values.get(key, ()) if known != value)
            if found:
                return list(found)
        return []


def resembling(value: str, candidates: Iterable[str]) -> str | None:
    """A candidate that is a few typos away, or one typo from a short value. This finds more false matches."""
    codes, letters = _parts(value)
    others = {own[1]: other for other in candidates if (own := _parts(other))[0] == codes and other != value}
    # difflib's own cutoff only makes a short list. The tests below decide, and 0.8 allows about one letter in five.
    for match in difflib.get_close_matches(letters[:_LONGEST], others, n=5, cutoff=0.6):
        shorter, longer = sorted((letters, match), key=len)
        if shorter in longer:  # With two more letters, as "female" has beside "male", it is another word.
            is_near = len(shorter) > 1 and len(longer) - len(shorter) == 1
        else:
            is_near = sorted(letters) == sorted(match) or difflib.SequenceMatcher(a=letters, b=match).ratio() >= 0.8
        if is_near:
            return others[match]
    return None


def _plain(value: str) -> str:
    """The value in lower case, without accents, apostrophes, or hyphens inside it."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", value.casefold()) if not unicodedata.combining(c))
    return _INNER_HYPHEN.sub("", _RANGE.sub(".", re.sub("['\N{RIGHT SINGLE QUOTATION MARK}]", "", bare)))


def _parts(value: str) -> tuple[str, str]:
    """The codes in a value and its other letters. Codes must agree: "Grade A" is no misspelling of "Grade B"."""
    plain = _plain(value)
    return " ".join(_CODE.findall(plain)), re.sub(r"[\W_]", "", _CODE.sub("", plain))


def _keys(value: str) -> list[tuple[str | None, str]]:
    """The keys under which `Vocabulary` files a value."""
    codes, letters = _parts(value)
    keys: list[tuple[str | None, str]] = [(None, re.sub(r"[\s_]", "", _plain(value)))]
    if letters:
        keys.append((codes, letters))
    if _SHORTEST <= len(letters) <= _LONGEST:
        keys += [(codes, letters[:i] + letters[i + 1 :]) for i in range(len(letters))]
    return keys
