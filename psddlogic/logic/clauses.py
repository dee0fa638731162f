"""Clauses as flat arrays, and formulas rewritten as clauses where that keeps them short."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, combinations, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags, Offsets
from psddlogic.circuits.literals import bit_of, literal_of, negation, truth_of
from psddlogic.logic.formula import Formula, FormulaBuilder

# "At most one of n" takes about n * n / 2 clauses, so it is rewritten only up to this n.
MOST_PAIRWISE = 40


@dataclass(frozen=True, eq=False)
class Clauses:
    """Clause `i` says that one of `literals[start[i] : start[i + 1]]` holds."""

    start: Offsets
    literals: Offsets

    @classmethod
    def of(cls, clauses: Sequence[Sequence[int]]) -> Clauses:
        """The clauses in lists of literals."""
        return cls.of_sizes(
            np.fromiter(map(len, clauses), np.int64), np.fromiter(chain.from_iterable(clauses), np.int64)
        )

    @classmethod
    def of_sizes(cls, sizes: Offsets, literals: Offsets) -> Clauses:
        """The clauses that take so many of the literals each."""
        return cls(np.concatenate([[0], sizes.cumsum()]), literals)

    @classmethod
    def units(cls, literals: Offsets) -> Clauses:
        """A clause for each literal."""
        return cls(np.arange(len(literals) + 1), literals)

    def __len__(self) -> int:
        return len(self.start) - 1

    def __add__(self, other: Clauses) -> Clauses:
        return Clauses.of_sizes(np.append(self.sizes, other.sizes), np.append(self.literals, other.literals))

    @cached_property
    def sizes(self) -> Offsets:
        """The number of literals in each clause."""
        return np.diff(self.start)

    @cached_property
    def owners(self) -> Offsets:
        """For each place in `literals`, its clause."""
        return np.arange(len(self)).repeat(self.sizes)

    def lists(self) -> list[list[int]]:
        """The literals of each clause."""
        literals = self.literals.tolist()
        return [literals[low:high] for low, high in pairwise(self.start.tolist())]

    def formulas(self, op: str, data: Sequence[Any]) -> Iterator[Formula]:
        """Each clause as a formula, in which bit `b` is a gate of `op` with `data[b]`."""
        for clause in self.lists():
            builder, args = FormulaBuilder(), []
            for literal in clause:
                variable = builder.add(op, data=data[bit_of(literal)])
                args.append(variable if truth_of(literal) else builder.add("not", [variable]))
            yield builder.build(builder.add("or", args))

    def any(self, flags: Flags) -> Flags:
        """For each clause, whether one of its places in `literals` is flagged."""
        return np.bincount(self.owners[flags], minlength=len(self)) > 0

    def where(self, kept: Flags) -> Clauses:
        """Some of the clauses."""
        return Clauses.of_sizes(self.sizes[kept], self.literals[kept[self.owners]])

    def shortened(self, kept: Flags) -> Clauses:
        """The clauses with only some of the places in `literals`."""
        return Clauses.of_sizes(np.bincount(self.owners[kept], minlength=len(self)), self.literals[kept])

    def assuming(self, literals: Offsets) -> Clauses:
        """What is left of the clauses once some literals are true."""
        true, false = (np.isin(self.literals, chosen) for chosen in (literals, negation(literals)))
        return self.shortened(~false).where(~self.any(true))

    def substituted(self, true_literals: NDArray[Any]) -> Clauses:
        """The clauses with a literal in place of each bit."""
        return Clauses(self.start, true_literals[bit_of(self.literals)] ^ (~self.literals & 1))

    def normalised(self) -> Clauses:
        """The clauses sorted within, less repeated literals and less those that have both literals of a bit."""
        keys = np.sort(self.owners << 32 | self.literals)
        ordered, before = Clauses(self.start, keys & 0xFFFFFFFF), np.append(-2, keys)[:-1]
        return ordered.shortened(keys != before).where(~ordered.any(keys == negation(before)))


class NamedClauses(Mapping[str, Formula]):
    """Clauses as the rules "clause 1" and so on, where bit `i` is column `names[i]`.

    Their formulas are made on first need, since counting needs none.
    """

    def __init__(self, names: Sequence[str], clauses: Clauses, numbers: Offsets | None = None) -> None:
        self.names, self.clauses = names, clauses
        self._numbers = np.arange(1, len(clauses) + 1) if numbers is None else numbers

    @cached_property
    def _formulas(self) -> dict[str, Formula]:
        names = (f"clause {number}" for number in self._numbers.tolist())
        return dict(zip(names, self.clauses.formulas("var", self.names), strict=True))

    def restricted(self, values: Mapping[str, int]) -> NamedClauses:
        """The clauses that are left over the other columns, once some have values."""
        true = np.array(
            [literal_of(bit, values[name]) for bit, name in enumerate(self.names) if name in values], np.int64
        )
        renamed = literal_of(np.cumsum([name not in values for name in self.names], dtype=np.int64) - 1, 1)
        left = self._numbers[~self.clauses.any(np.isin(self.clauses.literals, true))]
        names = [name for name in self.names if name not in values]
        return NamedClauses(names, self.clauses.assuming(true).substituted(renamed), left)

    def at(self, positions: Sequence[int]) -> dict[str, Formula]:
        """Some of the clauses by name, without making the formulas of the others."""
        kept = np.isin(np.arange(len(self)), positions)
        return dict(NamedClauses(self.names, self.clauses.where(kept), self._numbers[kept]))

    def among(self, columns: Sequence[str], kept: Collection[str], more: Clauses) -> NamedClauses:
        """The clauses that name only kept columns, and then more of that kind, in which bit `i` is `columns[i]`."""
        names = [name for name in columns if name in kept]
        bits = {name: bit for bit, name in enumerate(names)}
        kept_bits, added = (np.array([bits.get(name, -1) for name in old], np.int64) for old in (self.names, columns))
        stays = ~self.clauses.any(kept_bits[bit_of(self.clauses.literals)] < 0)
        clauses = self.clauses.where(stays).substituted(literal_of(kept_bits, 1)) + more.substituted(
            literal_of(added, 1)
        )
        numbers = np.append(self._numbers[stays], self._numbers.max(initial=0) + 1 + np.arange(len(more)))
        return NamedClauses(names, clauses, numbers)

    def __getitem__(self, name: str) -> Formula:
        return self._formulas[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._formulas)

    def __len__(self) -> int:
        return len(self.clauses)

    def __reduce__(self) -> tuple[Any, ...]:
        return NamedClauses, (self.names, self.clauses, self._numbers)


@dataclass(frozen=True, eq=False)
class Conjuncts:
    """Formulas over bits, and clauses that were `given` as such. Together they equal `clauses` and `others`."""

    formulas: tuple[Formula, ...]
    given: Clauses = field(default_factory=lambda: Clauses.of([]))

    def __bool__(self) -> bool:
        return bool(self.formulas or self.given)

    @cached_property
    def _split(self) -> tuple[Clauses, tuple[Formula, ...]]:
        # Clauses over a column of many states would lose sight of its being in only one.
        wide = {bit for f in self.formulas if _is_one_hot(f) and len(f.gates) > MOST_PAIRWISE + 1 for bit in f.bits()}
        clauses, others = list[list[int]](), []
        for formula in self.formulas:
            if (wide and not wide.isdisjoint(formula.bits())) or (distributed := _distributed(formula)) is None:
                others.append(formula)
            else:
                clauses += distributed
        return (Clauses.of(clauses) + self.given).normalised(), tuple(others)

    @property
    def clauses(self) -> Clauses:
        """As much as has a short form as clauses, normalised."""
        return self._split[0]

    @property
    def others(self) -> tuple[Formula, ...]:
        """The formulas that have no short form as clauses."""
        return self._split[1]

    @cached_property
    def frozen_bits(self) -> Flags:
        """Up to the last bit in a clause, which must keep their places: those in `others`, and a column's states."""
        bits = [bit for f in (*self.others, *filter(_is_one_hot, self.formulas)) for bit in f.bits()]
        return np.isin(np.arange(bit_of(self.clauses.literals.max(initial=0)) + 1), bits)


