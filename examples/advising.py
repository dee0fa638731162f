"""Advising on an invented course catalogue: what is likely next, given the courses taken so far?

The transcripts are simulated.
"""

import numpy as np
import pandas as pd

from psddlogic import Constraints, learn

catalogue = Constraints.parse("""
    Algorithms -> Programming and Discrete
    Systems -> Programming
    Compilers -> Systems and Algorithms
    Networks -> Systems
    Probability -> Calculus
    Statistics -> Probability
    Optimisation -> Calculus and Algebra
    Learning -> Programming and Algebra and (Probability or Statistics)
    Vision -> Learning
""")
INTERESTS = [
    {"Programming", "Discrete", "Algorithms", "Systems", "Compilers", "Networks"},
    {"Programming", "Calculus", "Algebra", "Probability", "Statistics", "Optimisation", "Learning", "Vision"},
]


def simulate(n, rng):
    """Students sign up for what interests them, and then lose the courses whose prerequisites they lack."""
    keen = np.array([[course in interest for course in catalogue.variables] for interest in INTERESTS])
    wishes = rng.random((n, len(catalogue.variables))) < np.where(keen[rng.integers(2, size=n)], 0.8, 0.15)
    table = pd.DataFrame(wishes, columns=catalogue.variables)
    while len(broken := catalogue.check(table).violations):
        for rule, rows in broken.groupby("rule", observed=True)["row"]:
            table.loc[rows, rule.split()[0]] = False
    return table


model = learn(simulate(3000, np.random.default_rng(0)), catalogue)

for taken in ["Programming", "Systems"], ["Programming", "Calculus", "Algebra", "Probability"]:
    so_far = {course: course in taken for course in catalogue.variables}
    open_now = [c for c in catalogue.variables if c not in taken and catalogue.check([so_far | {c: True}]).ok]
    chances = model.marginals(dict.fromkeys(taken, True))[open_now].nlargest(3)
    print(f"After {', '.join(taken)}:")
    print(*(f"  {course:<14}{chance:.0%}" for course, chance in chances.items()), sep="\n")

plan, chance = model.most_probable("Vision and not Statistics")[0]
print(f"The usual way to Vision without Statistics ({chance:.0%}):", *(course for course in plan if plan[course]))
