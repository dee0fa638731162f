"""The tokens of the rule language."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from itertools import pairwise

from psddlogic.errors import RuleError

# Anything but white space, ASCII punctuation, typographic quotes and logical signs, so any script works.
_LETTER = r"[^\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f\s\u2010-\u201f→↔⇒⇔¬∧∨≤≥≠\u2212]"  # noqa: RUF001
PLAIN_NAME = re.compile(rf"{_LETTER}+(?:\.{_LETTER}+)*")

_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<end>(?:;\s*)?(?:\#.*)?$)
    | (?P<date>(?:[0-9]+-[0-9]+(?:-[0-9]+)?|[0-9]{{4}}/[0-9]{{1,2}}/[0-9]{{1,2}}|(?:[0-9]{{1,2}}/){{2}}[0-9]{{4}})
               (?:(?:T|[ ](?=[0-9]+:))[0-9][0-9:.]*(?:Z|[-+][0-9:]+)?)?)
    | (?P<clock>[0-9]+(?::[0-9]+)+(?:\.[0-9]+)?)
    | (?P<number>[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}|\.|:[0-9]))
    | (?P<word>{_LETTER}+(?:[-.]{_LETTER}+)*)
    | (?P<quoted>`(?:[^`]|``)*+`)
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]
                |\u2018[^\u2019]*\u2019)
    | (?P<sign><->|<=>|->|=>|==|!=|<>|<=|>=|\*\*|&&|\|\||\S)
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
    "\N{MINUS SIGN}": "-",
}
_ESCAPE = re.compile(r"""\\(["'\\])""")  # Any other backslash stands for itself, as patterns need.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?P<zone>[-+Z].*)?)?")
_CLOCK = re.compile(r"([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]{1,6})?))?")
GROUPED = r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"  # A number with commas between its thousands.
_PADDED = r"(?<![^,])[-+]?[1-9][0-9]{0,2},(?:[0-9]{2},)*0[0-9]{2}(?![0-9])"  # As in 1,050: no member starts with 0.
MAX_DIGITS = 400  # More than the largest float has, and fewer than Python's int() refuses.


@dataclass(slots=True)
class Token:
    """One word, sign or constant."""

    kind: str  # word, quoted, string, number, date, clock, sign or end.
    text: str  # Without its quotes.
    place: int  # Counts from 0.
    sign: str = ""  # The operator, keyword or function that it could be, in lower case.


class RuleSyntaxError(RuleError):
    """A syntax error, with its place in the line."""

    def __init__(self, message: str, place: int = 0) -> None:
        super().__init__(message)
        self.place = place


class AmbiguousError(RuleSyntaxError):
    """Text that has two readings."""


def tokens(line: str, place: int = 0) -> list[Token]:
    """The tokens of one line from `place` on. The last has kind `end`."""
    words: list[Token] = []
    for match in _TOKEN.finditer(line, place):
        kind = str(match.lastgroup)
        text, start = match[kind], match.start(kind)
        if kind == "end" and words and text.startswith("#"):
            _refuse_attached_comment(words[-1], line, match.start(), start)
        elif kind == "quoted":
            text = text[1:-1].replace("``", "`")
        elif kind == "string":
            text = _ESCAPE.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
        elif kind == "sign":
            if text in "`\"'\u201c\u2018":
                raise RuleSyntaxError(f"The quote {text} is never closed.", start)
            text = _SIGNS.get(text, text)
        words.append(Token(kind, text, start, text.lower() if kind in ("sign", "word") else ""))
        if kind == "end":
            break
    return words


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


def date_of(token: Token) -> str:
    """The ISO text of a date token. Anything else that looks like a date is such a token too, and is refused."""
    if not (iso := _ISO_DATE.fullmatch(token.text)):
        raise RuleSyntaxError(
            f"{token.text[:40]} is not an ISO date. Write a date as 2020-01-31 or 2020-01-31T09:30:00, and arithmetic "
            "with a space on each side of its signs.",
            token.place,
        )
    if iso["zone"]:
        raise RuleSyntaxError("A time in a rule has no zone. It is read in the zone of its column.", token.place)
    try:
        datetime.fromisoformat(token.text)
    except ValueError as error:
        raise RuleSyntaxError(f"There is no date {token.text}: {error}.", token.place) from None
    return token.text.replace(" ", "T")


def seconds_of(token: Token) -> float:
    """The seconds in a clock token, which is a time of day or a duration."""
    clock = _CLOCK.fullmatch(token.text)
    if not clock:
        raise RuleSyntaxError(
            f"{token.text[:40]} is not a time. Write hours and minutes as 08:30, or with seconds as 21:05:30.",
            token.place,
        )
    seconds = 3600 * int(clock[1]) + 60 * int(clock[2]) + Fraction(clock[3] or 0)
    return int(seconds) if seconds.denominator == 1 else float(seconds)


def refuse_commas_in_numbers(members: list[Token]) -> None:
    """Refuse a set whose commas may mark thousands, as in {1,500}, or decimals, as in {1,5, 2,5}."""
    runs = [members[:1]]  # Numbers with only a comma between them.
    for last, token in pairwise(members):
        if last.kind == token.kind == "number" and token.place == last.place + len(last.text) + 1:
            runs[-1].append(token)
        else:
            runs.append([token])
    if len(runs) == len(members):
        return
    joined = [(",".join(token.text for token in run), run[0].place) for run in runs if len(run) > 1]
    decimals = len(joined) > 1 and all(re.fullmatch(r"[-+]?[0-9]+,[0-9]+", text) for text, _ in joined)
    codes = len(runs) == 1 and all(re.fullmatch(r"[0-9]{3}", token.text) for token in members)  # {200,301,404}
    for text, place in joined:
        if re.search(_PADDED, text) or (not codes and re.fullmatch(rf"(?:{GROUPED}(?:,|$))++", text)):
            whole = re.sub(r",(?=[0-9]{3}(?![0-9]))", "", text).replace(",", ", ")
        elif decimals:
            whole = text.replace(",", ".")
        else:
            continue
        raise AmbiguousError(
            f"{text[:40]} reads two ways. Write {whole[:40]} if a comma is part of a number, or "
            f"{text.replace(',', ', ')[:40]} if each one separates two.",
            place,
        )
