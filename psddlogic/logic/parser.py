"""The rule language: lines, the names of rules, and where a fault lies. Text is parsed, and never evaluated."""

from __future__ import annotations

import re
from collections import deque

from psddlogic.errors import RuleError
from psddlogic.logic.faults import raise_all
from psddlogic.logic.formula import Formula
from psddlogic.logic.grammar import Parser
from psddlogic.logic.tokens import GROUPED, RuleSyntaxError, Token, tokens

_LINE_BREAK = re.compile(r"\r\n?|\n")
_RULE_NAME = re.compile(r"""\s*+(?:`((?:[^`]|``)++)`\s*|"([^"]+)"\s*|((?:(?!<>)[^`"#:=≠{])++)):""")
_COLON_IN_FORMULA = re.compile(  # The first colon is in a time, or in the text of matches or has.
    r"\d{4}-\d\d-\d\d[T ]\d\d?:\d|\b(?i:matches|has)\s*\([^,():]*,\s*['\u2018\u201c\u201e]"
    r"|(?:^|[<>(,+*/^&|~!≤≥¬∧\u2228→⇒↔⇔\u2212]|(?<!\w)-|\b(?i:and|x?or|not)\s)\s*\d+:\d\d(?![\d.])"
)

_Line = tuple[int, str]  # With its number.


def parse_formula(text: str, is_term: bool = False) -> Formula:
    """One formula or term, which may run over several lines."""
    lines = _LINE_BREAK.split(text)
    line = " ".join([*map(_without_comment, lines[:-1]), lines[-1]])
    try:
        parser = Parser(tokens(line))
        return parser.term() if is_term else parser.formula()
    except RuleSyntaxError as error:
        raise RuleError(_shown(error, line, error.place)) from None


def parse_rules(text: str, source: str = "") -> list[tuple[str | None, Formula]]:
    """Each rule's name if it has one, and its formula. One error lists all faulty lines, under the name `source`."""
    faults: list[str] = []
    rules = parse_lines(text, source, faults)
    raise_all(faults)
    return rules


def parse_lines(text: str, source: str, faults: list[str]) -> list[tuple[str | None, Formula]]:
    """The rules that parse. What is wrong with the others is added to `faults`."""
    rules: list[tuple[str | None, Formula]] = []
    first_use: dict[str, int] = {}
    numbered = enumerate(_LINE_BREAK.split(text.removeprefix("\ufeff")), 1)
    rest = deque((number, line) for number, line in numbered if line.lstrip()[:1] not in ("", "#"))
    label = f"{source}, line" if source else "Line"
    while rest:
        number, line = rest.popleft()
        name, start = _rule_name(line)
        if name is not None and first_use.setdefault(name, number) != number:
            faults.append(f"{label} {number}: The name {name!r} is already used on line {first_use[name]}.")
        lines = [(number, line)]
        try:
            rules.append((name, _parse_rule(lines, start, rest)))
        except RuleSyntaxError as error:
            place, index = error.place, 0
            while index + 1 < len(lines) and place > len(lines[index][1]):
                place, index = place - len(lines[index][1]) - 1, index + 1
            number, line = lines[index]
            rule = "" if name is None else f" (rule {name!r})"
            faults.append(f"{label} {number}{rule}: {_shown(error, line, place)}")
    return rules


def _rule_name(line: str) -> tuple[str | None, int]:
    """The name that a line starts with, and where its formula starts."""
    named = _RULE_NAME.match(line)
    if not named:
        return None, 0
    if named[3] and not named[3].isidentifier() and _COLON_IN_FORMULA.search(line, 0, named.end() + 3):
        return None, 0
    return (named[1] or named[2] or named[3]).replace("``", "`").strip(), named.end()


def _parse_rule(lines: list[_Line], start: int, rest: deque[_Line]) -> Formula:
    """The formula on the one line in `lines`. If it is unfinished, the lines that finish it move there from `rest`."""
    words = tokens(lines[0][1], start)
    try:
        return Parser(words).formula()
    except RuleSyntaxError as error:
        depth, wants_operand = _progress(words, 0, True)
        # Without a name or an indent to show otherwise, the line may have been cut short, and would swallow a rule.
        if wants_operand and not depth and not start and rest and _could_be_next_rule(rest[0][1], lines[0][1]):
            raise RuleSyntaxError(f"{error} If the rule goes on, indent its next line.", error.place) from None
    while (depth > 0 or wants_operand) and rest and not _starts_a_rule(rest[0][1]):
        lines[-1] = lines[-1][0], lines[-1][1][: words[-1].place]
        lines.append(rest.popleft())
        try:
            words = tokens(lines[-1][1])
        except RuleSyntaxError:
            break  # It is raised again below, at its place in the whole rule.
        depth, wants_operand = _progress(words, depth, wants_operand)
    return Parser(tokens(" ".join(line for _, line in lines), start)).formula()


def _could_be_next_rule(line: str, before: str) -> bool:
    """Whether a line is a whole formula, and is indented no further than the one before."""
    try:
        Parser(tokens(line)).formula()
    except RuleSyntaxError:
        return False
    indent, indent_before = (len(text) - len(text.lstrip()) for text in (line.expandtabs(), before.expandtabs()))
    return indent <= indent_before


def _progress(words: list[Token], depth: int, wants_operand: bool) -> tuple[int, bool]:
    """After one more line: the number of open brackets, and whether an operator comes last."""
    for word in words[:-1]:
        depth += (word.sign in ("(", "{")) - (word.sign in (")", "}"))
        if word.kind == "sign":
            wants_operand = word.sign not in (")", "}") and word.sign[-1] in "({,<=>&|^~+-*/"
        elif word.sign != "not":  # Where an operand is due, OR and IN are names.
            wants_operand = not wants_operand and word.sign in ("and", "or", "xor", "in")
    return depth, wants_operand


def _starts_a_rule(line: str) -> bool:
    """Whether a line has a name, so that a bracket left open before it does not swallow the rest of the file."""
    if _rule_name(line)[0] is None:
        return False
    try:
        return any(word.sign == ":" for word in tokens(line))
    except RuleSyntaxError:
        return True


def _without_comment(line: str) -> str:
    try:
        return line[: tokens(line)[-1].place] if "#" in line else line
    except RuleSyntaxError:
        return line  # The fault is found again in the whole formula.


def _shown(error: RuleSyntaxError, line: str, place: int) -> str:
    """The message, and the line with a mark under the fault."""
    start = max(0, place - 50)
    shown = "".join(c if c.isprintable() else " " for c in line[start : place + 30])
    message = str(error)
    for number in re.finditer(rf"(?<![\w.]){GROUPED}(?![0-9])", line):
        if number.start() <= place < number.end() and type(error) is RuleSyntaxError:
            message = f"A number cannot hold a comma. Write {number[0].replace(',', '')[:40]}, or a decimal point."
    if not line[:place].strip() and re.match(r"(?:and|or|xor)\b|<?[-=]>|[+*/&|^<=>]", line[place:]):
        message += " To go on with a rule, end the line before with the operator, or put the rule in brackets."
    return f"{message}\n    {shown}\n    {' ' * (place - start)}^"
