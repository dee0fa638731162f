"""Formulas written out in the rule language."""

import re

import numpy as np

from psddlogic.columns.column import clock_text
from psddlogic.logic.days import as_written, is_equality
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.grammar import KEYWORDS, PRECEDENCE
from psddlogic.logic.operators import OPERATORS
from psddlogic.logic.terms import CONSTANTS, END_OF_DAY
from psddlogic.logic.tokens import PLAIN_NAME

_SIGNS = {"equivalent": " <-> ", "implies": " -> ", "or": " or ", "xor": " xor ", "and": " and "}
_ATOM_PRECEDENCE = max(PRECEDENCE.values()) + 1
_VARIABLE_PRECEDENCE = _ATOM_PRECEDENCE + 1  # Marks a bare name, which in a term would not be read as a Boolean.
_FUNCTIONS = {"required", "unique", "warn", *(name for name, operator in OPERATORS.items() if operator.is_call)}

_Text = tuple[str, int]  # With the precedence of its outermost operator.


def quote_name(name: str) -> str:
    """A name as rules spell it."""
    plain = PLAIN_NAME.fullmatch(name) and not name[0].isdigit() and name.lower() not in KEYWORDS
    return name if plain else "`" + name.replace("`", "``") + "`"


def on_one_line(text: str) -> str | None:
    """A name or value as a rule can spell it, if one can. Matching takes a line break for a space."""
    has_control = re.search(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]", text)
    return None if has_control else re.sub(r"\s*[\r\n]\s*", " ", text)


def quote_value(value: str | float) -> str:
    """A constant as rules spell it."""
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return repr(value)


def to_text(formula: Formula, most: int = 200) -> str:
    """A formula over columns as text, cut off with an ellipsis past `most` characters."""
    texts: list[_Text] = []
    for gate in formula.gates:
        inner = formula.gates[gate.args[0]] if gate.op == "not" else gate  # The gate without any negation.
        if gate.op == "not" and inner.op == "in":
            text, precedence = _membership(inner, "!=", "not in"), PRECEDENCE["relation"]
        elif gate.op == "not" and inner.op == "not":
            text, precedence = texts[inner.args[0]]
        elif gate.op == "and" and len(gate.args) == 2 and (name := _denied_column(formula, gate)):
            text, precedence = f"{quote_name(name)} == false", PRECEDENCE["relation"]
        elif gate.op == "relation":
            text, precedence = _relation(formula, gate, texts), PRECEDENCE["relation"]
        elif is_equality(formula.gates, inner):
            sign = "==" if inner is gate else "!="
            text, precedence = _relation(formula, formula.gates[inner.args[0]], texts, sign), PRECEDENCE["relation"]
        elif gate.op == "add" and gate.args:
            text, precedence = _sum(formula, gate, texts), PRECEDENCE["add"]
        else:
            text, precedence = _gate_text(gate, [texts[arg] for arg in gate.args])
        # Shared subformulas can make the whole text exponentially long, so each is cut as it is made.
        texts.append((text if len(text) <= most else text[: most - 1] + "…", precedence))
    return texts[-1][0]


def _denied_column(formula: Formula, gate: Gate) -> str | None:
    """The column that a conjunction says is false, if it is one that `FormulaBuilder.truth` makes."""
    denial, zero = (formula.gates[arg] for arg in gate.args)
    if denial.op == "not" and zero.op == "in" and zero.data[1] == (0,):
        return zero.column if formula.gates[denial.args[0]] == Gate("var", data=zero.column) else None
    return None


def _relation(formula: Formula, gate: Gate, texts: list[_Text], sign: str | None = None) -> str:
    """A relation as it was written, or its sides with another sign between them."""
    left, relation, right = as_written(formula.gates, gate)
    sides = zip((left, right), gate.args, strict=True)
    first, second = (side.data if side.op == "date" else texts[arg][0] for side, arg in sides)
    return f"{first} {sign or relation} {second}"


