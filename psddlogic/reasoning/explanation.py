"""Why some choices cannot hold together, and which of them to give up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from psddlogic.checking.network import Network
from psddlogic.checking.reports.content import Content, Grid
from psddlogic.checking.solver import Encoding
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.compiled import CONTRADICTION, CompiledRules
from psddlogic.errors import BudgetError, ImpossibleEvidenceError, PsddLogicError, RuleError, UnsatisfiableError, plural
from psddlogic.logic.clauses import NamedClauses
from psddlogic.logic.events import Event
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text
from psddlogic.reasoning.choices import Choice, choices_in
from psddlogic.reasoning.problem import Problem, kept_problem

MOST_CORRECTIONS = 10
_SHOWN = 20  # Rules in a short text.


@dataclass(frozen=True)
class Conflict(Content):
    """Choices and rules that cannot hold together, if any, with the text of each rule, and ways to mend the choices."""

    choices: Sequence[Choice] = ()
    rules: dict[str, str] = field(default_factory=dict)
    corrections: Sequence[Sequence[Choice]] = ()
    is_possible: bool = False

    title = "Explanation"

    def for_text(self, complete: bool) -> Iterator[str]:
        """The conflict as sentences, with each rule on a line."""
        if self.is_possible:
            yield "These choices are possible."
            return
        texts = (_choice_text(choice.formula, len(self.choices) > 1) for choice in self.choices)
        claim = f"No valid row has {' and '.join(texts)}" if self.choices else "No row is valid"
        because = "this rule" if len(self.rules) == 1 else f"these {len(self.rules):,} rules together"
        yield f"{claim}, because of {because}:" if self.rules else f"{claim}, whatever the rules say."
        for name, text in list(self.rules.items())[: None if complete else _SHOWN]:
            yield f"  {text}" if text == name else f"  {name}: {text}"
        if len(self.rules) > _SHOWN and not complete:
            yield f"  and {plural(len(self.rules) - _SHOWN, 'more rule')}"
        if self.corrections:
            yield "Give up this:" if len(self.corrections) == 1 else "Give up the choices on any one of these lines:"
        for correction in self.corrections:
            yield "  " + ", ".join(to_text(choice.formula) for choice in correction)

    def for_json(self) -> dict[str, Any]:
        """The members of the public result, and the rules' formulas."""
        return {
            "possible": self.is_possible,
            "choices": {choice.key: choice.value for choice in self.choices},
            "rules": list(self.rules),
            "formulas": dict(self.rules),
            "corrections": [[choice.key for choice in correction] for correction in self.corrections],
        }

    def for_csv(self) -> Grid:
        """The rules in the conflict."""
        return Grid(("rule", "formula"), self.rules.items())

    def error(self) -> ImpossibleEvidenceError | UnsatisfiableError:
        """The error for a call that needs a row with the choices."""
        text, facts = "\n".join(self.for_text(complete=False)), self.for_json()
        if not self.choices:
            return UnsatisfiableError(f"The rules contradict each other. {text}")
        return ImpossibleEvidenceError(f"The evidence is impossible. {text}", facts["choices"], facts["rules"])


def explain(compiled: CompiledRules, event: Any) -> Conflict:
    """Whether an event is possible, and if not, a minimal conflict and the smallest corrections."""
    choices = choices_in(event, compiled.rules)
    with kept_problem(compiled, [choice.formula for choice in choices]) as problem:
        nodes = [problem.sides(choice.formula)[1] for choice in choices]
        if problem.satisfiable(nodes):
            return Conflict(is_possible=True)
        conflict = _conflict_in(problem, choices)
        corrections = _corrections(problem, nodes) if conflict.choices else []
        return replace(conflict, corrections=[[choices[position] for position in given_up] for given_up in corrections])


def impossible(compiled: CompiledRules, event: Event, otherwise: str) -> PsddLogicError:
    """The error for evidence under which a model has no row. `otherwise` is its message if no rules are to blame."""
    with suppress(PsddLogicError):  # A question that is too hard must not hide the error.
        choices = choices_in(event.source, compiled.rules)
        with kept_problem(compiled, [choice.formula for choice in choices]) as problem:
            if not problem.satisfiable([problem.sides(choice.formula)[1] for choice in choices]):
                return refusal(problem, choices)
    return ImpossibleEvidenceError(otherwise)


