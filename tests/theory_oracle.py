"""Random linear and mixed rules, each written twice: as text for the library, and as Z3 terms for an oracle.

Nothing here imports the library.
"""

import operator
from fractions import Fraction
from functools import cache, reduce
from random import Random
from typing import NamedTuple

import pandas as pd
import z3

RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
NAMED = ["red", "green", "blue"]
WORDS = [*NAMED, "pink", "grey"]
CELLS = {
    "real": [-2, -1, -0.5, 0, 0, 0.1, 0.2, 0.3, 0.5, 1, 1, 1.5, 2, 3, 4, 7],
    "integer": [-2, -1, 0, 0, 1, 1, 2, 3, 4, 7],
    "boolean": [False, True],
    "text": WORDS,
}


class Node(NamedTuple):
    """A term or formula. `present` says that no cell of a term is blank."""

    text: str
    z3: object
    present: tuple = ()
    premise: object = None


def exact(number):
    """The simple fraction that a float stands for."""
    return Fraction(number).limit_denominator(10**6)


class Case:
    """A seeded rule set. `rules` leaves out the declarations, which hold in every question."""

    def __init__(self, seed):
        rng = self.rng = Random(seed)
        self.mixed = rng.random() < 0.65
        kinds = {name: "integer" if rng.random() < seed % 3 * 0.4 else "real" for name in "wxyz"[: rng.randint(2, 4)]}
        if self.mixed:
            kinds |= dict.fromkeys("abc"[: rng.randint(1, 3)], "boolean")
            kinds |= dict.fromkeys("stu"[: rng.choice([0, 1, 2, 3])], "text")
        self._kinds, self.kinds = kinds, {}  # The second has the columns that some rule uses.
        self.blanks = set(rng.sample(sorted(kinds), rng.randint(1, 2))) if self.mixed and rng.random() < 0.3 else set()
        sorts = {"real": z3.Real, "integer": z3.Int, "boolean": z3.Bool, "text": z3.Int}
        self.values = {name: sorts[kind](name) for name, kind in kinds.items()}
        self.is_blank = {name: z3.Bool(f"blank {name}") for name in self.blanks}
        self._asked = set()
        self.rules = {
            f"r{i}": self._formula(rng.choice([0, 1, 1, 2]) if self.mixed else 0) for i in range(rng.randint(2, 5))
        }
        while unasked := sorted(self.blanks & self.kinds.keys() - self._asked):
            self.rules[f"skip_{unasked[0]}"] = self._joined("or", [self._blank(unasked[0]), self._formula(0)])
        self.blanks &= self.kinds.keys()
        lines = [f"{name}: {rule.text}" for name, rule in self.rules.items()]
        for kind in ("boolean", "integer"):
            if names := [name for name in self.kinds if self.kinds[name] == kind]:
                lines.append(f"{kind}s: {kind}({', '.join(names)})")
        self.text = "\n".join(lines)
        self._solver = z3.Solver()
        self.holds = {name: z3.Bool(f"holds {name}") for name in self.rules}
        self.all_hold = z3.Bool("all hold")
        self._solver.add(*(self.holds[name] == rule.z3 for name, rule in self.rules.items()))
        self._solver.add(self.all_hold == z3.And(*self.holds.values()))
        self.some_fails = z3.Not(self.all_hold)
        self._cell = cache(self._cell)

    def possible(self, row, *claims):
        """Whether the cells that a row lacks can be filled so that the claims hold."""
        cells = [self._cell(name, cell) for name, cell in row.items() if cell is not None or name in self.blanks]
        answer = self._solver.check(*cells, *claims)
        assert answer != z3.unknown
        return answer == z3.sat

    def _cell(self, name, cell):
        if cell is None:
            return self.is_blank[name]
        kind = self.kinds[name]
        value = WORDS.index(cell) if kind == "text" else bool(cell) if kind == "boolean" else z3.RealVal(exact(cell))
        return z3.And(self.values[name] == value, *self._present(name))

    def rows(self, n, patterns=None):
        """Random rows, whose missing cells are in one of a few patterns if a number of those is given."""
        rng = self.rng
        missing = [{name for name in self.kinds if rng.random() < 0.3} for _ in range(patterns or n)]
        rows = [{name: rng.choice(CELLS[kind]) for name, kind in self.kinds.items()} for _ in range(n)]
        for position, row in enumerate(rows):
            row |= dict.fromkeys(missing[position % len(missing)] - self.blanks)
            row |= {name: None for name in sorted(self.blanks) if rng.random() < 0.3}
        return rows

    def frame(self, rows):
        types = {"real": float, "integer": "Int64", "boolean": "boolean", "text": object}
        return pd.DataFrame({n: pd.Series([row[n] for row in rows], dtype=types[k]) for n, k in self.kinds.items()})

    def _names(self, *kinds):
        return [name for name, kind in self._kinds.items() if kind in kinds]

    def _use(self, name):
        self.kinds[name] = self._kinds[name]
        return self.values[name]

    def _present(self, name):
        return (z3.Not(self.is_blank[name]),) if name in self.blanks else ()

    def _blank(self, name):
        self._use(name)
        self._asked.add(name)
        return Node(f"blank({name})", self.is_blank[name])

    def _constant(self, choices=("-1", "0", "0", "0.1", "0.3", "0.5", "1", "2", "3", "5")):
        text = self.rng.choice(choices)
        return Node(text, z3.RealVal(text))

    def _column(self, name):
        value, kind = self._use(name), self._kinds[name]
        if kind == "boolean":
            value = z3.If(value, z3.RealVal(1), z3.RealVal(0))
        return Node(name, z3.ToReal(value) if kind == "integer" else value, self._present(name))

    def _summand(self, name, depth):
        rng, draw = self.rng, self.rng.random()
        if depth and draw < 0.1:
            inner = self._sum(rng.randint(1, 2), depth - 1)
            node = Node(f"abs({inner.text})", z3.If(inner.z3 < 0, -inner.z3, inner.z3), inner.present)
        elif depth and draw < 0.18:
            one, other, op = (
                self._sum(1, depth - 1),
                rng.choice([self._constant, lambda: self._sum(1, 0)])(),
                rng.choice(["min", "max"]),
            )
            first = one.z3 < other.z3 if op == "min" else one.z3 > other.z3
            node = Node(f"{op}({one.text}, {other.text})", z3.If(first, one.z3, other.z3), one.present + other.present)
        elif depth and draw < 0.25 and self.mixed:
            inner = self._atom(0)
            node = Node(f"(not ({inner.text}))", z3.If(inner.z3, z3.RealVal(0), z3.RealVal(1)))
        else:
            node = self._column(name)
        if rng.random() < 0.35:
            factor = self._constant(("2", "3", "0.5", "0.1", "-1"))
            return Node(f"{factor.text} * {node.text}", factor.z3 * node.z3, node.present)
        return Node(f"{node.text} / 2", node.z3 / 2, node.present) if rng.random() < 0.05 else node

    def _sum(self, n, depth, names=None):
        if names is None:
            pool = self._names("real", "integer") * 2 + self._names("boolean")
            names = [self.rng.choice(pool) for _ in range(n)]

        def add(one, other):
            sign, op = self.rng.choice([("+", operator.add)] * 2 + [("-", operator.sub)])
            return Node(f"{one.text} {sign} {other.text}", op(one.z3, other.z3), one.present + other.present)

        return reduce(add, [self._summand(name, depth) for name in names])

    def _relation(self, left, op, right):
        present = (*left.present, *right.present)
        if op == "!=":
            return Node(f"{left.text} != {right.text}", z3.Not(z3.And(left.z3 == right.z3, *present)))
        return Node(f"{left.text} {op} {right.text}", z3.And(RELATIONS[op](left.z3, right.z3), *present))

    def _atom(self, depth=1):
        rng = self.rng
        op = rng.choice(["<", "<=", "<=", ">", ">=", ">=", "==", "==", "!="])
        numbers, texts, booleans = self._names("real", "integer"), self._names("text"), self._names("boolean")
        form = rng.choice(
            ["sum"] * 4
            + ["bound"] * 2
            + ["truth"] * 2 * bool(booleans)
            + ["credits"] * (len(booleans) > 1)
            + ["category"] * bool(texts)
            + ["same"] * 2 * (len(texts) > 1)
            + ["blank"] * bool(self.blanks)
        )
        if form == "sum":
            names = rng.sample(numbers, rng.randint(2, min(3, len(numbers))))
            names += rng.sample(booleans, 1) if booleans and rng.random() < 0.3 else []
            if rng.random() < 0.5:
                return self._relation(self._sum(0, depth, names), op, self._constant())
            return self._relation(self._sum(0, depth, names[1:]), op, self._sum(0, depth, names[:1]))
        if form == "bound":
            return self._relation(self._sum(0, depth, [rng.choice(numbers)]), op, self._constant())
        if form == "credits":
            return self._relation(self._sum(0, depth, booleans), op, self._constant(("0", "1", "2", "0.5")))
        if form == "truth":
            name = rng.choice(booleans)
            return Node(name, z3.And(self._use(name), *self._present(name)))
        if form == "blank":
            return self._blank(rng.choice(sorted(self.blanks)))
        if form == "same":
            one, other = map(self._column, rng.sample(texts, 2))
            return self._relation(one, rng.choice(["==", "==", "!="]), other)
        column, words = self._column(rng.choice(texts)), rng.sample(NAMED, rng.randint(1, 2))
        among = z3.And(z3.Or(*(column.z3 == WORDS.index(word) for word in words)), *column.present)
        if len(words) > 1:
            return Node(f'{column.text} in {{"{words[0]}", "{words[1]}"}}', among)
        return (
            Node(f'{column.text} == "{words[0]}"', among)
            if rng.random() < 0.6
            else Node(f'{column.text} != "{words[0]}"', z3.Not(among))
        )

    def _joined(self, op, parts):
        connective = {"or": z3.Or, "and": z3.And, "->": z3.Implies, "<->": operator.eq}[op]
        text = f" {op} ".join(f"({part.text})" for part in parts)
        return Node(text, connective(*(part.z3 for part in parts)), premise=parts[0].z3 if op == "->" else None)

    def _formula(self, depth):
        rng = self.rng
        if not depth:
            return self._atom()
        op = rng.choice(["->", "->", "->", "or", "or", "and", "<->", "not", "count"])
        parts = [self._formula(rng.randrange(depth)) for _ in range({"not": 1, "count": 3}.get(op, 2))]
        if op == "not":
            return Node(f"not ({parts[0].text})", z3.Not(parts[0].z3))
        if op != "count":
            return self._joined(op, parts)
        (word, relation), k = rng.choice([("at_least", ">="), ("at_most", "<="), ("exactly", "==")]), rng.randint(1, 2)
        total = z3.Sum([z3.If(part.z3, 1, 0) for part in parts])
        return Node(f"{word}({k}, {', '.join(part.text for part in parts)})", RELATIONS[relation](total, k))
