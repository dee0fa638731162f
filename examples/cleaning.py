"""From a dirty table to a clean one: lint the rules, check the rows, and repair them with a model.

The members of this sports club are simulated, and so are the mistakes in their records.
"""

import numpy as np
import pandas as pd

from psddlogic import Constraints, learn

rules = Constraints.parse("""
    plans:   plan in {"junior", "standard", "family"}
    juniors: plan == "junior" <-> age < 18
    coaches: coach -> first_aid
    adults:  first_aid -> age >= 18
    lockers: not has_locker -> blank(locker_size)
    mature:  coach -> plan != "junior"
""")
print(rules.lint(), end="\n\n")

rng, n = np.random.default_rng(0), 2_000
age = rng.integers(8, 70, n)
first_aid = (age >= 18) & (rng.random(n) < 0.3)
has_locker = rng.random(n) < 0.4
truth = pd.DataFrame(
    {
        "member": [f"{number:05}" for number in range(n)],
        "age": age,
        "plan": np.where(age < 18, "junior", rng.choice(["standard", "family"], n, p=[0.85, 0.15])),
        "coach": first_aid & (rng.random(n) < 0.7),
        "first_aid": first_aid,
        "has_locker": has_locker,
        "locker_size": np.where(has_locker, rng.choice(["small", "large"], n), None),
    }
).convert_dtypes()

dirty = truth.copy()
dirty.loc[rng.random(n) < 0.02, "plan"] = "junior"
dirty.loc[rng.random(n) < 0.01, "plan"] = "standrad"
for column in ("first_aid", "has_locker"):
    dirty[column] ^= rng.random(n) < 0.03
dirty.loc[rng.random(n) < 0.1, "first_aid"] = pd.NA

report = rules.check(dirty)
print(report, end="\n\n")

# Ages come from identity cards, so they are locked. A model of the other rows settles ties.
model = learn(dirty[report.status != "invalid"].drop(columns="member"), rules)
repair = rules.repair(dirty, model=model, locked=["age"], costs={"locker_size": 2})
print(repair, end="\n\n")
print(rules.check(repair.data))

changes = repair.changes.dropna(subset="new")
restored = sum(truth.at[change.row, change.column] == change.new for change in changes.itertuples())
print(f"{restored} of the {len(repair.changes)} changed cells have their true value back.")
