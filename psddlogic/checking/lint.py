"""Faults in the rules themselves, each traced to a minimal set of them by a solver."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import filterfalse
from typing import Any

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.checking.finding import Finding
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.rule_blocks import RuleBlocks, as_clauses, broken_alone
from psddlogic.checking.solver import Solver
from psddlogic.circuits.literals import literal_of, negation
from psddlogic.columns.column import OTHER, Span
from psddlogic.columns.misspelling import Vocabulary
from psddlogic.compiler.client import is_satisfiable
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError, TooLargeError, listing
from psddlogic.logic.components import components
from psddlogic.logic.formula import DECLARATIONS, Formula
from psddlogic.logic.state_text import describe

MOST_RULES = 300_000
_TRUE = 0.2  # The share of other bits that a row tries to set. More would crowd out those that are not yet seen.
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
    compiled = compiled.with_required_blanks
    prepared = PreparedRules(compiled)  # A private one, because questions add nodes to its network.
    rules = _Rules(compiled, prepared)
    whole = _Linter(rules, range(len(prepared.names)))
    findings = list(whole.contradictions())
    if not findings:
        # Rules that can be satisfied say nothing about columns that they are not connected to.
        for component in components(rules.columns):
            linter = whole if len(component) == len(prepared.names) else _Linter(rules, component)
            findings += [*linter.fixed(), *linter.equal(), *linter.premises(), *linter.redundant()]
        findings.sort(key=rules.place)
    findings += _spellings(prepared, listed=compiled.rules.order is not None)
    return sorted(findings, key=lambda finding: _KINDS.index(finding.kind))


def contradiction(compiled: CompiledRules) -> Finding | None:
    """A minimal set of rules that no row satisfies, if one can be found."""
    prepared = PreparedRules(compiled)
    finding = next(_Linter(_Rules(compiled, prepared), range(len(prepared.names))).contradictions(), None)
    return finding if finding is not None and finding.kind == "contradiction" else None


def _spellings(prepared: PreparedRules, listed: bool) -> Iterator[Finding]:
    """Names of columns, and values of one column, that different rules spell nearly alike."""
    names: dict[str, list[str]] = {}
    values: dict[str, dict[str, list[str]]] = {}
    for rule, formula in zip(prepared.names, prepared.formulas, strict=True):
        for name in formula.columns():
            names.setdefault(name, []).append(rule)
        for atom in formula.atoms():
            for value in atom.data[1] if atom.op == "in" else ():
                if isinstance(value, str):
                    values.setdefault(atom.column, {}).setdefault(value, []).append(rule)
    # Variables that were listed, as in a DIMACS file, are distinct on purpose.
    for column, uses in [(None, {} if listed else names), *values.items()]:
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
        return Vocabulary(text for text, users in suspects.items() if users.isdisjoint(rules))

    pairs = []
    for text, rules in suspects.items():
        other = vocabulary.near(text)
        if other and not rules.isdisjoint(suspects[other]):
            other = outside(rules).near(text)
        if other:
            pairs.append(tuple(sorted((text, other), key=rank.__getitem__)))
    return list(dict.fromkeys(pairs))


class _Rules:
    """The prepared rules, with the user's columns that each depends on. A declaration depends on none."""

    def __init__(self, compiled: CompiledRules, prepared: PreparedRules) -> None:
        self.compiled, self.prepared = compiled, prepared
        self.compiles = prepared.theory is None  # The compiler would take the theory atoms to be independent.
        self.positions = {name: rule for rule, name in enumerate(prepared.names)}
        schema = prepared.schema
        self.atoms = dict(enumerate(compiled.rules.theory_atoms, len(compiled.rules.schema.columns)))
        self.owners = [{schema.owners[bit] for bit in bits} for bits in prepared.bits]
        self.columns = [self.users_columns(of_rule) for of_rule in self.owners]

    def users_columns(self, indices: Iterable[int]) -> list[int]:
        """Some columns, with those of each theory atom in place of the column that stands for it."""
        columns: list[int] = []
        for index in indices:
            columns += map(self.prepared.schema.index, self.atoms[index].columns()) if index in self.atoms else [index]
        return list(dict.fromkeys(columns))

    def place(self, finding: Finding) -> int:
        """The position of the rule, or else of the first column, that a finding is about."""
        if finding.rule is None:
            return self.prepared.schema.index(finding.variables[0])
        return self.positions[finding.rule]


