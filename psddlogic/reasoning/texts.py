"""Random text for a pattern in RE2's syntax."""

from __future__ import annotations

import re
import string
from functools import lru_cache
from random import Random
from typing import NamedTuple

from psddlogic.columns.patterns import compiled_pattern
from psddlogic.errors import RuleError

_OPEN_REPEATS = 8  # How far a repeat such as * or + may go past its least count.
_ALPHABETS = (string.ascii_letters + string.digits, string.punctuation + " ")  # Tried before all other characters.
_TOKEN = re.compile(
    r"""(?P<skip>\(\?[imsU-]+\) | [$^] | \\[AbBz])
    | (?P<open>\((?:\?(?:P?<\w+> | [imsU-]*:))?)
    | (?P<repeat>[*+?] | \{(?P<least>\d+)(?P<comma>,(?P<most>\d*))?\})\??
    | \\Q(?P<quoted>.*?)(?:\\E|\Z)
    | \[\^?\]?(?:\[:\^?\w+:\] | \\. | [^\]])*\] | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)


class _Repeat(NamedTuple):
    """One of some characters, or of some alternative sequences, so many times."""

    part: str | list[list[_Repeat]]
    least: int = 1
    most: int = 1


def drawn_text(pattern: str, rng: Random) -> str:
    """A random text that has the structure of a valid pattern. Anchors and flags are left aside, so test it."""
    letters, pending = [], [_parsed(pattern)]
    while pending:
        part, least, most = pending.pop()
        for _ in range(rng.randint(least, most) if part else 0):
            if isinstance(part, str):
                letters.append(rng.choice(part))
            else:
                pending += reversed(rng.choice(part))
    return "".join(letters)


@lru_cache(maxsize=256)
def _parsed(pattern: str) -> _Repeat:
    """The structure of a valid pattern. What each single character may be is left to RE2."""
    groups: list[list[list[_Repeat]]] = [[[]]]  # Those that are open, each with its alternatives so far.
    for token in _TOKEN.finditer(pattern):
        sequence = groups[-1][-1]
        if token["open"]:
            groups.append([[]])
        elif token[0] == ")":
            closed = groups.pop()
            groups[-1][-1].append(_Repeat(closed))
        elif token[0] == "|":
            groups[-1].append([])
        elif token["repeat"] and sequence:
            least = int(token["least"] or token["repeat"] == "+")
            is_open = token["repeat"] in "*+" or token["comma"] == ","
            most = least + _OPEN_REPEATS if is_open else int(token["most"] or token["least"] or 1)
            sequence[-1] = _Repeat(sequence[-1].part, least, min(most, least + 4 * _OPEN_REPEATS))
        elif token["quoted"] is not None:
            sequence += map(_Repeat, token["quoted"])
        elif not token["skip"] and not token["repeat"]:
            sequence.append(_Repeat(_characters(token[0])))
    return _Repeat(groups[0])


@lru_cache(maxsize=1024)
def _characters(atom: str) -> str:
    """The characters that a pattern for one character matches. They are letters and digits if it allows many."""
    if len(atom) == 1 and atom != ".":
        return atom
    try:
        pattern = compiled_pattern(atom)
    except RuleError:
        return ""
    plain, signs = (b"".join(pattern.findall(alphabet.encode())).decode() for alphabet in _ALPHABETS)
    if plain or signs:
        return str(plain if len(plain) >= len(string.digits) else plain + signs)
    return str(b"".join(pattern.findall("".join(map(chr, range(1, 0xD800))).encode())).decode())
