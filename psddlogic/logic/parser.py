"""The rule language. Text is parsed by operator precedence, without recursion, and never evaluated."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from psddlogic.errors import RuleError, option, suggestion
from psddlogic.logic.faults import raise_all
from psddlogic.logic.formula import Formula, FormulaBuilder, count_bounds
from psddlogic.logic.tokens import RuleSyntaxError, Token, number_of, tokens

PRECEDENCE = {"equivalent": 1, "implies": 2, "or": 3, "xor": 4, "and": 5, "not": 6}
KEYWORDS = frozenset({"not", "and", "xor", "or", "in", "true", "false"})

_CONNECTIVES = {"<->": "equivalent", "->": "implies", "|": "or", "^": "xor", "&": "and"}
_CONNECTIVES |= {word: word for word in ("or", "xor", "and")}
_COUNTS = ("exactly", "at_most", "at_least")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_RULE_NAME = re.compile(r"""\s*+(?:`((?:[^`]|``)++)`\s*|"([^"]+)"\s*|((?:(?!<>)[^`"#:=≠{])++)):""")
_ARITHMETIC = "Arithmetic is not supported. Compute the value as a column of its own, and compare that."
_GROUPED = r"[-+]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"  # A number with commas between its thousands.
_PADDED = r"(?<![^,])[-+]?[1-9][0-9]{0,2},(?:[0-9]{2},)*0[0-9]{2}(?![0-9])"  # As in 1,050: no member starts with 0.


def parse_formula(text: str) -> Formula:
    """One formula, which may run over several lines."""
    line = re.sub(r"[\r\n]", " ", text)
    if "#" in text and len(text.strip().splitlines()) > 1:
        raise RuleError(
            "A formula of several lines cannot hold comments." + option(" Constraints.parse reads a rule a line.")
        )
    return _parse(line, tokens_from=0, where="")


def parse_rules(text: str, source: str = "") -> list[tuple[str | None, Formula]]:
    """Each rule's name if it has one, and its formula. One error lists all faulty lines, under the name `source`."""
    faults: list[str] = []
    rules = parse_lines(text, source, faults)
    raise_all(faults)
    return rules


def parse_lines(text: str, source: str, faults: list[str]) -> list[tuple[str | None, Formula]]:
    """The rules on the lines that parse. What is wrong with the others is added to `faults`."""
    rules: list[tuple[str | None, Formula]] = []
    first_use: dict[str, int] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        if line.lstrip()[:1] in ("", "#"):
            continue
        where = f"{source}, line {number}" if source else f"Line {number}"
        name, start = None, 0
        if named := _RULE_NAME.match(line):
            name, start = (named[1] or named[2] or named[3]).replace("``", "`").strip(), named.end()
            if first_use.setdefault(name, number) != number:
                faults.append(f"{where}: The name {name!r} is already used on line {first_use[name]}.")
            where += f" (rule {name!r})"
        try:
            rules.append((name, _parse(line, start, f"{where}: ")))
        except RuleError as error:
            faults.append(str(error))
    return rules


def _parse(line: str, tokens_from: int, where: str) -> Formula:
    try:
        return _Parser(tokens(line, tokens_from)).formula()
    except RuleSyntaxError as error:
        start = max(0, error.place - 50)
        shown = "".join(c if c.isprintable() else " " for c in line[start : error.place + 30])
        message = str(error)
        for number in re.finditer(rf"(?<![\w.]){_GROUPED}(?![0-9])", line):
            if number.start() <= error.place < number.end() and type(error) is RuleSyntaxError:
                message = f"A number cannot hold a comma. Write {number[0].replace(',', '')[:40]}, or a decimal point."
        raise RuleError(f"{where}{message}\n    {shown}\n    {' ' * (error.place - start)}^") from None


class _AmbiguousError(RuleSyntaxError):
    """Text that has two readings."""


@dataclass
class _OpenOperator:
    """An operator or open bracket that waits for its last operand. `k` is the bound of a count."""

    op: str
    token: Token
    arity: int = 1
    k: int = 0


