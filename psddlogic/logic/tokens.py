"""The tokens of the rule language."""

import math
import re
from typing import NamedTuple

from psddlogic.errors import RuleError

# Anything but white space, ASCII punctuation, typographic quotes and logical signs, so any script works.
_LETTER = r"[^\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f\s\u2010-\u201f→↔⇒⇔¬∧∨≤≥≠\u2212]"  # noqa: RUF001
PLAIN_NAME = re.compile(rf"{_LETTER}+(?:\.{_LETTER}+)*")

_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<end>(?:;\s*)?(?:\#.*)?$)
    | (?P<number>[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}|\.))
    | (?P<word>{_LETTER}+(?:[-.]{_LETTER}+)*)
    | (?P<quoted>`(?:[^`]|``)*+`)
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]
                |\u2018[^\u2019]*\u2019)
    | (?P<sign><->|<=>|->|=>|==|!=|<>|<=|>=|&&|\|\||\S)
    )""",
    re.VERBOSE,
)
_SIGNS = {
    "<=>": "<->",
    "↔": "<->",
    "⇔": "<->",
    "=>": "->",
    "→": "->",
    "⇒": "->",
    "&&": "&",
    "∧": "&",
    "||": "|",
    "\N{LOGICAL OR}": "|",
    "!": "~",
    "¬": "~",
    "=": "==",
    "<>": "!=",
    "≠": "!=",
    "≤": "<=",
    "≥": ">=",
}
MAX_DIGITS = 400  # More than the largest float has, and fewer than Python's int() refuses.


class Token(NamedTuple):
    """`kind` is word, quoted, string, number, sign or end; `text` has no quotes; `place` counts from 0."""

    kind: str
    text: str
    place: int


class RuleSyntaxError(RuleError):
    """A syntax error, with its place in the line."""

    def __init__(self, message: str, place: int = 0) -> None:
        super().__init__(message)
        self.place = place


def tokens(line: str, place: int = 0) -> list[Token]:
    """The tokens of one line from `place` on. The last has kind `end`."""
    found: list[Token] = []
    while match := _TOKEN.match(line, place):
        kind = str(match.lastgroup)
        text, start, place = match[kind], match.start(kind), match.end()
        if kind == "end" and found and text.startswith("#"):
            _refuse_attached_comment(found[-1], line, match.start(), start)
        elif kind == "quoted":
            text = text[1:-1].replace("``", "`")
        elif kind == "string":
            text = re.sub(r"""\\(["'\\])""", r"\1", text[1:-1])
        elif kind == "sign":
            if text in "`\"'\u201c\u2018":
                raise RuleSyntaxError(f"The quote {text} is never closed.", start)
            text = _SIGNS.get(text, text)
        found.append(Token(kind, text, start))
        if kind == "end":
            break
    return found


def _refuse_attached_comment(last: Token, line: str, end: int, start: int) -> None:
    """Refuse a # that may belong to the token before it, as in `C#` and `item #3`."""
    numbered = last.kind == "word" and line[end:start] == " " and line[start + 1 : start + 2].isdigit()
    if numbered or (start == end and last.kind != "sign"):
        tail = re.split(r"[\s:,()]", line[start : start + 40])[0]
        name = line[last.place : start] + tail if last.kind in ("word", "number") else "C#"
        raise RuleSyntaxError(
            f"This # reads two ways. If it is part of a name, write the whole name in backticks, as in `{name[-60:]}`. "
            "If it starts a comment, put a space on each side of it.",
            start,
        )


def number_of(token: Token) -> float:
    """The value of a number token, as an exact integer where it is whole."""
    if len(token.text) > MAX_DIGITS or math.isinf(float(token.text)):
        raise RuleSyntaxError("This number is too large.", token.place)
    if token.text.lstrip("+-").isdigit():
        return int(token.text)
    value = float(token.text)
    return int(value) if value.is_integer() else value
