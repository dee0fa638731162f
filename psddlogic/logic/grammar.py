"""One formula from its tokens, by operator precedence and without recursion."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from psddlogic.errors import RuleError, suggestion
from psddlogic.logic.days import comparison
from psddlogic.logic.declarations import DECLARING_FUNCTIONS, check_date_format
from psddlogic.logic.formula import DECLARATIONS, Formula, count_bounds
from psddlogic.logic.limits import WHOLE_RULES, TermBuilder, check_pattern, misplaced
from psddlogic.logic.operators import MIRRORED, OPERATORS, TIME_UNITS
from psddlogic.logic.tokens import (
    GROUPED,
    RuleSyntaxError,
    Token,
    date_of,
    number_of,
    refuse_commas_in_numbers,
    seconds_of,
)

PRECEDENCE = {"equivalent": 1, "implies": 2, "or": 3, "xor": 4, "and": 5, "not": 6, "relation": 7}
PRECEDENCE |= {"add": 8, "subtract": 9, "multiply": 10, "divide": 10, "negate": 11, "power": 12}
KEYWORDS = frozenset({"not", "and", "xor", "or", "in", "true", "false"})

_CONNECTIVES = {"<->": "equivalent", "->": "implies", "|": "or", "^": "xor", "&": "and"}
_CONNECTIVES |= {word: word for word in ("or", "xor", "and")}
_ARITHMETIC = {"+": "add", "-": "add", "*": "multiply", "/": "divide", "**": "power"}
_COUNTS = ("exactly", "at_most", "at_least")
_ON_TERMS = tuple(name for name, operator in OPERATORS.items() if operator.is_call)
_ON_NAMES = ("blank", "matches", "has", "unique", "required", *DECLARING_FUNCTIONS)
_ON_OPERANDS = frozenset({*_COUNTS, *_ON_TERMS, "warn"})
_PREFIXES = _ON_OPERANDS | {"~", "not", "(", "-"}
_TAKING_A_TERM = frozenset({*_ARITHMETIC, *MIRRORED, "in"})
_VALUES = ("number", "string")


@dataclass(slots=True)
class _Operand:
    """A name or constant becomes a gate only when its operator is known: `a` is a formula, but not in `a + 1`."""

    kind: str  # name, number, string, truth, term, formula, or the function that may not stand inside a formula.
    value: Any  # The name or constant, or else the position of the gate.
    token: Token


@dataclass(slots=True)
class _OpenOperator:
    """An operator or open bracket that waits for its last operand. `k` is the bound of a count."""

    op: str
    token: Token
    arity: int = 1
    k: int = 0
    relations: tuple[str, ...] = ()


class Parser:
    """The shunting-yard algorithm, with a stack of operands and one of operators."""

    def __init__(self, words: list[Token]) -> None:
        self._tokens = words[::-1]
        self._builder = TermBuilder()
        self._operands: list[_Operand] = []
        self._pending: list[_OpenOperator] = []

    def formula(self) -> Formula:
        """The formula that all the tokens make."""
        return self._builder.build(self._formula(self._parsed(), (*DECLARATIONS, *WHOLE_RULES)))

    def term(self) -> Formula:
        """The term that all the tokens make."""
        return self._builder.build(self._term(self._parsed()))

    def _parsed(self) -> _Operand:
        while True:
            self._operand()
            token = self._next()
            while token.sign in (")", "in") or (token.sign == "not" and self._ahead() == "in"):
                (self._close if token.sign == ")" else self._membership)(token)
                token = self._next()
            if token.kind == "end":
                break
            self._operator(token)
        self._reduce(0)
        if self._pending:
            raise RuleSyntaxError("This bracket is never closed.", self._pending[-1].token.place)
        return self._operands[0]

    def _next(self) -> Token:
        return self._tokens.pop() if len(self._tokens) > 1 else self._tokens[0]

    def _peek(self, distance: int) -> Token:
        return self._tokens[max(0, len(self._tokens) - 1 - distance)]

    def _ahead(self) -> str:
        return self._tokens[-1].sign

    def _expect(self, *signs: str) -> str:
        token = self._next()
        if token.sign not in signs:
            raise _unexpected(token, " or ".join(map(repr, signs)))
        return token.sign

    def _waiting(self) -> str:
        return self._pending[-1].op if self._pending else ""

    def _operand(self) -> None:
        """Read any prefixes, then one atom."""
        while True:
            token = self._next()
            sign = token.sign
            if sign not in _PREFIXES and token.kind != "number":
                break
            if sign in ("~", "not") and PRECEDENCE.get(self._waiting(), 0) <= PRECEDENCE["not"]:
                self._pending.append(_OpenOperator("not", token))
            elif token.text in ("~", "not") and sign:
                raise RuleSyntaxError("Put brackets round a formula that stands for 0 or 1.", token.place)
            elif sign == "(":
                self._pending.append(_OpenOperator("(", token))
            elif sign == "-":
                self._pending.append(_OpenOperator("negate", token))
            elif token.kind == "number" and token.text[0] == "-" and self._ahead() == "**":  # -2 ** 2 is -4.
                self._pending.append(_OpenOperator("negate", self._split_sign(token)))
            elif sign in _ON_OPERANDS and self._ahead() == "(":
                self._next()
                self._pending.append(_OpenOperator(sign, token, k=self._bound(sign) if sign in _COUNTS else 0))
            else:
                break
        self._operands.append(self._atom(token))

    def _split_sign(self, number: Token) -> Token:
        """The sign of a number. Its digits are read next."""
        self._tokens.append(Token("number", number.text[1:], number.place + 1))
        return Token("sign", number.text[0], number.place, number.text[0])

    def _bound(self, function: str) -> int:
        k = self._next()
        if k.kind != "number" or not k.text.isdigit():
            raise _unexpected(k, f"a whole number as the first argument of {function}")
        self._expect(",")
        return int(number_of(k))

    def _atom(self, token: Token) -> _Operand:
        if token.kind in _VALUES:
            return _Operand(token.kind, _value(token), token)
        if token.kind == "date":
            return _Operand("term", self._builder.date(date_of(token)), token)
        if token.kind == "clock":
            return _Operand("term", self._builder.add("clock", data=seconds_of(token)), token)
        if token.sign in ("true", "false"):
            return _Operand("truth", token.sign == "true", token)
        if token.kind == "word" and self._tokens[-1].sign == "(":
            return self._call(token)
        return _Operand("name", _name(token), token)

    def _call(self, token: Token) -> _Operand:
        """A function whose arguments are names and text."""
        op, add = token.sign, self._builder.add
        if op not in _ON_NAMES:
            hint = suggestion(token.text, (*sorted(_ON_OPERANDS), *_ON_NAMES))
            raise RuleSyntaxError(f"There is no function {token.text!r}.{hint}", token.place)
        self._next()
        names = [_name(self._next())]
        if op in ("blank", "matches", "has"):
            if op != "blank":
                self._expect(",")
            gate = add(op, data=names[0] if op == "blank" else (names[0], self._text(op)))
            self._expect(")")
            return _Operand("formula", gate, token)
        date_format = None
        while self._expect(",", ")") == ",":
            if op == "date" and self._peek(0).kind == "string":
                date_format = self._text(op)
                self._expect(")")
                break
            if self._ahead() != ")":
                names.append(_name(self._next()))
        columns = [add("column", data=name) for name in dict.fromkeys(names)]
        if op in DECLARING_FUNCTIONS:
            return _Operand("declare", add("declare", columns, (op, date_format)), token)
        return _Operand(op, add(op, columns), token)

    def _text(self, function: str) -> str:
        token = self._next()
        if token.kind != "string":
            raise _unexpected(token, "text in quotes")
        if function != "has":
            try:
                (check_pattern if function == "matches" else check_date_format)(token.text)
            except RuleError as error:
                raise RuleSyntaxError(str(error), token.place) from None
        return str(_value(token))

    def _operator(self, token: Token) -> None:
        if token.kind == "number" and token.text[0] in "+-":
            token = self._split_sign(token)
        if op := _CONNECTIVES.get(token.sign):
            self._connective(op, token)
        elif token.sign in MIRRORED:
            self._relation(token)
        elif op := _ARITHMETIC.get(token.sign):
            self._arithmetic(op, token)
        elif token.sign == ",":
            self._comma(token)
        else:
            hint = " Put a name with spaces or signs in `backticks`." if token.kind != "string" else ""
            if token.sign == "is":
                hint = " Write blank(x) or not blank(x) to test for an empty cell, and == to compare."
            raise _unexpected(token, "an operator such as 'and', 'or' or '->'", hint)

    def _connective(self, op: str, token: Token) -> None:
        if token.sign == "^" and self._peek(0).kind == "number":
            compares_a_name = self._peek(1).sign in MIRRORED and self._peek(2).kind in ("word", "quoted")
            if not compares_a_name or self._peek(3).sign in _ARITHMETIC:
                raise RuleSyntaxError("^ means xor. Write ** for a power, or else xor.", token.place)
        self._reduce(PRECEDENCE[op])
        self._last_as_formula(DECLARATIONS if op == "and" else ())
        if op in ("and", "or", "xor") and self._waiting() == op:
            self._pending[-1].arity += 1
        else:
            self._pending.append(_OpenOperator(op, token, 2))

    def _relation(self, token: Token) -> None:
        self._reduce(PRECEDENCE["relation"])
        last = self._operands[-1]
        if last.kind == "name" and (self._tokens[-1].kind not in _VALUES or self._tokens[-2].sign in _ARITHMETIC):
            self._term(last)  # Columns keep the order in which they are written.
        if self._waiting() == "relation":
            self._pending[-1].arity += 1
            self._pending[-1].relations += (token.sign,)
        else:
            self._pending.append(_OpenOperator("relation", token, 2, 0, (token.sign,)))

    def _arithmetic(self, op: str, token: Token) -> None:
        self._reduce(PRECEDENCE[op])
        if op in ("multiply", "divide") and (self._waiting(), op) != ("multiply", "multiply"):
            self._reduce(PRECEDENCE[op] - 1)
        self._last_as_term()
        if op in ("add", "multiply") and self._waiting() == op:
            self._pending[-1].arity += 1
        else:
            self._pending.append(_OpenOperator(op, token, 2))
        if token.sign == "-":
            self._pending.append(_OpenOperator("subtract", token))

    def _comma(self, token: Token) -> None:
        before, after = self._operands[-1].token, self._tokens[-1]
        self._reduce(0)
        touching = before.place + len(before.text) == token.place == after.place - 1
        has_room = self._waiting() in _ON_TERMS and self._pending[-1].arity < OPERATORS[self._waiting()].arity[1]
        if self._waiting() in _COUNTS:
            self._last_as_formula()
        elif has_room and not (touching and re.fullmatch(GROUPED, f"{before.text},{after.text}")):
            self._last_as_term()
        elif self._waiting() in _ON_OPERANDS:
            function = self._waiting()
            hint = f" For the {function} between two dates write {function}(end - start)." * (function in TIME_UNITS)
            raise RuleSyntaxError(f"{function} takes no further argument here.{hint}", token.place)
        else:
            raise RuleSyntaxError(
                "A comma is out of place. Join formulas with 'and', and write decimals with a point.", token.place
            )
        self._pending[-1].arity += 1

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
        op, token, add = pending.op, pending.token, self._builder.add
        operands = self._operands[-pending.arity :]
        del self._operands[-pending.arity :]
        if op == "relation":
            links = list(map(self._comparison, operands, pending.relations, operands[1:]))
            result = _Operand("formula", self._builder.joined("and", links), token)
        elif op in _ON_TERMS or PRECEDENCE.get(op, 0) > PRECEDENCE["relation"]:
            result = self._operation(op, operands, token)
        else:
            allowed = DECLARATIONS if op == "and" else ()
            args = [each.value if each.kind == "formula" else self._formula(each, allowed) for each in operands]
            gate = add("count", args, count_bounds(op, pending.k, len(args))) if op in _COUNTS else add(op, args)
            result = _Operand("warn" if op == "warn" else "formula", gate, token)
            for operand in operands:
                if operand.kind in DECLARATIONS:  # The conjunction is then as restricted as the declaration.
                    result = _Operand(operand.kind, gate, operand.token)
        self._operands.append(result)

    def _operation(self, op: str, operands: list[_Operand], token: Token) -> _Operand:
        if op == "negate" and operands[0].kind == "number":
            return _Operand("number", -operands[0].value, token)
        if op in ("min", "max") and len(operands) < 2:
            raise RuleSyntaxError(
                f"{op} needs two or more terms. It looks along a row, not down a column.", token.place
            )
        if op in _ON_TERMS and len(operands) < OPERATORS[op].arity[0]:
            raise RuleSyntaxError(f"{op} needs {OPERATORS[op].arity[0]} arguments.", token.place)
        args = [self._term(operand) for operand in operands]
        try:
            return _Operand("term", self._builder.term("negate" if op == "subtract" else op, args), token)
        except RuleError as error:
            raise RuleSyntaxError(str(error), token.place) from None

    def _last_as_formula(self, allowed: tuple[str, ...] = ()) -> None:
        last = self._operands[-1]
        if last.kind != "formula" and last.kind not in allowed:
            last.kind, last.value = "formula", self._formula(last)

    def _last_as_term(self) -> None:
        last = self._operands[-1]
        last.kind, last.value = "term", self._term(last)

    def _formula(self, operand: _Operand, allowed: tuple[str, ...] = ()) -> int:
        kind, value, token = operand.kind, operand.value, operand.token
        if kind == "formula" or kind in allowed:
            return int(value)
        if kind == "name":
            return self._builder.add("var", data=value)
        if kind == "truth":
            return self._builder.constant(value)
        if kind in _VALUES and token.kind == kind:
            raise _unexpected(token, "a variable", f" If it is a name, write `{token.text}`.")
        if kind in ("term", "number"):
            raise RuleSyntaxError(
                "This is a value, and is neither true nor false. Compare it with another.", token.place
            )
        raise RuleSyntaxError(misplaced(token.sign), token.place)

    def _term(self, operand: _Operand) -> int:
        kind, value, token = operand.kind, operand.value, operand.token
        if kind == "term":
            return int(value)
        if kind == "name":
            return self._builder.add("column", data=value)
        if kind == "number":
            return self._builder.number(value)
        if kind == "string":
            raise RuleSyntaxError("Text can only be compared with one column, by ==, != or in.", token.place)
        return self._builder.add("indicator", [self._formula(operand)])

    def _comparison(self, left: _Operand, relation: str, right: _Operand) -> int:
        add, is_equality = self._builder.add, relation in ("==", "!=")
        if left.kind in _VALUES and right.kind == "truth" and right.token.text not in KEYWORDS:
            right = _Operand("name", right.token.text, right.token)  # As in 3 < TRUE.
        if right.kind == "name" and left.kind in (*_VALUES, "truth"):
            left, relation, right = right, MIRRORED[relation], left
        if right.kind == "string" and not is_equality:
            hint = " Write a date without quotes." * bool(re.match(r"\d{4}-\d\d-\d\d", right.value))
            hint += " Write a time without quotes." * bool(re.match(r"\d+:\d\d", right.value))
            raise RuleSyntaxError(f"Text has no order, so {relation} needs a number.{hint}", right.token.place)
        if left.kind == "name" and right.kind == "number" and not is_equality:
            return add("compare", data=(left.value, relation, right.value))
        if left.kind == "name" and right.kind in _VALUES:
            gate = add("in", data=(left.value, (right.value,)))
        elif left.kind == "name" and right.kind == "truth" and is_equality:
            gate = self._builder.truth(left.value, right.value)
        elif {left.kind, right.kind} <= {"formula", "truth"} and is_equality:
            gate = add("equivalent", [self._formula(left), self._formula(right)])
        else:
            return comparison(self._builder, self._term(left), relation, self._term(right))
        return add("not", [gate]) if relation == "!=" else gate

    def _membership(self, token: Token) -> None:
        """`in {...}` or `not in {...}`, after its operand."""
        self._reduce(PRECEDENCE["relation"])
        if token.sign == "not":
            self._next()
        self._expect("{")
        members = [self._next()]
        atoms = [self._member(members[0])]
        while self._expect(",", "}") == ",":
            if self._ahead() != "}":
                members.append(self._next())
                atoms.append(self._member(members[-1]))
        refuse_commas_in_numbers(members)
        after = self._tokens[-1]
        if self._waiting() == "relation" or after.kind == "number" or after.sign in _TAKING_A_TERM:
            raise RuleSyntaxError("Put brackets round a formula that stands for 0 or 1.", token.place)
        left, add = self._operands.pop(), self._builder.add
        if left.kind == "name" and all(atom.kind in _VALUES for atom in atoms):
            gate = add("in", data=(left.value, tuple(dict.fromkeys(atom.value for atom in atoms))))
        else:
            equalities = [self._comparison(left, "==", atom) for atom in atoms]
            gate = self._builder.joined("or", equalities)
        self._operands.append(_Operand("formula", add("not", [gate]) if token.sign == "not" else gate, token))

    def _member(self, token: Token) -> _Operand:
        if token.kind not in (*_VALUES, "date", "clock"):
            hint = f' Write "{token.text}" if it is text.' * (token.kind in ("word", "quoted"))
            raise _unexpected(token, "a number, a date or text in quotes", hint)
        return self._atom(token)


def _name(token: Token) -> str:
    # Only lower-case keywords are refused. No operator can stand here, so OR or IN is a column's name.
    if token.kind not in ("word", "quoted") or not token.text or (token.kind == "word" and token.text in KEYWORDS):
        raise _unexpected(token, "a variable")
    return token.text


def _value(token: Token) -> str | float:
    if token.kind == "number":
        return number_of(token)
    if not token.text.strip():
        raise RuleSyntaxError("Test for an empty cell with blank(column).", token.place)
    return token.text


def _unexpected(token: Token, wanted: str, hint: str = "") -> RuleSyntaxError:
    seen = "the end of the rule" if token.kind == "end" else repr(token.text[:40])
    if token.sign == "%":
        hint = " There is no remainder or percent sign. Write 5% as 0.05, and a name with signs in `backticks`."
    return RuleSyntaxError(f"Expected {wanted}, but found {seen}.{hint}", token.place)
