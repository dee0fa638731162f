"""One clause of a requirement. Commas make a list, which its last word joins.

Whatever stands between two such signs is a course, or else a condition.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from psddlogic.errors import RuleError
from psddlogic.spaces.courses.needs import as_needs, course_key
from psddlogic.spaces.courses.vocabulary import (
    CODE,
    CONDITIONS,
    NUMBERS,
    SURE_CONDITIONS,
    TOKENS,
    TOKENS_AMONG_TITLES,
    WAIVERS,
    WILDCARD,
)

ANY_CODE = re.compile(r"\b[A-Z][A-Za-z&]+[ -]?\d{2,}")
_SHORT = re.compile(r"\d{1,5}[A-Z]{0,3}")  # The second in "MAT 101 or 102".
_PROSE = re.compile(r"[/+\n]|\b(with|better|higher|concurrent(ly)?|either|of the following|both)\b", re.IGNORECASE)


class Phrase(NamedTuple):
    """A course with its `marks`, a condition, or `and`, `or`, `not`, `count` or `credits` of other parts."""

    op: str
    parts: tuple[Phrase, ...] = ()
    name: str = ""
    marks: tuple[str, ...] = ()  # As in square brackets: a grade, "concurrent" or "strict".
    least: float = 0

    @property
    def is_waiver(self) -> bool:
        """Whether it is a consent or an equivalent, which can stand in for a whole requirement."""
        return (
            bool(WAIVERS.search(self.name))
            if self.op == "condition"
            else self.op == "or" and all(p.is_waiver for p in self.parts)
        )


class _Word(NamedTuple):
    kind: str
    text: str


class CourseNames:
    """A catalogue's `courses` by their `course_key`, their `subjects`, and whether they `are_codes`."""

    def __init__(self, courses: Mapping[str, str]) -> None:
        self.courses = courses
        # Only among codes can any prose be told from a course.
        self.are_codes = 2 * sum(bool(re.search(r"\d", key)) and len(key) < 20 for key in courses) > len(courses)
        self.subjects = {re.sub(r"\d.*", "", key) for key in courses}


def joined(op: str, parts: Sequence[Phrase]) -> Phrase:
    """Some parts with `and` or `or` between them."""
    return parts[0] if len(parts) == 1 else Phrase(op, tuple(parts))


