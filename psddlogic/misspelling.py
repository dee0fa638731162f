"""Values that are one slip of the keyboard apart."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

_SHORTEST, _LONGEST = 4, 60  # Shorter values are codes, such as CS and CA. Longer ones are prose.


class Vocabulary:
    """Known values, indexed by what is left of each when one letter is deleted.

    Two values share such a key if one letter was added, lost, changed or swapped with its neighbour.
    """

    def __init__(self, values: Iterable[str]) -> None:
        self._values: dict[tuple[str, str], list[str]] = {}
        for value in values:
            for key in _keys(value):
                self._values.setdefault(key, []).append(value)

    def near(self, value: str) -> str | None:
        """Another known value that differs only by one slip, or in letter case, accents or punctuation."""
        found = (known for key in _keys(value) for known in self._values.get(key, ()))
        return next((known for known in found if known != value), None)


def resembling(value: str, candidates: Iterable[str]) -> str | None:
    """A candidate that is a few slips away. One that holds the value, as "female" holds "male", is another word."""
    folded, codes = value.casefold(), _keys(value)[0][0]
    others = {other.casefold(): other for other in candidates}
    for match in difflib.get_close_matches(folded[:_LONGEST], others, cutoff=0.8):
        if match not in folded and folded not in match and _keys(match)[0][0] == codes:
            return others[match]
    return None


def _keys(value: str) -> list[tuple[str, str]]:
    """Numbers and one-letter words must agree, since "Grade A" is no misspelling of "Grade B"."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", value.casefold()) if not unicodedata.combining(c))
    code = r"[-<>=]*\d+|\b[^\W\d]\b|\b[ivx]+\b|[+#]|-$"
    codes, letters = " ".join(re.findall(code, plain)), re.sub(r"[\W_]", "", re.sub(code, "", plain))
    if not _SHORTEST <= len(letters) <= _LONGEST:
        return [(codes, letters or plain)]
    return [(codes, letters), *((codes, letters[:i] + letters[i + 1 :]) for i in range(len(letters)))]