class _Parser:
    """The shunting-yard algorithm, with a stack of operands and one of operators."""

    def __init__(self, words: list[Token]) -> None:
        self._tokens = words[::-1]
        self._builder = FormulaBuilder()
        self._operands: list[int] = []
        self._pending: list[_OpenOperator] = []

    def formula(self) -> Formula:
        while True:
            self._operand()
            token = self._next()
            while _sign(token) == ")":
                self._close(token)
                token = self._next()
            if token.kind == "end":
                break
            self._operator(token)
        self._reduce(0)
        if self._pending:
            raise RuleSyntaxError("This bracket is never closed.", self._pending[-1].token.place)
        return self._builder.build(self._operands[0])

    def _next(self) -> Token:
        return self._tokens.pop() if len(self._tokens) > 1 else self._tokens[0]

    def _ahead(self, distance: int = 0) -> str:
        return _sign(self._tokens[max(0, len(self._tokens) - 1 - distance)])

    def _expect(self, *signs: str) -> str:
        token = self._next()
        if _sign(token) not in signs:
            raise _unexpected(token, " or ".join(map(repr, signs)))
        return _sign(token)

    def _operand(self) -> None:
        """Read any prefixes, then one atom."""
        while True:
            token = self._next()
            sign = _sign(token)
            if sign in ("~", "not"):
                self._pending.append(_OpenOperator("not", token))
            elif sign == "(":
                self._pending.append(_OpenOperator("(", token))
            elif token.kind == "word" and sign in _COUNTS and self._ahead() == "(":
                self._next()
                k = self._next()
                if k.kind != "number" or not k.text.isdigit():
                    raise _unexpected(k, f"a whole number as the first argument of {sign}")
                self._expect(",")
                self._pending.append(_OpenOperator(sign, token, k=int(number_of(k))))
            else:
                self._operands.append(self._atom(token))
                return

    def _operator(self, token: Token) -> None:
        if _sign(token) == ",":
            self._reduce(0)
            if not self._pending or self._pending[-1].op not in _COUNTS:
                raise RuleSyntaxError(
                    "A comma is out of place. Join formulas with 'and', and write decimals with a point.",
                    token.place,
                )
            self._pending[-1].arity += 1
            return
        op = _CONNECTIVES.get(_sign(token))
        if op is None:
            hint = " Put a name with spaces or signs in `backticks`." if token.kind != "string" else ""
            raise _unexpected(token, "an operator such as 'and', 'or' or '->'", hint)
        self._reduce(PRECEDENCE[op])
        if op in ("and", "or", "xor") and self._pending and self._pending[-1].op == op:
            self._pending[-1].arity += 1
        else:
            self._pending.append(_OpenOperator(op, token, arity=2))

    def _close(self, token: Token) -> None:
        self._reduce(0)
        if not self._pending:
            raise RuleSyntaxError("This bracket was never opened.", token.place)
        if self._pending[-1].op == "(":
            self._pending.pop()
        else:
            self._apply()

    def _reduce(self, precedence: int) -> None:
        """Apply the waiting operators that bind tighter than `precedence`."""
        while self._pending and PRECEDENCE.get(self._pending[-1].op, 0) > precedence:
            self._apply()

    def _apply(self) -> None:
        pending = self._pending.pop()
        args = self._operands[-pending.arity :]
        del self._operands[-pending.arity :]
        if pending.op in _COUNTS:
            self._operands.append(self._builder.add("count", args, count_bounds(pending.op, pending.k, len(args))))
        else:
            self._operands.append(self._builder.add(pending.op, args))

    def _atom(self, token: Token) -> int:
        if token.kind in ("number", "string"):
            return self._value_first(token)
        if _sign(token) in ("true", "false"):
            return self._builder.constant(_sign(token) == "true")
        if token.kind == "word" and self._ahead() == "(":
            if _sign(token) != "blank":
                hint = suggestion(token.text, (*_COUNTS, "blank"))
                raise RuleSyntaxError(f"There is no function {token.text!r}.{hint}", token.place)
            self._next()
            name = _name(self._next())
            self._expect(")")
            return self._builder.add("blank", data=name)
        name = _name(token)
        if self._ahead() in _MIRRORED:
            return self._comparison(token, _sign(self._next()), self._next())
        if self._ahead() == "in":
            return self._membership(name)
        if self._ahead() == "not" and self._ahead(1) == "in":
            self._next()
            return self._builder.add("not", [self._membership(name)])
        return self._builder.add("var", data=name)

    def _value_first(self, value: Token) -> int:
        """`18 <= age`, or the range `18 <= age < 65`."""
        if self._ahead() not in _MIRRORED:
            raise _unexpected(value, "a variable", f" If it is a name, write `{value.text}`.")
        relation, column = _MIRRORED[_sign(self._next())], self._next()
        gate = self._comparison(column, relation, value)
        if self._ahead() in _MIRRORED:
            gate = self._builder.add("and", [gate, self._comparison(column, _sign(self._next()), self._next())])
        return gate

    def _comparison(self, column: Token, relation: str, token: Token) -> int:
        name = _name(column)
        if relation in ("==", "!=") and _sign(token) in ("true", "false"):
            gate = self._builder.truth(name, _sign(token) == "true")
        elif isinstance(value := _value(token), str) and relation not in ("==", "!="):
            raise RuleSyntaxError(f"Text has no order, so {relation} needs a number.", token.place)
        elif not isinstance(value, str) and column.kind == "word" and "-" in name:
            raise RuleSyntaxError(f"{_ARITHMETIC} If it is a name, write `{name}`.", column.place)
        elif relation in ("==", "!="):
            gate = self._builder.add("in", data=(name, (value,)))
        else:
            gate = self._builder.add("compare", data=(name, relation, value))
        return self._builder.add("not", [gate]) if relation == "!=" else gate

    def _membership(self, name: str) -> int:
        self._next()
        self._expect("{")
        members = [self._next()]
        values = [_value(members[0])]
        while self._expect(",", "}") == ",":
            if self._ahead() != "}":
                members.append(self._next())
                values.append(_value(members[-1]))
        _refuse_commas_in_numbers(members)
        return self._builder.add("in", data=(name, tuple(dict.fromkeys(values))))


