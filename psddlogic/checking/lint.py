"""Faults in the rules themselves, each traced to a minimal set of them by a SAT solver."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from psddlogic.arrays import Flags
from psddlogic.checking.finding import Finding
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.solver import Solver
from psddlogic.circuits.literals import literal_of, negation
from psddlogic.columns.column import OTHER, Span
from psddlogic.columns.misspelling import Vocabulary
from psddlogic.compiler.client import is_satisfiable
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError, TooLargeError, listing
from psddlogic.logic.formula import Formula
from psddlogic.logic.state_text import describe

MOST_RULES = 30_000  # The time grows with the square of this.
_NAMED = 12  # Rules or variables listed in one message.
_KINDS = ("contradiction", "spelling", "never", "always", "equal", "premise", "redundant", "unknown")


def lint(compiled: CompiledRules) -> list[Finding]:
    """Contradictions, near spellings, fixed and equal variables, dead premises, and rules that others imply.

    Contradictory rules imply everything, so then only the contradictions and spellings are listed.
    """
    if len(compiled.rules.formulas) > MOST_RULES:
        raise TooLargeError(
            f"lint compares each rule with all the others, so it takes at most {MOST_RULES:,} rules, not "
            f"{len(compiled.rules.formulas):,}. Lint them in parts."
        )
    linter = _Linter(compiled)
    findings = list(linter.contradictions())
    if not findings:
        findings = [*linter.fixed(), *linter.equal(), *linter.premises(), *linter.redundant()]
    findings += _spellings(compiled)
    return sorted(findings, key=lambda finding: _KINDS.index(finding.kind))


def contradiction(compiled: CompiledRules) -> Finding | None:
    """A minimal set of rules that no row satisfies, if one can be found."""
    finding = next(_Linter(compiled).contradictions(), None)
    return finding if finding is not None and finding.kind == "contradiction" else None


def _spellings(compiled: CompiledRules) -> Iterator[Finding]:
    """Names of columns, and values of one column, that different rules spell nearly alike."""
    names: dict[str, list[str]] = {}
    values: dict[str, dict[str, list[str]]] = {}
    for rule, formula in compiled.rules.formulas.items():
        for atom in formula.atoms():
            names.setdefault(atom.column, []).append(rule)
            for value in atom.data[1] if atom.op == "in" else ():
                if isinstance(value, str):
                    values.setdefault(atom.column, {}).setdefault(value, []).append(rule)
    # Variables that were listed, as in a DIMACS file, are distinct on purpose.
    for column, uses in [(None, names if compiled.rules.order is None else {}), *values.items()]:
        for pair in _near_pairs(uses):
            if column is None and not _is_slip_in_name(*pair):
                continue
            because = tuple(uses[text][0] for text in pair)
            places = " and ".join(f"{text!r} in the rule {rule!r}" for text, rule in zip(pair, because, strict=True))
            what = "variables" if column is None else f"values of {column!r}"
            yield Finding("spelling", f"{places} are different {what}.", because, pair if column is None else (column,))


def _is_slip_in_name(one: str, other: str) -> bool:
    """Names often differ by a changed letter, as height and weight do, or by one after a number, as codes do."""
    one, other = one.casefold(), other.casefold()
    return one == other or (not any(map(str.isdigit, one)) and (len(one) != len(other) or sorted(one) == sorted(other)))


def _near_pairs(uses: dict[str, list[str]]) -> list[tuple[str, ...]]:
    """Pairs of texts that are spelt nearly alike. A rule that has both shows that they differ on purpose."""
    vocabulary = Vocabulary(uses)
    suspects = {text: frozenset(rules) for text, rules in uses.items() if vocabulary.near(text)}
    rank = {text: place for place, text in enumerate(suspects)}

    @cache
    def outside(rules: frozenset[str]) -> Vocabulary:
        return Vocabulary(text for text, own in suspects.items() if own.isdisjoint(rules))

    pairs = []
    for text, rules in suspects.items():
        other = vocabulary.near(text)
        if other and not rules.isdisjoint(suspects[other]):
            other = outside(rules).near(text)
        if other:
            pairs.append(tuple(sorted((text, other), key=rank.__getitem__)))
    return list(dict.fromkeys(pairs))


class _Linter:
    def __init__(self, compiled: CompiledRules) -> None:
        self._compiled, self._compiles = compiled, True
        self._prepared = PreparedRules(compiled)  # A private one, because questions add nodes to its network.
        self._schema, self._network = self._prepared.schema, self._prepared.network
        # Setting large rules aside asks each question twice, which pays only if it leaves much less to solve.
        sizes = [len(formula.gates) for formula in self._prepared.lowered]
        aside = sum(
            size for size, node in zip(sizes, self._prepared.holds, strict=True) if node in self._prepared.large
        )
        self._solver = Solver(
            self._network, self._schema, self._prepared.large if 10 * aside > sum(sizes) else frozenset()
        )
        self._rules = list(range(len(self._prepared.names)))
        self._rng = np.random.default_rng(0)
        self._seen = np.zeros(self._schema.n_literals, np.bool_)  # The literals of some valid row.
        self._classes = np.zeros(self._schema.n_bits, np.int64)  # Equal in every valid row so far.

    def contradictions(self) -> Iterator[Finding]:
        """Minimal sets of rules with no rule in common, until the rest can be satisfied."""
        rules = self._rules
        while found := self._prove("contradiction", "no row is valid", [], rules):
            yield from found
            if not found[0].because:
                return
            rules = [rule for rule in rules if self._prepared.names[rule] not in found[0].because]

    def fixed(self) -> Iterator[Finding]:
        """Columns with only one possible state, and named values that cannot occur."""
        local: dict[int, list[int]] = {}
        for rule, columns in enumerate(self._prepared.columns):
            if len(columns) == 1:
                local.setdefault(columns[0], []).append(rule)
        for index in self._prepared.used:
            column, literals = self._schema.columns[index], self._schema.state_literals(index)
            lost: dict[int, Finding] = {}
            for state, literal in enumerate(literals):
                if not self._seen[literal]:
                    kind = "always" if column.is_plain_boolean and not state else "never"
                    value = "true" if column.is_plain_boolean else describe(column, [state])
                    claim = f"{column.name!r} is {kind} {value}"
                    for finding in self._prove(kind, claim, [literal], variables=(column.name,)):
                        lost[state] = finding
            if column.is_plain_boolean:
                yield from lost.values()
                continue
            # A rule on this column alone states its range, and excludes the other values on purpose.
            own = [self._prepared.holds[rule] for rule in local.get(index, ())]
            surprising = [state for state in lost if self._solver.satisfiable([*own, literals[state]])]
            left = [state for state in range(len(literals)) if state not in lost]
            if surprising and len(left) == 1 and column.states[left[0]] is not OTHER:
                claim = f"{column.name!r} is always {describe(column, left)}"
                yield from self._prove("always", claim, [negation(literals[left[0]])], variables=(column.name,))
            else:
                named = (s for s in surprising if not isinstance(column.states[s], Span))
                yield from (lost[state] for state in named if column.states[state] is not OTHER)

    def equal(self) -> Iterator[Finding]:
        """Boolean variables that vary, but only together, as a cycle of implications makes them."""
        pending = [[bit for bit in self._prepared.plain.tolist() if self._seen[literal_of(bit, np.arange(2))].all()]]
        while pending:
            for group in _grouped(pending.pop(), self._classes.__getitem__):
                names = tuple(self._schema.names[self._schema.owners[bit]] for bit in group)
                unequal = [self._network.add(1, *(literal_of(bit, value) for bit in group)) for value in (0, 1)]
                claim = f"{listing(map(repr, names), _NAMED)} are always equal"
                found = self._prove("equal", claim, unequal, variables=names)
                if not found:
                    pending.append(group)
                elif not self._is_stated(found[0]):
                    yield from found

    def premises(self) -> Iterator[Finding]:
        """Implications that no valid row sets off."""
        for name, formula in zip(self._prepared.names, self._prepared.formulas, strict=True):
            pending: list[tuple[int, list[int]]] = [(len(formula.gates) - 1, [])]
            visited = set()
            while pending:
                position, given = pending.pop()
                op, args, _ = formula.gates[position]
                if position in visited:
                    continue
                visited.add(position)
                if op == "and":
                    pending += [(arg, given) for arg in reversed(args)]
                elif op == "implies":
                    premise = formula.part(args[0])
                    given = [*given, self._holds(premise)]
                    if len(given) == 1 and self._was_seen(given[0]):
                        found = []
                    else:
                        about = tuple(premise.columns())
                        claim = f"the premise of {name!r} never holds"
                        if position < len(formula.gates) - 1:
                            claim = f"the premise on {listing(map(repr, about))} in {name!r} never holds"
                        found = self._prove("premise", claim, given, variables=about, rule=name)
                    yield from found
                    if not found:
                        pending.append((args[1], given))

    def redundant(self) -> Iterator[Finding]:
        """Rules that exclude no row which the others allow."""
        for rule, name in enumerate(self._prepared.names):
            others = self._rules[:rule] + self._rules[rule + 1 :]
            yield from self._prove(
                "redundant", f"the rule {name!r} always holds", [self._prepared.fails[rule]], others, rule=name
            )

    def _was_seen(self, node: int) -> bool:
        """Whether the literals of the valid rows so far show that a node can be true."""
        if node < len(self._seen):
            return bool(self._seen[node])
        least, args = self._network.thresholds[node - len(self._seen)]
        return least == 1 and any(arg < len(self._seen) and self._seen[arg] for arg in args)

    def _holds(self, formula: Formula) -> int:
        return self._network.include(self._schema.lower(formula))[1]

    def _is_stated(self, finding: Finding) -> bool:
        """Whether the finding only repeats one rule that is an equivalence."""
        because = [self._prepared.formulas[self._prepared.names.index(name)] for name in finding.because]
        return [formula.gates[-1].op for formula in because] == ["equivalent"]

    def _prove(
        self, kind: str, claim: str, denial: list[int], rules: Sequence[int] | None = None, **about: Any
    ) -> list[Finding]:
        """A finding unless the rules, by default all, are known to allow the nodes that deny a claim."""
        holds = self._prepared.holds
        if rules is None:
            self._solver.prefer(
                self._rng.random(self._schema.n_bits) < 0.5
            )  # Varied rows rule out more findings unasked.
        try:
            possible = self._solver.satisfiable(denial + (holds if rules is None else [holds[r] for r in rules]))
            core = set() if possible else self._solver.core()
        except BudgetError:
            if rules is None or (answer := self._decide_by_compiling(rules, about.get("rule"))) is None:
                return [Finding("unknown", f"it is too hard to tell whether {claim}.", **about)]
            possible, core = answer, self._prepared.asserted
        if possible:
            if rules is None:
                self._note(self._solver.model())
            return []
        suspects = [rule for rule in (self._rules if rules is None else rules) if holds[rule] in core]
        # A solver's time grows with all that it knows, so a few small rules get a new solver of their own.
        small = 10 * sum(len(self._prepared.formulas[rule].gates) for rule in suspects) < len(self._network)
        solver = Solver(self._network, self._schema) if small else self._solver
        kept = solver.minimal([holds[rule] for rule in suspects], denial)
        because = tuple(self._prepared.names[suspects[position]] for position in kept)
        reason = f"given the rule{'s' * (len(because) > 1)} {listing(map(repr, because), _NAMED)}"
        return [Finding(kind, f"{claim}, {reason if because else 'whatever the rules say'}.", because, **about)]

    def _decide_by_compiling(self, rules: Sequence[int], denied: str | None) -> bool | None:
        """Whether some rules can hold while another fails, by compiling, which is better at counting arguments.

        There is no answer once a compilation has run out of its budget.
        """
        compiled = self._compiled
        formulas = [*self._schema.domain(), *(self._prepared.lowered[rule] for rule in rules)]
        if denied is not None:
            formulas.append(Formula.of("not", compiled.rules.lowered[denied]))
        if self._compiles:
            with suppress(BudgetError):
                return is_satisfiable(formulas, self._schema.bit_vtree(compiled.vtree), compiled.budget)
        self._compiles = False
        return None

    def _note(self, bits: Flags) -> None:
        """Record a valid row, which shows that its literals can occur and that its unequal bits can differ."""
        self._seen[literal_of(np.arange(len(bits)), bits)] = True
        self._classes[:] = np.unique(2 * self._classes + bits, return_inverse=True)[1]


def _grouped(items: Iterable[int], key: Callable[[int], Any]) -> list[list[int]]:
    """The groups of two or more items with equal keys."""
    groups: dict[Any, list[int]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [group for group in groups.values() if len(group) > 1]
