"""Random rules over every kind of column, and what brute force says about rows under them."""

import itertools
import math

import pandas as pd
from oracle import holds

from psddlogic.api.constraints import Constraints

OTHER_TEXT = "unnamed"
VALUES = {
    **dict.fromkeys("abcd", (False, True)),
    "colour": ("red", "green", "blue", OTHER_TEXT),
    "age": (5, 18, 30, 65, 70),
    "pet": ("cat", "dog", OTHER_TEXT, None),
    "paid": (False, True, None),
    "size": (1, 9, None),
}
ATOMS = {
    "colour": [
        'colour == "red"',
        'colour != "green"',
        'colour in {"red", "blue"}',
        'colour not in {"blue", "green"}',
        'colour not in {"red", "blue", "green"}',
    ],
    "age": ["age < 18", "age >= 65", "age == 18", "age <= 65", "age > 18"],
    "paid": ["paid", "not paid and not blank(paid)"],
    "size": ["size > 5", "size <= 5 or blank(size)"],
    "pet": ["blank(pet)", 'pet == "cat"', 'pet != "dog"'],
}


def random_rule(rng, columns, depth=2):
    if depth == 0 or (depth == 1 and rng.random() < 0.6):
        column = str(rng.choice(columns))
        return str(rng.choice(ATOMS.get(column, [column, column, f"not {column}"])))
    op = str(rng.choice(["->", "->", "->", "or", "or", "and", "xor", "<->", "exactly", "at_most", "at_least"]))
    if op[0] == "e" or "_" in op:
        parts = [random_rule(rng, columns, depth - 1) for _ in range(rng.integers(3, 6))]
        return f"{op}({rng.integers(1, 3)}, {', '.join(parts)})"
    return f"({random_rule(rng, columns, depth - 1)}) {op} ({random_rule(rng, columns, depth - 1)})"


class World:
    """Some rules, with every complete row and the rules that it satisfies."""

    def __init__(self, rules):
        self.rules = rules
        self.columns = list(rules.variables)
        self.blank = {column.name for column in rules._compiled.schema.columns if column.blank}
        self.values = {
            name: [value for value in VALUES[name] if value is not None or name in self.blank] for name in self.columns
        }
        rows = (dict(zip(self.columns, row, strict=True)) for row in itertools.product(*self.values.values()))
        self.table = [
            (row, {name for name, f in rules._compiled.rules.formulas.items() if holds(f, row)}) for row in rows
        ]
        self.valid = [row for row, kept in self.table if len(kept) == len(rules._compiled.rules.formulas)]

    @classmethod
    def random(cls, rng, columns=None, most_rules=5):
        columns = columns or rng.choice(list(VALUES), 5, replace=False).tolist()
        texts = {f"r{i}": random_rule(rng, columns) for i in range(rng.integers(1, most_rules + 1))}
        return cls(Constraints(texts))

    def random_rows(self, rng, n, missing=0.3):
        def cell(values):
            return None if rng.random() < missing else values[rng.integers(len(values))]

        return [{name: cell(values) for name, values in self.values.items()} for _ in range(n)]

    def known(self, row):
        return {name: row[name] for name in self.columns if row[name] is not None or name in self.blank}

    def outcomes(self, row):
        """The set of satisfied rules in each completion."""
        known = self.known(row).items()
        required = self.rules._compiled.rules.required.items()
        lacking = {rule for rule, names in required if any(row[name] is None for name in names)}
        return [kept - lacking for full, kept in self.table if known <= full.items()]

    def completions(self, row, changing):
        """The valid rows that agree with a row, except perhaps in some columns."""
        known = {name: value for name, value in self.known(row).items() if name not in changing}.items()
        return [full for full in self.valid if known <= full.items()]

    def status(self, row):
        results = {len(kept) == len(self.rules._compiled.rules.formulas) for kept in self.outcomes(row)}
        return "undecided" if len(results) == 2 else "valid" if True in results else "invalid"

    def named(self, name, value):
        column = self.rules._compiled.schema.columns[self.rules._compiled.schema.index(name)]
        return value is None or isinstance(value, bool) or value in column.categories

    def cost(self, row, target, costs, blank=False):
        """What it costs to reach a complete row. No value is invented in a column where empty is a value."""
        changed = [name for name, value in self.known(row).items() if target[name] != value]
        for name in self.blank.intersection(changed):
            if not self.named(name, target[name]) or (blank and target[name] is not None):
                return math.inf
        return sum(costs.get(name, 1) for name in changed)


def as_frame(rows):
    return pd.DataFrame(rows, dtype=object)


def as_rows(frame):
    return [{name: None if pd.isna(v) else v for name, v in row.items()} for row in frame.to_dict("records")]


def pigeons(n, **options):
    holes = [f"at_most(1, {', '.join(f'p{i}_{j}' for i in range(n))})" for j in range(n - 1)]
    return Constraints([*holes, *(" or ".join(f"p{i}_{j}" for j in range(n - 1)) for i in range(n))], **options)