def _refuse_commas_in_numbers(members: list[Token]) -> None:
    """Refuse a set whose commas may mark thousands, as in {1,500}, or decimals, as in {1,5, 2,5}."""
    runs = [members[:1]]  # Numbers with only a comma between them.
    for last, token in pairwise(members):
        if last.kind == token.kind == "number" and token.place == last.place + len(last.text) + 1:
            runs[-1].append(token)
        else:
            runs.append([token])
    joined = [(",".join(token.text for token in run), run[0].place) for run in runs if len(run) > 1]
    decimals = len(joined) > 1 and all(re.fullmatch(r"[-+]?[0-9]+,[0-9]+", text) for text, _ in joined)
    codes = len(runs) == 1 and all(re.fullmatch(r"[0-9]{3}", token.text) for token in members)  # {200,301,404}
    for text, place in joined:
        if re.search(_PADDED, text) or (not codes and re.fullmatch(rf"(?:{_GROUPED}(?:,|$))++", text)):
            whole = re.sub(r",(?=[0-9]{3}(?![0-9]))", "", text).replace(",", ", ")
        elif decimals:
            whole = text.replace(",", ".")
        else:
            continue
        raise _AmbiguousError(
            f"{text[:40]} reads two ways. Write {whole[:40]} if a comma is part of a number, or "
            f"{text.replace(',', ', ')[:40]} if each one separates two.",
            place,
        )


def _sign(token: Token) -> str:
    """The operator or keyword that a token could be, in any letter case."""
    return token.text.lower() if token.kind in ("sign", "word") else ""


def _name(token: Token) -> str:
    # Only lower-case keywords are refused. No operator can stand here, so OR or IN is a column's name.
    if token.kind not in ("word", "quoted") or not token.text or (token.kind == "word" and token.text in KEYWORDS):
        raise _unexpected(token, "a variable")
    return token.text


def _value(token: Token) -> str | float:
    if token.kind == "number":
        return number_of(token)
    if token.kind in ("word", "quoted"):
        raise RuleSyntaxError(
            f'A column can be compared only with a constant, not with another column. Write "{token.text}" if it '
            "is text, or use <-> between Booleans.",
            token.place,
        )
    if token.kind != "string":
        raise _unexpected(token, "a number or text in quotes")
    if not token.text.strip():
        raise RuleSyntaxError("Test for an empty cell with blank(column).", token.place)
    return token.text


def _unexpected(token: Token, wanted: str, hint: str = "") -> RuleSyntaxError:
    if token.kind in ("sign", "number") and token.text[0] in "+-*/%" and token.text != "->":
        return RuleSyntaxError(f"{_ARITHMETIC}{hint}", token.place)
    found = "the end of the rule" if token.kind == "end" else repr(token.text[:40])
    return RuleSyntaxError(f"Expected {wanted}, but found {found}.{hint}", token.place)
