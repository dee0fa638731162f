"""Rules as the text of a file, with what the rules themselves do not say of their variables.

That is on lines which start with `#: variables:`, for their order, and `#: states:`, for a formula that is no rule but
gives its columns their states.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from psddlogic.columns.column import Column
from psddlogic.errors import PsddLogicError, RuleError, TooLargeError
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula, parse_rules
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import MAX_NAME, name_rules, schema_of
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name, quote_value, to_text
from psddlogic.logic.tokens import tokens

MOST_GATES = 2_000_000  # In one rule, once each shared part is written out wherever it is used.
_MOST_NESTED = 100_000_000  # The same over all its parts, which is what printing holds in memory.
_WIDTH = 116
_DIRECTIVE = re.compile(r"(?<![^\r\n])#: (variables|states): ([^\r\n]*)")
# For each scale, a term that gives it to a column without declaring it.
_TERMS_OF_SCALES = {
    "number": "abs({0})",
    "date": "days({0} - {0})",
    "time": "{0} - 00:00",
    "duration": "seconds({0})",
    "ordered": "{0}",
}
_UNWRITABLE = re.compile("[\r\n\0\ud800-\udfff]")


def parse_rule_set(text: str, source: str, variables: Sequence[str] | None) -> RuleSet:
    """The rules in a text. `variables` take the place of any that it lists."""
    formulas = name_rules(parse_rules(text, source))
    listed, states = list[str](), list[Formula]()
    for directive in _DIRECTIVE.finditer(text):
        try:
            if directive[1] == "states":
                states.append(parse_formula(directive[2]))
            else:
                listed += parse_formula(f"unique({directive[2]})").columns()
        except RuleError as error:
            raise RuleError(
                f"In a line of {source or 'the rules'} that starts with '#: {directive[1]}:': {error}"
            ) from None
    known = {name: Column(name, "categorical") for name in listed} | dict(Schema.of(states).by_name)
    kept = [column for column in known.values() if variables is None or column.name in variables]
    schema = schema_of(formulas, variables, kept)
    return RuleSet(formulas, schema, variables is not None or bool(listed))


def rules_text(rules: RuleSet, comments: Mapping[str, Sequence[str]]) -> str:
    """Text that reads back as the same rules. `comments` go above the rule of their name, or with none at the top."""
    blocks = [_comment(comments.get("", ()))]
    for name, formula in rules.formulas.items():
        _check_size(name, formula)
        text = to_text(formula, sys.maxsize)
        line = text if name == text and len(name) <= MAX_NAME else f"{quote_name(name)}: {text}"
        _check_characters(line, f"the rule {name!r}")
        above = _comment(comments.get(name, ()))
        blocks.append(f"{above and chr(10)}{above}{_wrapped(line) if line != text else line}\n")
    # The text may name a column's values in another order than the formulas do, so its own states are what counts.
    text = "".join(blocks)
    read = _read_back(text, rules)
    if directives := list(_directives(rules, read.schema)):
        _check_characters("".join(directives), "the variables")
        text += "\n" + "".join(f"#: {line}\n" for line in directives)
        read = _read_back(text, rules)
    if lost := [c.name for c in rules.schema.columns if _plain(c) != read.schema.by_name.get(c.name)]:
        raise RuleError(f"Cannot write these rules, because no formula gives {lost[0]!r} the states that it has.")
    return text


def _comment(lines: Sequence[str]) -> str:
    """Comment lines, out of which no character can break."""
    return "".join("# " + "".join(c if c.isprintable() else " " for c in line) + "\n" for line in lines)


def _wrapped(line: str) -> str:
    """A long rule with a line for each of its parts. A long list goes on after a comma."""
    if len(line) <= _WIDTH:
        return line
    lines, start, depth, comma = [], 0, 0, 0
    for token in tokens(line):
        depth += (token.sign in ("(", "{")) - (token.sign in (")", "}"))
        if token.sign in (",", "}", "and", "or") or token.kind == "end":
            if token.place - start > _WIDTH and comma > start:
                lines.append(line[start:comma])
                start = comma + 1
            comma = token.place + len(token.text) if token.sign in (",", "and", "or") else comma
        if not depth and token.sign in ("and", "->", "<->"):
            end = token.place + len(token.text)
            lines.append(line[start:end])
            start = end + 1
    return "\n    ".join([*lines, line[start:]])


def _directives(rules: RuleSet, read_back: Schema) -> Iterator[str]:
    if rules.schema.names and (rules.ordered or read_back.names != rules.schema.names):
        yield f"variables: {', '.join(map(quote_name, rules.schema.names))}"
    finer = [
        c for c in rules.schema.columns if _plain(c) != read_back.by_name.get(c.name, Column(c.name, "categorical"))
    ]
    if names := [quote_name(column.name) for column in finer if column.kind == "boolean"]:
        yield f"states: {' and '.join(names)}"
    for column in finer:
        name = quote_name(column.name)
        is_named = column.name in read_back and read_back.by_name[column.name].blank
        atoms = _declarations(column) + [f"blank({name})"] * (column.blank and not is_named)
        atoms += [f"{name} in {{{', '.join(map(quote_value, column.categories))}}}"] * bool(column.categories)
        atoms += [f"{name} {'<=' if cut.above else '<'} {column.cut_text(cut)}" for cut in column.cuts]
        if column.kind == "numeric" and not column.declared.kind and (not column.cuts or column.scale == "duration"):
            term = _TERMS_OF_SCALES[column.scale].format(name)
            atoms.append(f"{term} <= {term}")
        if atoms:
            yield f"states: {' and '.join(atoms)}"


def _declarations(column: Column) -> list[str]:
    name, (kind, date_format, exact, optional) = quote_name(column.name), _plain(column).declared
    calls = [f"{kind}({name}, {quote_value(date_format)})" if date_format else f"{kind}({name})"] if kind else []
    return calls + [f"exact({name})"] * exact + [f"optional({name})"] * optional


def _plain(column: Column) -> Column:
    """A column without what a model has learned of it. Only a declaration can say that its numbers are whole."""
    declared = column.declared._replace(kind="integer") if column.integer else column.declared
    return replace(column, density=None, declared=declared)


def _check_size(name: str, formula: Formula) -> None:
    sizes: list[int] = []
    for op, args, _ in formula.gates:
        # The text of these repeats the first argument.
        repeats = 1 if op == "ite" else max(len(args) - 2, 0) if op == "equivalent" else 0
        size = 1 + sum(sizes[arg] for arg in args) + (repeats and repeats * sizes[args[0]])
        sizes.append(min(size, MOST_GATES + 1))
    if sizes[-1] > MOST_GATES or sum(sizes) > _MOST_NESTED:
        raise TooLargeError(
            f"The rule {name!r} is too long or too deeply nested for a text file, in which a part that it uses many "
            "times is written out each time. Constraints.export writes the compiled rules."
        )


def _check_characters(text: str, what: str) -> None:
    if unwritable := _UNWRITABLE.search(text):
        raise RuleError(f"Cannot write {what}: no name or value in a file of rules can hold {unwritable[0]!r}.")


def _read_back(text: str, rules: RuleSet) -> RuleSet:
    try:
        read = parse_rule_set(text, "the text", None)
    except PsddLogicError as error:
        raise RuleError(f"These rules cannot be written in the rule language. {error}") from None
    if lost := [name for name in rules.formulas if name not in read.formulas]:
        raise RuleError(f"Cannot write the rule {lost[0]!r}, whose name would not read back the same. Rename it.")
    return read