def refusal(problem: Problem, choices: Sequence[Choice]) -> PsddLogicError:
    """The error for a call that needs a row with some choices, which the problem's rules exclude."""
    try:
        return _conflict_in(problem, choices).error()
    except (BudgetError, RuleError):
        if not choices:
            return UnsatisfiableError(CONTRADICTION)
        text = to_text(Formula.of("and", *(choice.formula for choice in choices)))
        return ImpossibleEvidenceError(
            f"The evidence is impossible: no valid row has {text}. It is too hard to say why."
        )


def _conflict_in(problem: Problem, choices: Sequence[Choice]) -> Conflict:
    """A minimal conflict among some choices that the problem's rules exclude, and those rules."""
    kept = problem.minimal([problem.sides(choice.formula)[1] for choice in choices])
    blamed = [choices[position] for position in kept]
    formulas, rules = [choice.formula for choice in blamed], problem.written
    if len(problem.clauses):
        rules = _suspects(rules, formulas, problem.clock)
    loose = Problem(CompiledRules(rules), formulas, problem.clock, binds=False)
    names, nodes = list(loose.holds), list(loose.holds.values())
    needed = [names[position] for position in loose.minimal(nodes, [loose.sides(formula)[1] for formula in formulas])]
    return Conflict(blamed, {name: _rule_text(name, rules.formulas[name]) for name in needed})


def _suspects(rules: RuleSet, formulas: Sequence[Formula], clock: Clock) -> RuleSet:
    """Enough of many clauses to exclude some formulas, found without making a formula of each clause."""
    assert isinstance(rules.formulas, NamedClauses)
    network = Network(rules.schema.n_literals)
    nodes = [network.include(rules.schema.lower(formula))[1] for formula in formulas]
    clauses = rules.formulas.at(Encoding(network, rules.schema).clauses_at_fault(rules.conjuncts.given, nodes, clock))
    names = dict.fromkeys(name for formula in (*formulas, *clauses.values()) for name in formula.columns())
    return RuleSet(clauses, Schema.boolean(names))


def _choice_text(formula: Formula, is_part: bool) -> str:
    is_loose = is_part and formula.gates[-1].op in ("or", "xor", "implies", "equivalent", "ite")
    return f"({to_text(formula)})" if is_loose else to_text(formula)


def _rule_text(name: str, formula: Formula) -> str:
    """A rule as text. A clause of DIMACS is written as an implication, which is easier to follow."""
    gates, top = formula.gates, formula.gates[-1]
    if name.startswith("clause ") and top.op == "or" and len(top.args) > 1:
        premises = [formula.part(gates[arg].args[0]) for arg in top.args if gates[arg].op == "not"]
        conclusions = [formula.part(arg) for arg in top.args if gates[arg].op != "not"]
        conclusions = conclusions or [Formula.of("not", premises.pop())]
        if premises:
            formula = Formula.of("implies", Formula.of("and", *premises), Formula.of("or", *conclusions))
    return to_text(formula, 1_000)


def _corrections(problem: Problem, nodes: Sequence[int]) -> list[list[int]]:
    """The smallest minimal correction sets. They are the minimal sets with a member of every conflict (Reiter)."""
    from psddlogic.reasoning.maxsat import HittingSets

    hitting, corrections = HittingSets(len(nodes), problem.clock), list[list[int]]()
    while len(corrections) < MOST_CORRECTIONS and (given_up := hitting.smallest()) is not None:
        left = sorted(set(range(len(nodes))).difference(given_up))
        if problem.satisfiable([nodes[position] for position in left]):
            corrections.append(given_up)
            hitting.block(given_up)
            continue
        while True:  # Conflicts that share no choice, since each round of hitting them is costly.
            conflict = [left[place] for place in problem.minimal([nodes[position] for position in left])]
            hitting.hit(conflict)
            left = sorted(set(left).difference(conflict))
            if problem.satisfiable([nodes[position] for position in left]):
                break
    return sorted(corrections, key=lambda positions: (len(positions), positions))