def _gate_text(gate: Gate, args: list[_Text]) -> _Text:
    if gate.op == "var":
        return quote_name(gate.column), _VARIABLE_PRECEDENCE
    if gate.op == "blank":
        return f"blank({quote_name(gate.column)})", _ATOM_PRECEDENCE
    if gate.op == "compare":
        return f"{quote_name(gate.column)} {gate.data[1]} {quote_value(gate.data[2])}", PRECEDENCE["relation"]
    if gate.op == "in":
        return _membership(gate, "==", "in"), PRECEDENCE["relation"]
    if gate.op == "not":
        return _negated(args[0])
    if gate.op == "count":
        return _count(gate.data[0], gate.data[1], [text for text, _ in args] or ["false"])
    if gate.op == "ite":
        return _joined("or", [_joined("and", args[:2]), _joined("and", [_negated(args[0]), args[2]])])
    if gate.op == "equivalent" and len(args) != 2:  # All equal, which a chain of <-> does not mean.
        return _joined("and", [_joined(gate.op, [args[0], arg]) for arg in args[1:]])
    if gate.op in _SIGNS:
        return _joined(gate.op, args)
    if gate.op in ("matches", "has"):
        # Only the backslashes that would be read as escapes are doubled, so that patterns look as they were written.
        text = re.sub(r"""\\(?=["'\\]|\Z)|\"""", r"\\\g<0>", gate.data[1])
        return f'{gate.op}({quote_name(gate.column)}, "{text}")', _ATOM_PRECEDENCE
    if gate.op == "declare":
        function, date_format = gate.data
        arguments = [text for text, _ in args] + ([quote_value(date_format)] if date_format else [])
        return f"{function}({', '.join(arguments)})", _ATOM_PRECEDENCE
    if gate.op in _FUNCTIONS:
        return f"{gate.op}({', '.join(text for text, _ in args)})", _ATOM_PRECEDENCE
    return _term_text(gate, args)


def _term_text(gate: Gate, args: list[_Text]) -> _Text:
    if gate.op == "column":
        return quote_name(gate.column), _ATOM_PRECEDENCE
    if gate.op == "date" and gate.data.endswith(END_OF_DAY):
        return str(np.datetime64(gate.data.removesuffix(END_OF_DAY)) + np.timedelta64(1, "D")), _ATOM_PRECEDENCE
    if gate.op in CONSTANTS:
        text = clock_text(gate.data) if gate.op == "clock" else str(gate.data)
        return text, PRECEDENCE["negate"] if text.startswith("-") else _ATOM_PRECEDENCE
    if gate.op == "indicator":
        return f"({args[0][0]}{' == true' * (args[0][1] == _VARIABLE_PRECEDENCE)})", _ATOM_PRECEDENCE
    if not args:
        return "0" if gate.op == "add" else "1", _ATOM_PRECEDENCE
    precedence = PRECEDENCE[gate.op]
    if gate.op == "negate":  # Before a digit the minus would be read as the sign of a number.
        return f"-({args[0][0]})" if re.match(
            r"\d++(?!:)", args[0][0]
        ) else f"-{_bracketed(args[0], precedence + 1)}", precedence
    if gate.op == "power":
        return f"{_bracketed(args[0], precedence + 1)} ** {_bracketed(args[1], PRECEDENCE['negate'])}", precedence
    factors = [_bracketed(args[0], precedence), *(_bracketed(arg, precedence + 1) for arg in args[1:])]
    return (" * " if gate.op == "multiply" else " / ").join(factors), precedence


def _sum(formula: Formula, gate: Gate, texts: list[_Text]) -> str:
    parts = [_bracketed(texts[gate.args[0]], PRECEDENCE["multiply"])]
    for arg in gate.args[1:]:
        sign, term = ("-", formula.gates[arg].args[0]) if formula.gates[arg].op == "negate" else ("+", arg)
        parts += sign, _bracketed(texts[term], PRECEDENCE["multiply"])
    return " ".join(parts)


def _bracketed(arg: _Text, loosest: int) -> str:
    return arg[0] if arg[1] >= loosest else f"({arg[0]})"


def _membership(gate: Gate, equals: str, among: str) -> str:
    name, values = quote_name(gate.column), [quote_value(value) for value in gate.data[1]]
    return f"{name} {equals} {values[0]}" if len(values) == 1 else f"{name} {among} {{{', '.join(values)}}}"


def _count(least: int, most: int, args: list[str]) -> _Text:
    def call(function: str, k: int) -> _Text:
        return f"{function}({k}, {', '.join(args)})", _ATOM_PRECEDENCE

    if least == most:
        return call("exactly", least)
    if least == 0:
        return call("at_most", most)
    if most >= len(args):
        return call("at_least", least)
    return _joined("and", [call("at_least", least), call("at_most", most)])


def _negated(arg: _Text) -> _Text:
    return f"not {_bracketed(arg, PRECEDENCE['not'])}", PRECEDENCE["not"]


def _joined(op: str, args: list[_Text]) -> _Text:
    if len(args) < 2:
        return args[0] if args else ("true" if op == "and" else "false", _ATOM_PRECEDENCE)
    loosest = PRECEDENCE[op] + (op in ("implies", "equivalent"))
    return _SIGNS[op].join(text if precedence >= loosest else f"({text})" for text, precedence in args), PRECEDENCE[op]