Formulas: TypeAlias = Sequence[Formula] | Conjuncts


def as_conjuncts(formulas: Formulas) -> Conjuncts:
    """The conjunction of formulas over bits."""
    return formulas if isinstance(formulas, Conjuncts) else Conjuncts(tuple(formulas))


def _is_one_hot(formula: Formula) -> bool:
    return formula.gates[-1].op == "count" and formula.gates[-1].data == (1, 1)


def _distributed(formula: Formula) -> list[list[int]] | None:
    """A formula's clauses, unless they are over ten times as long as it is."""
    gates, clauses = formula.gates, []
    allowance = 100 + 10 * len(gates)
    # A clause in the making has literals, and parts still to add: gates, each with the value that satisfies it.
    pending: list[tuple[list[int], list[tuple[int, bool]]]] = [([], [(len(gates) - 1, True)])]
    while pending:
        clause, parts = pending.pop()
        while parts:
            index, positive = parts.pop()
            op, args, data = gates[index]
            if (allowance := allowance - 1) < 0:
                return None
            if op == "bit":
                clause.append(literal_of(data, positive))
            elif op == "not":
                parts.append((args[0], not positive))
            elif op == ("or" if positive else "and") or (op == "count" and positive and data == (1, len(args))):
                parts += [(arg, positive) for arg in args]
            else:
                if op in ("and", "or"):
                    conjuncts = [[(arg, positive)] for arg in args]
                elif op == "xor" and len(args) == 2:
                    conjuncts = [[(args[0], value), (args[1], value == positive)] for value in (False, True)]
                elif (
                    op == "count"
                    and index == len(gates) - 1
                    and data in ((0, 1), (1, 1))
                    and len(args) <= MOST_PAIRWISE
                ):
                    conjuncts = [[(a, False), (b, False)] for a, b in combinations(args, 2)]
                    conjuncts += [[(arg, True) for arg in args]] * data[0]
                    allowance += 2 * len(args) ** 2
                else:
                    return None
                if (allowance := allowance - (len(clause) + len(parts)) * len(conjuncts)) < 0:
                    return None
                pending += [([*clause], parts + conjunct) for conjunct in conjuncts]
                break
        else:
            clauses.append(clause)
    return clauses
