"""Files of rules: in the rule language, in DIMACS, or as an .sdd file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from psddlogic.arguments import Variable, names_of
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import FileError, RuleError, option
from psddlogic.files import COMPRESSIONS, PathLike, as_path, atomic, format_suffix, is_zip, read_text
from psddlogic.formats.dimacs import is_dimacs, parse_dimacs
from psddlogic.formats.lines import reader_hint
from psddlogic.formats.other_formats import format_marked_in, format_named_by, format_posing_as_rules, refusal
from psddlogic.formats.rule_text import parse_rule_set, rules_text
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import schema_of
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.tree import ColumnTree


def read_rules(
    path: PathLike,
    variables: Iterable[Variable] | None,
    vtree: ColumnTree | None,
    budget: Budget | None,
    encoding: str | None,
) -> CompiledRules:
    """The rules in a file, whose suffix or first lines give its format."""
    kind = format_suffix(as_path(path)).removeprefix(".")
    if kind == "sdd":
        from psddlogic.formats.sdd_rules import read_sdd_rules

        return read_sdd_rules(path, variables, vtree, budget)
    if kind in ("vtree", "psdd"):
        raise FileError(f"A .{kind} file such as {path} holds no rules.{reader_hint(kind)}")
    if is_zip(path):
        raise FileError(f"{path} is an archive, such as a saved model or a workbook. It holds no rules.")
    text = read_text(path, encoding)
    if "\0" in text:
        argument = option("encoding=", "rules_encoding")
        raise FileError(f"{path} is not text. If it was saved as UTF-16, name that with {argument}.")
    names = None if variables is None else names_of(variables)
    has_clauses = is_dimacs(text) or kind in ("cnf", "dimacs")
    other_format = None if has_clauses else format_named_by(f".{kind}", text) or format_posing_as_rules(text)
    if other_format:
        raise refusal(path, other_format)
    try:
        if not has_clauses:
            return CompiledRules(parse_rule_set(text, str(path), names), as_budget(budget), vtree)
        clauses, shown, weights = parse_dimacs(text, str(path))
    except (RuleError, FileError):
        other_format = format_marked_in(text)
        if other_format:
            raise refusal(path, other_format) from None
        raise
    if shown is None:
        schema = Schema.boolean(clauses.names) if names is None else schema_of(clauses, names)
        return CompiledRules(RuleSet(clauses, schema, weights=weights), as_budget(budget), vtree)
    from psddlogic.compiler.projection import project

    whole = CompiledRules(RuleSet(clauses, Schema.boolean(clauses.names), weights=weights), as_budget(budget))
    projected = project(whole, shown)
    if names is not None:
        projected = projected.with_schema(schema_of(projected.rules.formulas, names))
    return projected if vtree is None else CompiledRules(projected.rules, projected.budget, vtree)


def write_rules(path: PathLike, rules: RuleSet, comments: Mapping[str, Sequence[str]]) -> None:
    """Write rules in the rule language, compressed if the suffix says so."""
    suffix = format_suffix(as_path(path))
    if suffix in (".sdd", ".vtree", ".psdd", ".cnf", ".dimacs") or format_named_by(suffix):
        raise FileError(f"Cannot write rules as text to {path}: a {suffix} file has another format. Use .rules.")
    data = rules_text(rules, comments).encode()
    with atomic(path) as temporary, COMPRESSIONS.get(as_path(path).suffix.lower(), open)(temporary, "wb") as file:
        file.write(data)
