"""What a rule may hold, whether it comes as text or from SymPy. The limits keep all later work on it finite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from psddlogic.errors import RuleError
from psddlogic.logic.formula import DECLARATIONS, Formula, FormulaBuilder, Gate
from psddlogic.logic.operators import OPERATORS, Term
from psddlogic.logic.terms import rounded_term

MAX_TERM_DEPTH = 100
MAX_EXPONENT = 1000  # Exact arithmetic needs digits in proportion to it.
MAX_PATTERN = 10_000

WHOLE_RULES = ("unique", "warn")


class _Size(NamedTuple):
    depth: int = 0
    exponent: float = 1  # The largest product of nested constant exponents.
    constant: Term | None = None  # The value of a term without columns.


class TermBuilder(FormulaBuilder):
    """A builder that refuses terms beyond the limits."""

    def __init__(self) -> None:
        super().__init__()
        self._sizes: dict[int, _Size] = {}
        self.with_days: dict[int, Gate] = {}  # The dates without a time, and each min or max that has one.

    def date(self, text: str) -> int:
        """The position of a date in ISO form."""
        position = self.add("date", data=text)
        if "T" not in text:
            self.with_days[position] = Gate("date", data=text)
        return position

    def number(self, value: float) -> int:
        """The position of a number."""
        position = self.add("number", data=value)
        self._sizes[position] = _Size(constant=rounded_term(Gate("number", data=value), []))
        return position

    def term(self, op: str, args: Sequence[int]) -> int:
        """The position of an arithmetic operation on terms."""
        depths, exponents, constants = zip(*(self._sizes.get(arg, _Size()) for arg in args), strict=True)
        exponent = max(exponents)
        if op == "power" and constants[1] and abs(constants[1].value) > 1:
            exponent = max(exponents[0] * abs(constants[1].value), exponents[1])
        if max(depths) >= MAX_TERM_DEPTH:
            raise RuleError(f"Arithmetic may be nested at most {MAX_TERM_DEPTH} deep.")
        if exponent > MAX_EXPONENT:
            raise RuleError(f"An exponent, or a product of nested ones, may be at most {MAX_EXPONENT:,} in size.")
        constant = None
        if all(constants):
            with np.errstate(all="ignore"):
                constant = OPERATORS[op].rounded(*constants)
        if constant and np.isinf(constant.value):
            raise RuleError("This number is too large.")
        position = self.add(op, args)
        self._sizes[position] = _Size(max(depths) + 1, exponent, constant)
        if op in ("min", "max") and any(arg in self.with_days for arg in args):
            self.with_days[position] = Gate(op, tuple(args))
        return position


def misplaced(function: str) -> str:
    """The message for a declaration, key or warning inside another formula."""
    joined = "" if function in WHOLE_RULES else ", or be joined to the whole rule with 'and'"
    hint = " Inside a formula, write not blank(column)." if function == "required" else ""
    return f"{function}(...) must stand alone as a rule{joined}.{hint}"


def refuse_misplaced(formula: Formula) -> None:
    """Refuse a declaration, key or warning inside another formula."""
    restricted: dict[int, str] = {}
    for position, gate in enumerate(formula.gates):
        for op in (restricted[arg] for arg in gate.args if arg in restricted):
            if gate.op != "and" or op in WHOLE_RULES:
                raise RuleError(misplaced(op))
            restricted[position] = op
        if gate.op in (*DECLARATIONS, *WHOLE_RULES):
            restricted[position] = gate.function


def check_pattern(pattern: str) -> None:
    """Refuse a regular expression that RE2, which matches in linear time, does not take."""
    import re2

    if len(pattern) > MAX_PATTERN:
        raise RuleError(f"A pattern may have at most {MAX_PATTERN:,} characters.")
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except UnicodeError:
        raise RuleError("This pattern is not valid Unicode.") from None
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        kind, _, piece = reason.partition(": ")
        hint = ""
        if piece.startswith(("(?=", "(?!", "(?<=", "(?<!")):
            hint = " Look-around cannot be matched in linear time. Join several matches(...) with 'and' and 'not'."
        elif piece.startswith("(?P") or (kind == "invalid escape sequence" and piece[1:2] in "123456789gk"):
            hint = " Back-references cannot be matched in linear time." * ("<" not in piece)
        elif kind == "invalid repetition size":
            hint = " A count, or a product of nested ones, may be at most 1,000."
        raise RuleError(f"This pattern is not valid in RE2 syntax ({reason[:80]}).{hint}") from None