class ClauseParser:
    """One clause. Words such as "a grade of C or better in" hold for the rest of it, or of their bracket."""

    def __init__(self, names: CourseNames, text: str, own: str) -> None:
        self._names, self._own, self._subject = names, own, ""
        self._tokens = self._scanned(text)[::-1]
        self._grade: tuple[str, ...] = ()
        self._timing: tuple[str, ...] = ()
        self._graded: list[bool] = []  # For each course so far, whether it has a grade.
        self._uses_signs, self._has_conditions = "|" in text, bool(CONDITIONS.search(text))

    def _scanned(self, text: str) -> list[_Word]:
        tokens, position = list[_Word](), 0
        # A credit count such as "12 credits of" is prose, unless courses follow. Among titles any words may be one.
        pattern = TOKENS if self._names.are_codes else TOKENS_AMONG_TITLES
        for match in (*pattern.finditer(text), None):
            if words := text[position : match.start() if match else None].strip():
                # "junior or senior standing" is one condition, and so is "consent of instructor and adviser".
                if (
                    len(tokens) > 1
                    and tokens[-2].kind == "words"
                    and tokens[-1].kind in ("and", "or")
                    and self._are_one(tokens[-2].text, words)
                ):
                    words = f"{tokens.pop(-2).text} {tokens.pop().kind} {words}"
                tokens.append(_Word("words", words))
            if match:
                assert match.lastgroup is not None
                tokens.append(_Word(match.lastgroup.rstrip("_"), match[match.lastgroup]))
                position = match.end()
        return tokens

    def _are_one(self, first: str, second: str) -> bool:
        if not self._names.are_codes or any(
            re.search(r"\d{2}|\*", text) or CODE.fullmatch(text) or self._is_listed(text) for text in (first, second)
        ):
            return False
        is_whole = [
            bool(CONDITIONS.search(text)) and (" " in text or bool(WAIVERS.search(text))) for text in (first, second)
        ]
        return not all(is_whole) and not WAIVERS.search(second)

    def _is_listed(self, name: str) -> bool:
        return course_key(str(as_needs(name).course)) in self._names.courses

    def _ahead(self, distance: int = 0) -> str:
        return self._tokens[-1 - distance].kind if distance < len(self._tokens) else "end"

    def _takes(self, kind: str) -> bool:
        is_next = self._ahead() == kind
        del self._tokens[len(self._tokens) - is_next :]
        return is_next

    def whole(self) -> Phrase:
        """The clause's meaning."""
        part = self._list()
        if self._ahead() == "each":
            part = marked(part, [self._tokens.pop().text])
        if self._tokens:
            raise RuleError(f"It has {self._tokens[-1].text!r} where the grammar has no place for it.")
        return part

    def _list(self) -> Phrase:
        """Items between commas."""
        items, words = [self._chain()], list[str]()
        while self._takes("comma") and self._ahead() not in ("each", "end"):
            words.append(self._tokens.pop().kind if self._ahead() in ("and", "or") else "")
            items.append(self._chain())
        waivers = []
        while (
            len(items) > 1
            and words[-1] == "or"
            and items[-1][0].is_waiver
            and (len(words) == 1 or words[-2] or "and" in items[-2][1])
        ):
            waivers.append(items.pop()[0])
            words.pop()
        inside, word = set[str]().union(*(used for _, used in items)), words[-1] if words else "and"
        is_doubtful = (not word and "or" in inside) or (
            word == "or" and len(items) > 2 and ("and" in inside or items[-1][0].is_waiver)
        )
        if (
            is_doubtful
            or set(words) - {word, ""}
            or (word == "and" and len(items) > 2 and "" in words and "or" in items[-2][1])
        ):
            raise RuleError("A comma in it could mean 'and' or 'or'. Write the word, with brackets.")
        return joined("or", [joined(word or "and", [part for part, _ in items]), *reversed(waivers)])

    def _chain(self) -> tuple[Phrase, set[str]]:
        """Items between `and` and `or`, and which of the two words it has."""
        groups, used = [[self._item()]], set[str]()
        while self._ahead() in ("and", "or"):
            used.add(word := self._tokens.pop().kind)
            groups += [[]] * (word == "or")
            groups[-1] = [*groups[-1], self._item()]
        ends_in_waivers = all(len(group) == 1 and group[0].is_waiver for group in groups[1:])
        if len(used) == 2 and not ends_in_waivers and not self._uses_signs and self._names.are_codes:
            raise RuleError("It mixes 'and' with 'or', which catalogues mean in two ways. Use brackets.")
        return joined("or", [joined("and", group) for group in groups]), used

    def _item(self) -> Phrase:
        while self._ahead() in ("in_grade", "concurrent", "strict", "earlier", "filler"):
            kind, text = self._tokens.pop()
            if kind == "in_grade":
                self._grade = (text,)
            elif kind != "filler":
                self._timing = () if kind == "earlier" else (kind,)
        kind, text = self._tokens.pop() if self._tokens else ("end", "")
        if kind == "not":
            return Phrase("not", (self._item(),))
        if kind in ("count", "credits"):
            return self._choice(kind, NUMBERS.get(text.casefold()) or (float(text) if "." in text else int(text)))
        n_before = len(self._graded)
        if kind not in ("open", "words"):
            raise RuleError(f"A course is missing before {text!r}." if text else "A course is missing at its end.")
        return self._with_suffixes(self._bracket() if kind == "open" else self._named(text), n_before)

    def _bracket(self) -> Phrase:
        outside, part = (self._grade, self._timing), self._list()
        self._grade, self._timing = outside
        if not self._takes("close"):
            raise RuleError("A bracket is never closed.")
        return part

    def _with_suffixes(self, part: Phrase, n_before: int) -> Phrase:
        """A course or bracket with the words that follow it. The clause has `n_before` courses before it."""
        while True:
            if self._ahead() == "grade" and part.op != "condition":
                if self._ahead(1) in ("end", "comma", "close") and not all(self._graded[:n_before]):
                    raise RuleError("Its grade could be for the last course or for all. Write it as in MAT101 [C].")
                part = marked(part, [self._tokens.pop().text])
                self._graded[n_before:] = [True]
            elif self._ahead() == "alongside" and part.op != "condition":
                part = marked(part, ["concurrent"])
                self._tokens.pop()
            elif (self._ahead(), self._ahead(1)) == ("open", "or"):  # As in "MAT 101 (or MAT 111)".
                del self._tokens[-2:]
                part = Phrase("or", (part, self._bracket()))
            else:
                return part

    def _choice(self, kind: str, least: float) -> Phrase:
        """The list after "two of". It ends at an `and` that follows its `or`, or before a condition."""
        if self._is_bracketed_list():
            self._tokens.pop()
            choice = self._choice(kind, least)
            if not self._takes("close"):
                raise RuleError("Its list of choices holds more than courses.")
            return choice
        items, has_or = [self._item()], False
        while True:
            n_signs = (self._ahead() == "comma") + (self._ahead(self._ahead() == "comma") in ("and", "or"))
            word, after = self._ahead(n_signs - 1) if n_signs else "", self._ahead(n_signs)
            is_course = after == "open" or (
                after == "words" and not self._is_condition(self._tokens[-1 - n_signs].text)
            )
            if not n_signs or not is_course or (has_or and word != "or"):
                break
            if word == "and" and (kind == "credits" or len(items) > least):
                raise RuleError("Its last 'and' could end the list of choices, or belong to it. Use 'or', or brackets.")
            del self._tokens[-n_signs:]
            items.append(self._item())
            has_or |= word == "or"
        spread = (own for item in items for own in (item.parts if item.name == "*" else [item]))
        options = tuple({own._replace(name=course_key(own.name)): own for own in spread}.values())
        if any(option.op == "condition" for option in options):
            raise RuleError("It counts what is no course.")
        return joined("or", options) if (kind, least) == ("count", 1) else Phrase(kind, options, least=least)

    def _is_bracketed_list(self) -> bool:
        """Whether the bracket ahead holds the choices, as in "one of (A, B)", and is not the first of them."""
        depth, has_comma = 0, False
        for distance, (kind, _) in enumerate(reversed(self._tokens)):
            depth += (kind == "open") - (kind == "close")
            has_comma |= kind == "comma" and depth == 1
            if depth <= 0:
                is_last = self._ahead(distance + 1) not in ("comma", "or")
                if distance and has_comma and not is_last and "open" in map(self._ahead, (distance + 2, distance + 3)):
                    raise RuleError("Its brackets could each be a list of choices, or one choice. Use 'and' or 'or'.")
                return distance > 0 and (has_comma or is_last)
        return False

    def _is_condition(self, text: str) -> bool:
        words = CONDITIONS if self._names.are_codes else SURE_CONDITIONS
        is_prose = words.search(text) and not CODE.fullmatch(text) and not ANY_CODE.search(text)
        return bool(is_prose) and not self._is_listed(text)

    def _named(self, text: str) -> Phrase:
        """The course, wildcard, cross-listing or condition that some words name."""
        if self._is_condition(text):
            return Phrase("condition", name=text)
        name = str(as_needs(text).course)
        marks = tuple(re.findall(r"\[([^\]]+)\]", text[len(name) :]))
        self._graded.append(bool(self._grade or as_needs(text).grade))
        marks += (self._grade if as_needs(text).grade is None else ()) + self._timing
        if self._is_listed(name):
            names = [name]
        elif WILDCARD.fullmatch(name):
            pattern = re.compile(
                re.sub(r"[*x](?=[*x]*$)", r"\\d", re.escape(course_key(name)).replace(r"\*", "*")) + "[a-z]*"
            )
            matching = dict.fromkeys(own for key, own in self._names.courses.items() if pattern.fullmatch(key))
            parts = tuple(Phrase("course", name=own, marks=marks) for own in matching if own != self._own)
            if not parts and self._own:
                raise RuleError(f"No course of the catalogue matches {name}.")
            return Phrase("or", parts, name="*")
        elif _SHORT.fullmatch(name) and self._subject and self._names.are_codes:
            names = [self._subject + name]
        else:
            names = cross_listed(name) or [self._unlisted(name)]
        self._subject = re.sub(r"\d.*", "", names[-1])
        listed = dict.fromkeys(self._names.courses.get(course_key(own), own) for own in names)
        return joined("or", [Phrase("course", name=own, marks=marks) for own in listed])

    def _unlisted(self, name: str) -> str:
        """The name of a course that has no row."""
        has_known_subject = (
            re.fullmatch(r"\D+\d+[A-Z]*", name) and re.sub(r"\d.*", "", course_key(name)) in self._names.subjects
        )
        if self._names.are_codes:
            # Not the "U2" of "U2, U3 or U4 standing", nor the "30-1" of "Math 30 or 30-1".
            is_part = "" not in self._names.subjects if name[0].isdigit() else self._has_conditions
            if (
                CODE.fullmatch(name)
                or has_known_subject
                or (not is_part and re.fullmatch(r"(?=.*\d)[\w.-]{1,12}", name))
            ):
                return name
        elif not _PROSE.search(name) and not (name.isdecimal() and self._subject):
            return name
        raise RuleError(f"{name!r} is no course's code, and no known kind of condition.")


def marked(part: Phrase, marks: Sequence[str], name: str | None = None) -> Phrase:
    """The part with more marks on each of its courses, or on those of one name."""
    if part.op == "course" and name in (None, part.name):
        return part._replace(marks=(*part.marks, *marks))
    return part._replace(parts=tuple(marked(inner, marks, name) for inner in part.parts))


def cross_listed(name: str) -> list[str]:
    """The codes in "COS 126/EGR 126" or in "COS/EGR 126". Nothing for "PHY 5/5L", which may mean both."""
    *firsts, last = (piece.strip() for piece in name.split("/"))
    number = re.sub(r"^[^\d\s-]*", "", last)
    codes = [*(piece + number if piece.isalpha() else piece for piece in firsts), last]
    subjects = {re.sub(r"\d.*", "", course_key(code)) for code in codes}
    return codes if firsts and all(map(CODE.fullmatch, codes)) and len(subjects) == len(codes) else []