class _Linter:
    """Questions about some of the rules, which share no column with the others."""

    def __init__(self, every: _Rules, rules: Iterable[int]) -> None:
        prepared = self._prepared = every.prepared
        self._every, self._rules = every, list(rules)
        self._schema, self._network = prepared.schema, prepared.network
        self._holding = [prepared.holds[rule] for rule in self._rules]
        owners = {index for rule in self._rules for index in every.owners[rule]}
        self._columns = sorted(every.users_columns(owners))
        owners.update(self._columns)
        self._plain = np.array(self._schema.bits_of(filterfalse(self._schema.is_one_hot, self._columns)), np.int64)
        self._bits = np.array(self._schema.bits_of(owners), np.int64)
        # Setting large rules aside asks each question twice, which pays only if it leaves much less to solve.
        sizes = [len(prepared.lowered[rule].gates) for rule in self._rules]
        aside = sum(size for size, node in zip(sizes, self._holding, strict=True) if node in prepared.large)
        self._size = sum(sizes)
        # The SAT solver is much the quicker, and is exact for rules that have no theory atom.
        self._has_theory = not owners.isdisjoint(every.atoms)
        self._new_solver: Callable[..., Solver] = (
            prepared.solver if self._has_theory else partial(Solver, self._network, self._schema)
        )
        large = prepared.large if 10 * aside > self._size else frozenset()
        self._blocks = RuleBlocks(self._network, self._holding, partial(self._new_solver, large))
        is_boolean = len(self._plain) == len(self._bits) and not self._has_theory
        self._clauses = as_clauses(self._network, self._holding) if is_boolean else None
        self._is_needed = np.zeros(len(self._rules), np.bool_)  # The rules that are known not to follow from the rest.
        self._rng = np.random.default_rng(0)
        self._seen = np.zeros(self._schema.n_literals, np.bool_)  # The literals of some valid row.
        self._classes = np.zeros(len(self._plain), np.int64)  # Equal for bits that are equal in every valid row so far.

    def contradictions(self) -> Iterator[Finding]:
        """Minimal sets of rules with no rule in common, until the rest can be satisfied."""
        linter = self
        while findings := linter._prove("contradiction", "no row is valid", []):
            yield from findings
            if not findings[0].because:
                return
            blamed = set(map(self._every.positions.__getitem__, findings[0].because))
            linter = _Linter(self._every, filterfalse(blamed.__contains__, linter._rules))

    def fixed(self) -> Iterator[Finding]:
        """Columns with only one possible state, and named values that cannot occur."""
        local: dict[int, list[int]] = {}
        for rule in self._rules:
            formula = self._prepared.abstract[rule]
            if len(columns := self._every.columns[rule]) == 1:
                local.setdefault(columns[0], []).append(self._prepared.holds[rule])
            elif formula.gates[-1].op == "and":
                for part in map(formula.part, formula.conjuncts()):
                    if len(names := part.columns()) == 1:
                        local.setdefault(self._schema.index(names[0]), []).append(self._holds(part))
        for index in self._columns:
            column, literals = self._schema.columns[index], self._schema.state_literals(index)
            states: Sequence[int] = range(len(literals))
            if index in local and not column.is_plain_boolean:
                # A rule, or a part of one, on this column alone states its range on purpose.
                ranges, solver = local[index], Solver(self._network, self._schema)
                states = [s for s in states if self._seen[literals[s]] or solver.satisfiable([literals[s], *ranges])]
            if any(column.name in names for names in self._prepared.required.values()):  # Its blank is no finding.
                states = [state for state in states if state != len(column.states) - 1]
            lost: dict[int, Finding] = {}
            for state in states:
                if not self._seen[literals[state]]:
                    kind = "always" if column.is_plain_boolean and not state else "never"
                    value = "true" if column.is_plain_boolean else describe(column, [state])
                    claim = f"{column.name!r} is {kind} {value}"
                    is_named = column.states[state] is not OTHER and not isinstance(column.states[state], Span)
                    for finding in self._prove(
                        kind, claim, [literals[state]], None, is_named, variables=(column.name,)
                    ):
                        if finding.kind == "unknown":
                            yield finding
                        else:
                            lost[state] = finding
            left = [state for state in states if state not in lost]
            if column.is_plain_boolean:
                yield from lost.values()
            elif lost and len(left) == 1 and column.states[left[0]] is not OTHER:
                claim = f"{column.name!r} is always {describe(column, left)}"
                yield from self._prove("always", claim, [negation(literals[left[0]])], variables=(column.name,))
            else:
                yield from (finding for finding in lost.values() if finding.message)

    def equal(self) -> Iterator[Finding]:
        """Boolean variables that vary, but only together, as a cycle of implications makes them."""
        plain = self._plain.tolist()
        pending = [[place for place, bit in enumerate(plain) if self._seen[literal_of(bit, np.arange(2))].all()]]
        while pending:
            for places in _grouped(pending.pop(), self._classes.__getitem__):
                group = [plain[place] for place in places]
                names = tuple(self._schema.names[self._schema.owners[bit]] for bit in group)
                unequal = [self._network.add(1, *(literal_of(bit, value) for bit in group)) for value in (0, 1)]
                claim = f"{listing(map(repr, names), _NAMED)} are always equal"
                findings = self._prove("equal", claim, unequal, variables=names)
                if not findings:
                    pending.append(places)
                elif not self._is_stated(findings[0]):
                    yield from findings

    def premises(self) -> Iterator[Finding]:
        """Implications that no valid row sets off."""
        for rule in self._rules:
            name, formula = self._prepared.names[rule], self._prepared.abstract[rule]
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
                        findings = []
                    else:
                        indices = self._every.users_columns(map(self._schema.index, premise.columns()))
                        about = tuple(self._schema.names[index] for index in indices)
                        claim = f"the premise of {name!r} never holds"
                        if position < len(formula.gates) - 1:
                            claim = f"the premise on {listing(map(repr, about))} in {name!r} never holds"
                        findings = self._prove("premise", claim, given, variables=about, rule=name)
                    yield from findings
                    if not findings:
                        pending.append((args[1], given))

    def redundant(self) -> Iterator[Finding]:
        """Rules that exclude no row which the others allow. A declaration also says how cells are read."""
        for place, rule in enumerate(self._rules):
            is_declaration = any(gate.op in DECLARATIONS for gate in self._prepared.formulas[rule].gates)
            if not is_declaration and rule not in self._prepared.required and not self._is_needed[place]:
                name = self._prepared.names[rule]
                claim = f"the rule {name!r} always holds"
                yield from self._prove("redundant", claim, [self._prepared.fails[rule]], place, rule=name)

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
        if len(finding.because) != 1:
            return False
        gates = self._prepared.formulas[self._every.positions[finding.because[0]]].gates
        op, args, data = gates[-1]
        return op == "equivalent" or (op == "relation" and data == "==" and all(gates[a].op == "column" for a in args))

    def _prove(
        self, kind: str, claim: str, denial: list[int], without: int | None = None, is_shown: bool = True, **about: Any
    ) -> list[Finding]:
        """A finding unless the rules, perhaps `without` the one at a place, allow the nodes that deny a claim.

        Finding its reason takes far longer than the proof, so one that is not shown gets no message.
        """
        holds = self._prepared.holds
        if without is None:
            self._blocks.solver.prefer(self._varied_literals())
        try:
            places = self._blocks.suspects(denial, without)
            if places is None and without is None:
                self._note(self._blocks.solver.model())
        except BudgetError:
            places = [place for place in range(len(self._rules)) if place != without]
            rules, is_on_rules = [self._rules[place] for place in places], kind in ("contradiction", "redundant")
            if not is_on_rules or (possible := self._decide_by_compiling(rules, about.get("rule"))) is None:
                return [Finding("unknown", f"it is too hard to tell whether {claim}.", **about)]
            places = None if possible else places
        if places is None:
            return []
        if not is_shown:
            return [Finding(kind, "")]
        suspects = [self._rules[place] for place in places]
        # A solver's time grows with all that it knows, so a few small rules get a new one. Z3 is too slow to start.
        small = 10 * sum(len(self._prepared.lowered[rule].gates) for rule in suspects) < self._size
        solver = self._new_solver() if small and not self._has_theory else self._blocks.solver
        kept = solver.minimal([holds[rule] for rule in suspects], denial)
        because = tuple(self._prepared.names[suspects[position]] for position in kept)
        reason = f"given the rule{'s' * (len(because) > 1)} {listing(map(repr, because), _NAMED)}"
        reason = reason if because else "whatever the rules say"
        # Declarations hold in every question, so they are in no minimal set, though it may rest on them.
        involved = [*map(self._every.positions.__getitem__, (*because, about["rule"]) if "rule" in about else because)]
        columns = [
            self._schema.columns[i] for i in sorted({i for rule in involved for i in self._prepared.columns[rule]})
        ]
        if whole := [repr(column.name) for column in columns if column.integer]:
            reason += f", with whole numbers in {listing(whole, _NAMED)}"
        return [Finding(kind, f"{claim}, {reason}.", because, **about)]

    def _decide_by_compiling(self, rules: Sequence[int], denied: str | None) -> bool | None:
        """Whether some rules can hold while another fails, by compiling, which is better at counting arguments.

        There is no answer once a compilation has run out of its budget.
        """
        every, compiled = self._every, self._every.compiled
        if every.compiles:
            formulas = [*self._schema.domain(), *(self._prepared.lowered[rule] for rule in rules)]
            if denied is not None:
                formulas.append(Formula.of("not", self._prepared.lowered[every.positions[denied]]))
            with suppress(BudgetError):
                return is_satisfiable(formulas, self._schema.bit_vtree(compiled.vtree), compiled.budget)
        every.compiles = False
        return None

    def _varied_literals(self) -> Offsets:
        """Values to try first. A row with states that are not yet seen rules out more findings unasked."""
        false, true = (self._seen[literal_of(self._bits, value)] for value in (0, 1))
        literals: Offsets = literal_of(self._bits, np.where(false == true, self._rng.random(len(false)) < _TRUE, false))
        return literals

    def _note(self, bits: Flags) -> None:
        """Record a valid row, which shows that its literals can occur and that its unequal bits can differ."""
        self._seen[literal_of(self._bits, bits[self._bits])] = True
        self._classes[:] = np.unique(2 * self._classes + bits[self._plain], return_inverse=True)[1]
        if self._clauses is not None:
            self._is_needed[broken_alone(self._clauses, bits)] = True


def _grouped(items: Iterable[int], key: Callable[[int], Any]) -> list[list[int]]:
    """The groups of two or more items with equal keys."""
    groups: dict[Any, list[int]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [group for group in groups.values() if len(group) > 1]
