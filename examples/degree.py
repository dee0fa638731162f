"""An invented department of oceanography, from its catalogue to a student's page with the plan drawn."""

import random
from pathlib import Path

import pandas as pd

from psddlogic import learn
from psddlogic.spaces import enrolments

folder = Path(__file__).parent / "department"
space = enrolments(folder / "catalogue.csv", max_credits=12)
degree = space.degree(folder / "degree.csv")
print("Catalogue:", space.lint(), "Degree:", degree.lint())
print(space.bottlenecks().head(3))

# Simulated cohorts follow one of a few plans. Some students leave early.
rng, rows = random.Random(0), []
credited = [[], ["MAT 110"], ["OCN 120"], ["MAT 110", "STA 200", "WRI 101"]]
for year, size in (2022, 40), (2023, 70), (2024, 50), (2025, 90), (2026, 60):
    plans = [degree.plan(courses, start=f"Fall {year}") for courses in credited]
    for student in range(1000 * year, 1000 * year + size):
        way = rng.randrange(len(plans))
        rows += [(student, None, course, "TR") for course in credited[way]]
        for term, courses in plans[way].groupby("term", sort=False)["course"]:
            if term == "Fall 2027" or rng.random() < 0.05:
                break
            rows += [(student, term, course, rng.choice("ABC")) for course in courses]
records = pd.DataFrame(rows, columns=["student", "term", "course", "grade"])

audit = degree.audit(records)
print(f"{audit['complete'].sum()} of {len(audit)} students have completed the degree.")
model = learn(space.rows(records), space)
print(space.forecast(model, records).nlargest(3, "expected").round(1))

page = degree.report(folder / "records.csv", only="S1", start="Fall 2027", model=model)
print(page)
page.to_html("S1.html")
