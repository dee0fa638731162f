"""From a registrar's records to advice: audit them, account for waivers, learn, and recommend what to take next.

The catalogue is invented and the records are simulated.
"""

import numpy as np
import pandas as pd

from psddlogic import learn
from psddlogic.spaces import Needs, enrolments

space = enrolments(
    {
        "Calculus II": Needs("Calculus I", grade="C"),
        "Linear Algebra": "Calculus I",
        "Probability": "Calculus II",
        "Mechanics": "Calculus I",
        "Physics Lab": Needs("Mechanics", concurrent=True),
        "Algorithms": "Programming",
        "Learning": ["Programming", {"or": ["Probability", "Linear Algebra"]}],
    },
    credits=dict.fromkeys(["Calculus I", "Calculus II", "Linear Algebra", "Probability", "Mechanics"], 4)
    | {"Precalculus": 3, "Programming": 3, "Algorithms": 3, "Learning": 3, "Physics Lab": 1},
    max_credits=9,
)
PLANS = [
    [["Calculus I", "Programming"], ["Calculus II", "Algorithms"], ["Probability", "Linear Algebra"], ["Learning"]],
    [["Precalculus", "Programming"], ["Calculus I"], ["Calculus II", "Linear Algebra"], ["Probability", "Algorithms"]],
    [["Calculus I"], ["Calculus II", "Programming"], ["Mechanics", "Physics Lab", "Linear Algebra"], ["Probability"]],
]
TERMS = ["Fall 2023", "Spring 2024", "Fall 2024", "Spring 2025", "Fall 2025"]


def simulate(n_students, rng):
    """Each student follows a plan. Most repeat a course that went badly, but some go on regardless."""
    for student in range(n_students):
        plan = list(PLANS[rng.integers(len(PLANS))])
        for term in TERMS:
            courses = plan.pop(0) if plan else []
            grades = dict(zip(courses, rng.choice(list("AAAABBBBBBCCCDFW"), len(courses)).tolist(), strict=True))
            yield from ((f"S{student}", term, course, grade) for course, grade in grades.items())
            if (again := [course for course in courses if grades[course] in "DFW"]) and rng.random() < 0.7:
                plan.insert(0, again)


records = pd.DataFrame(simulate(1000, np.random.default_rng(0)), columns=["student", "term", "course", "grade"])

findings = space.audit(records).details
print(f"{len(records):,} records have {len(findings)} breaches. The first for each course:")
for finding in findings.drop_duplicates("rule").itertuples():
    print(f"  {finding.student}, {finding.term}: {finding.cells}")

# With the enrolments locked, a repair can only add credit: the waivers that would explain the breaches.
rows = space.encode(records, grade="grade")
waivers = space.repair(rows, locked=space.courses).changes
print("Waivers that would explain them:")
for credit, count in waivers["column"].value_counts().head(3).items():
    print(f"  {credit:<26}{count:4}")

# Dropping those terms instead would make the courses that have prerequisites look rarer than they are.
model = learn(rows, space, on_invalid="repair")

for passed in ["Precalculus", "Programming"], ["Calculus I", "Calculus II", "Programming"]:
    advice = space.recommend(model, passed=passed, k=3)
    print(f"After {', '.join(passed)}:", ", ".join(f"{course} {chance:.0%}" for course, chance in advice.items()))

print("Terms that this student might take, all within the catalogue:")
terms = model.sample(4, given=space.evidence(passed), seed=0)
for _, term in terms[list(space.courses)].iterrows():
    print(" ", ", ".join(term.index[term]))
