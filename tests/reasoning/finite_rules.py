"""Random rules over so few values that every row can be tried. Each is written for the library and in Python."""

from itertools import product
from random import Random

DOMAINS = {
    **{name: [False, True] for name in "abcd"},
    "colour": ["red", "green", "blue"],
    "pets": [1, 2, None],
    "x": [0, 1, 2, 3],
    "y": [0, 1, 2, 3, 4],
}
RANGES = {
    "colour": 'colour in {"red", "green", "blue"}',
    "pets": "blank(pets) or pets in {1, 2}",
    "x": "integer(x) and 0 <= x <= 3",
    "y": "integer(y) and 0 <= y <= 4",
}
COLUMNS = {"boolean": list("abcd"), "categorical": [*"abc", "colour", "pets"], "linear": [*"ab", "colour", "x", "y"]}


class FiniteRules:
    """`rules` has the text of each rule, `tests` its meaning, and `valid` the rows that pass all."""

    def __init__(self, kind, seed):
        self.rng, self.names = Random(seed), COLUMNS[kind]
        self.booleans = [name for name in self.names if len(name) == 1 and name < "x"]
        pairs = {f"r{i}": self.formula(2) for i in range(self.rng.randint(2, 4))}
        self.ranges = {f"range {name}": RANGES[name] for name in self.names if name in RANGES}
        self.ranges["kinds"] = f"boolean({', '.join(self.booleans)})"
        self.rules = {name: text for name, (text, _) in pairs.items()} | self.ranges
        self.tests = {name: compile(python, name, "eval") for name, (_, python) in pairs.items()}
        self.rows = [dict(zip(self.names, row, strict=True)) for row in product(*map(DOMAINS.get, self.names))]
        self.valid = self.passing(self.tests)

    def passing(self, rules, choices=None):
        """The rows that pass some rules and have some values."""
        rows = having(self.rows, choices or {})
        return [row for row in rows if all(eval(self.tests[name], {}, row) for name in rules if name in self.tests)]

    def choices(self, n):
        return {name: self.rng.choice(DOMAINS[name]) for name in self.rng.sample(self.names, n)}

    def term(self):
        """A linear term, which reads the same in both languages."""
        numbers = [name for name in self.names if name in ("x", "y")]
        names = [*numbers, *self.rng.sample(self.booleans, 1 if numbers else 3)]
        parts = [f"{self.rng.choice([-3, -2, -1, 1, 2, 3, 0.5])} * {name}" for name in names]
        return " + ".join(parts + ["abs(x - y)"] * (bool(numbers) and self.rng.random() < 0.3))

    def formula(self, depth):
        rng = self.rng
        if not depth or rng.random() < 0.2:
            return self._atom()
        (one, first), (other, second) = self.formula(depth - 1), self.formula(depth - 1)
        op = rng.choice(["or", "or", "->", "->", "and", "xor"])
        python = {"->": f"not ({first}) or ({second})", "xor": f"({first}) != ({second})"}
        return f"({one}) {op} ({other})", python.get(op, f"({first}) {op} ({second})")

    def _atom(self):
        rng, name = self.rng, self.rng.choice(self.names)
        if name in ("x", "y") or rng.random() < 0.15:
            text = f"{self.term()} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {rng.randint(-2, 4)}"
            return text, text
        if name in self.booleans:
            return (rng.choice([name, f"not {name}"]),) * 2
        value, relation = rng.choice(DOMAINS[name]), rng.choice(["==", "!="])
        return ("blank(pets)", "pets is None") if value is None else (f"{name} {relation} {value!r}",) * 2


def having(rows, choices):
    return [row for row in rows if all(row[name] == value for name, value in choices.items())]
