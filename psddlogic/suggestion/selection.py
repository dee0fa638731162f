"""From many rules to a few, of which none follows from the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.solver import Solver
from psddlogic.columns.column import Column
from psddlogic.compiler.budget import Budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError
from psddlogic.logic.formula import DECLARATIONS, Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.suggestion.blanks import blank_columns, guarded, joined
from psddlogic.suggestion.candidate import CandidateRule
from psddlogic.suggestion.features import short_name

_LEAST_COMPARED = 3_000  # Some are merged or dropped later, so more are kept at first than are asked for.
_FEW_TRIPLES = 50
_LAST = {"triple": 1, "blanks": 2, "constant": 3, "range": 4, "values": 5}  # These tell a reader least.
_MINED = ("skip", "differ", "implication", "blanks", "triple")


def compiled_rules(formulas: dict[str, Formula], columns: Sequence[Column]) -> CompiledRules:
    """Some rules over the table's columns. Only the rules say what a column holds, unless it is Boolean."""
    known = [Column(own.name, "boolean" if own.kind == "boolean" else "categorical") for own in columns]
    return CompiledRules(RuleSet(formulas, Schema.of(formulas.values(), known=known)), Budget(), None)


def select(
    candidates: list[CandidateRule], columns: Sequence[Column], most: int, notes: list[str]
) -> list[CandidateRule]:
    """At most so many rules, the most telling first. A bound that cuts any adds to the notes."""
    candidates = sorted(candidates, key=_simplicity)
    prepared, kept, holding = _prepared(candidates, columns), list[CandidateRule](), list[int]()
    solver = Solver(prepared.network, prepared.schema)  # Arithmetic is left to the pass backwards.
    n_triples, most_triples = 0, max(_FEW_TRIPLES, len(columns))
    for rule, candidate in enumerate(candidates):
        if _follows(solver, prepared, rule, holding):
            continue
        if len(kept) >= max(_LEAST_COMPARED, 3 * most):
            notes.append(f"Only the first {len(kept):,} rules that do not follow from simpler ones were kept.")
            break
        if (n_triples := n_triples + (candidate.kind == "triple")) > most_triples:
            notes.append(f"Only the best {most_triples:,} rules of three terms were kept.")
            break
        kept.append(candidate)
        holding.append(prepared.holds[rule])
    n_found = 0
    while True:  # If a column loses its last blank(), more may follow from the rest.
        blank = blank_columns(own.formula for own in kept)
        groups = _by_premise(_irredundant(kept, columns))
        groups.sort(key=lambda group: (_LAST.get(group[0].kind, 0), -round(max(own.evidence for own in group), 6)))
        n_found = max(n_found, len(groups))
        chosen = {own for group in groups[:most] for own in group}
        kept = [own for own in kept if own in chosen]
        if blank == blank_columns(own.formula for own in kept):
            break
    if n_found > most:
        notes.append(f"These are the {min(most, len(groups)):,} most telling of {n_found:,} rules.")
    places = {column.name: place for place, column in enumerate(columns)}
    return [_merged(sorted(group, key=lambda own: places[own.formula.columns()[-1]])) for group in groups[:most]]


def _simplicity(candidate: CandidateRule) -> tuple[int, bool, float]:
    size = _MINED.index(candidate.kind) if candidate.kind in _MINED else -1
    return size, len(candidate.exceptions) > 0, -round(candidate.evidence, 6)


def _prepared(candidates: Sequence[CandidateRule], columns: Sequence[Column]) -> PreparedRules:
    blank = blank_columns(own.formula for own in candidates)
    formulas = {str(place): guarded(own.formula, blank) for place, own in enumerate(candidates)}
    return PreparedRules(compiled_rules(formulas, columns))


def _follows(solver: Solver, prepared: PreparedRules, rule: int, holding: list[int]) -> bool:
    """Whether a rule is known to follow from some nodes. A declaration also says how cells are read, so it stays."""
    if any(gate.op in DECLARATIONS for gate in prepared.formulas[rule].gates):
        return False
    try:
        return not solver.satisfiable([prepared.fails[rule], *holding])
    except BudgetError:
        return False


def _irredundant(candidates: list[CandidateRule], columns: Sequence[Column]) -> list[CandidateRule]:
    """The rules, less each that the others imply, the last first."""
    prepared = _prepared(candidates, columns)
    solver, kept = prepared.solver(), dict(enumerate(prepared.holds))
    for rule in reversed(range(len(candidates))):
        del kept[rule]
        if not _follows(solver, prepared, rule, list(kept.values())):
            kept[rule] = prepared.holds[rule]
    return [candidates[rule] for rule in sorted(kept)]


def _by_premise(candidates: list[CandidateRule]) -> list[list[CandidateRule]]:
    """The rules in groups, so that a question and all that it skips are one rule."""
    groups: dict[object, list[CandidateRule]] = {}
    for own in candidates:
        op, args, _ = own.formula.gates[-1]
        is_plain = (own.kind == "blanks" or (own.kind in _MINED[:-1] and op == "implies")) and not len(own.exceptions)
        groups.setdefault((own.kind, op, own.formula.part(args[0])) if is_plain else own, []).append(own)
    return list(groups.values())


def _merged(group: list[CandidateRule]) -> CandidateRule:
    if len(group) == 1:
        return group[0]
    if group[0].formula.gates[-1].op == "equivalent":
        return replace(group[0], formula=joined("and", [own.formula for own in group]))
    premise = group[0].formula.part(group[0].formula.gates[-1].args[0])
    conclusions = [own.formula.part(own.formula.gates[-1].args[1]) for own in group]
    name = short_name("given", premise.columns()[0]) if group[0].kind == "implication" else group[0].name
    return replace(group[0], name=name, formula=Formula.of("implies", premise, joined("and", conclusions)))
