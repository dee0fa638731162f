"""Simulated enrolment records for the course catalogues."""

from functools import reduce
from operator import and_, or_

import numpy as np
import pandas as pd

from psddlogic import Constraints

TERMS = [term for year in range(2019, 2026) for term in (f"Fall {year}", f"Spring {year + 1}")]
GRADES = {"A": 0.22, "A-": 0.18, "B+": 0.17, "B": 0.15, "B-": 0.08, "C": 0.09, "D": 0.03, "F": 0.04, "W": 0.04}
FAILING = ["F", "W"]
BATCH = 4000  # Students simulated at once, each with a weight for every course.


def read_catalogue(path):
    """Every course, and the formula `course -> requirement` of each course that has one."""
    rules = Constraints.read(path)
    formulas = rules._compiled.rules.formulas.values()
    return list(rules.variables), {formula.columns()[0]: formula for formula in formulas}


def meets(formula, passed):
    """Whether the requirement holds, where `passed` maps each course to an array of Booleans."""
    values = []
    for op, args, data in formula.gates[:-1]:
        values.append(passed[data] if op == "var" else reduce({"and": and_, "or": or_}[op], (values[a] for a in args)))
    return values[formula.gates[-1].args[1]]


def allowed(courses, formulas, passed):
    """Which courses each student may take. Both arrays have a row for each student and a column for each course."""
    columns = dict(zip(courses, np.ascontiguousarray(passed.T), strict=True))
    anyone = np.ones(len(passed), bool)
    return np.array([meets(formulas[c], columns) if c in formulas else anyone for c in courses]).T


def simulate(rules_path, n_students, rng, waivers=0.0):
    """Records of student, term, course and grade, about 25 for each student, in order of student and time.

    Students arrive in yearly cohorts and take 3 to 5 courses in each of up to 8 terms. They favour one or two
    departments, popular courses, the level that suits their year, and courses that they failed or withdrew from.
    Transfer credit has no term and the grade T. Nobody breaks a rule, except for the share `waivers` of students, who
    take one or two courses without the prerequisites.
    """
    courses, formulas = read_catalogue(rules_path)
    _, department, size = np.unique([c[:3] for c in courses], return_inverse=True, return_counts=True)
    level = np.array([int(c[3]) for c in courses])
    popularity = rng.lognormal(0, 1, len(courses)).astype(np.float32)
    introductory = np.flatnonzero([c not in formulas and c[3] <= "2" for c in courses])
    passes = ~np.isin(list(GRADES), FAILING)
    found = []
    for first in range(0, n_students, BATCH):
        n = min(BATCH, n_students - first)
        start = 2 * rng.integers(len(TERMS) // 2, size=n)
        length = np.minimum(8, len(TERMS) - start)
        major, minor = rng.choice(len(size), (2, n, 1), p=size / size.sum())
        favoured = (department == major) | (department == minor) & (rng.random((n, 1)) < 0.5)
        taste = np.where(favoured, 3 * len(size) * popularity, popularity)
        waived = np.where(rng.random((n, 1)) < waivers, rng.integers(length[:, None], size=(n, 2)), -1)
        passed = np.zeros(taste.shape, bool)
        for _ in range(2):
            who = np.flatnonzero(rng.random(n) < 0.15)
            what = rng.choice(introductory, len(who))
            who, what = who[~passed[who, what]], what[~passed[who, what]]
            passed[who, what] = True
            found.append((first + who, np.full(len(who), -1), what, np.full(len(who), len(GRADES))))
        for term in range(8):
            here = np.flatnonzero(term < length)
            # The largest weights, each divided by an exponential variate, are a weighted sample without replacement.
            weight = taste[here] * np.exp(-1.5 * abs(level - 1 - 3 * term / 7), dtype=np.float32) * ~passed[here]
            weight /= rng.standard_exponential(weight.shape, np.float32) + 1e-9
            may = allowed(courses, formulas, passed[here])
            waiver = np.flatnonzero((waived[here] == term).any(axis=1))
            barred = (weight[waiver] * ~may[waiver]).argmax(axis=1)
            weight *= may
            weight[waiver, barred] = np.inf
            load, rows = rng.integers(3, 6, len(here)), np.arange(len(here))
            for slot in range(5):
                best = weight.argmax(axis=1)
                takes = (slot < load) & (weight[rows, best] > 0)
                weight[rows, best] = 0
                who, what = here[takes], best[takes]
                grade = rng.choice(len(GRADES), len(who), p=list(GRADES.values()))
                passed[who, what] = passes[grade]
                taste[who, what] *= 30  # This matters only to those who must take the course again.
                found.append((first + who, start[who] + term, what, grade))
    student, term, course, grade = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((term, student))
    return pd.DataFrame(
        {
            "student": pd.Series([f"S{i}" for i in range(n_students)]).array.take(student[order]),
            "term": pd.Series([*TERMS, None]).array.take(term[order]),
            "course": pd.Series(courses).array.take(course[order]),
            "grade": pd.Series([*GRADES, "T"]).array.take(grade[order]),
        }
    )
