"""Formulas written out in the rule language."""

from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.parser import KEYWORDS, PRECEDENCE
from psddlogic.logic.tokens import PLAIN_NAME

_SIGNS = {"equivalent": " <-> ", "implies": " -> ", "or": " or ", "xor": " xor ", "and": " and "}
_ATOM_PRECEDENCE = max(PRECEDENCE.values()) + 1

_Text = tuple[str, int]  # With the precedence of its outermost operator.


def quote_name(name: str) -> str:
    """A name as rules spell it."""
    plain = PLAIN_NAME.fullmatch(name) and not name[0].isdigit() and name.lower() not in KEYWORDS
    return name if plain else "`" + name.replace("`", "``") + "`"


def quote_value(value: str | float) -> str:
    """A constant as rules spell it."""
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return repr(value)


def to_text(formula: Formula, most: int = 200) -> str:
    """A formula over columns as text, cut off with an ellipsis past `most` characters."""
    texts: list[_Text] = []
    for gate in formula.gates:
        if gate.op == "not" and (inner := formula.gates[gate.args[0]]).op == "in":
            text, precedence = _membership(inner, "!=", "not in"), _ATOM_PRECEDENCE
        elif gate.op == "not" and inner.op == "not":
            text, precedence = texts[inner.args[0]]
        else:
            text, precedence = _gate_text(gate, [texts[arg] for arg in gate.args])
        # Shared subformulas can make the whole text exponentially long, so each is cut as it is made.
        texts.append((text if len(text) <= most else text[: most - 1] + "…", precedence))
    return texts[-1][0]


def _gate_text(gate: Gate, args: list[_Text]) -> _Text:
    if gate.op == "var":
        return quote_name(gate.column), _ATOM_PRECEDENCE
    if gate.op == "blank":
        return f"blank({quote_name(gate.column)})", _ATOM_PRECEDENCE
    if gate.op == "compare":
        return f"{quote_name(gate.column)} {gate.data[1]} {quote_value(gate.data[2])}", _ATOM_PRECEDENCE
    if gate.op == "in":
        return _membership(gate, "==", "in"), _ATOM_PRECEDENCE
    if gate.op == "not":
        return _negated(args[0])
    if gate.op == "count":
        return _count(gate.data[0], gate.data[1], [text for text, _ in args] or ["false"])
    if gate.op == "ite":
        return _joined("or", [_joined("and", args[:2]), _joined("and", [_negated(args[0]), args[2]])])
    if gate.op == "equivalent" and len(args) != 2:  # All equal, which a chain of <-> does not mean.
        return _joined("and", [_joined(gate.op, [args[0], arg]) for arg in args[1:]])
    return _joined(gate.op, args)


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
    return f"not {arg[0]}" if arg[1] >= PRECEDENCE["not"] else f"not ({arg[0]})", PRECEDENCE["not"]


def _joined(op: str, args: list[_Text]) -> _Text:
    if len(args) < 2:
        return args[0] if args else ("true" if op == "and" else "false", _ATOM_PRECEDENCE)
    loosest = PRECEDENCE[op] + (op in ("implies", "equivalent"))
    return _SIGNS[op].join(text if own >= loosest else f"({text})" for text, own in args), PRECEDENCE[op]
