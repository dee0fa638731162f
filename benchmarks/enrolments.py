"""Audit enrolment records beside a hand-written pandas join, then learn from them and recommend courses.

The records are simulated. Run as `python -m benchmarks.enrolments FOLDER`, on Linux.
"""

import argparse
import json
import multiprocessing
import tempfile
import warnings
from functools import partial, reduce
from itertools import product
from operator import and_, or_
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import duration, python, report, timed
from psddlogic import Constraints, InvalidRowsWarning, TooLargeError, learn
from psddlogic.spaces import enrolments

TERMS = [term for year in range(2019, 2026) for term in (f"Fall {year}", f"Spring {year + 1}")]
GRADES = {"A": 0.22, "A-": 0.18, "B+": 0.17, "B": 0.15, "B-": 0.08, "C": 0.09, "D": 0.03, "F": 0.04, "W": 0.04}
FAILING = ["F", "W"]
BATCH = 4000  # Students simulated at once, each with a weight for every course.
RECORDS_PER_STUDENT = 25
FRAME = "records = pd.read_parquet(parquet)"
SPACE = "space = enrolments(rules)"
# Each audit is a setup, which is not timed, and an expression for the number of breaches.
AUDITS = {
    "pandas join, frame": (f"{FRAME}; needs = clauses(rules)", "len(by_hand(needs, records))"),
    "audit, frame": (f"{FRAME}; {SPACE}", "space.audit(records).summary['violations'].sum()"),
    "audit with details, frame": (f"{FRAME}; {SPACE}", "len(space.audit(records).details)"),
    "check(encode()), frame": (
        f"{FRAME}; {SPACE}",
        "space.check(space.encode(records, grade='grade')).summary['violations'].sum()",
    ),
    "pandas join, CSV": ("needs = clauses(rules)", "len(by_hand(needs, pd.read_csv(csv)))"),
    "audit, CSV": (SPACE, "space.audit(csv).summary['violations'].sum()"),
    "pandas join, Parquet": ("needs = clauses(rules)", "len(by_hand(needs, pd.read_parquet(parquet)))"),
    "audit, Parquet": (SPACE, "space.audit(parquet).summary['violations'].sum()"),
}
# The peak is read from /proc, because a child's getrusage starts from its parent's peak.
PEAK = r"""int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) // 1024"""
SCRIPT = """
import json, re, sys
from benchmarks.enrolments import by_hand, clauses, enrolments, pd, timed
rules, csv, parquet = sys.argv[1:]
{}
seconds, breaches = timed(lambda: int({}))
print(json.dumps([seconds, breaches, {}]))
"""
COMMAND = f"""
import atexit, re, runpy
atexit.register(lambda: print({PEAK}))
runpy.run_module("psddlogic", run_name="__main__")
"""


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


def clauses(rules_path):
    """The catalogue as a table to join: a course needs one prerequisite from each of its clauses."""
    table = []
    for course, formula in read_catalogue(rules_path)[1].items():
        forms = []
        for op, args, data in formula.gates[:-1]:
            if op == "var":
                forms.append([{data}])
            elif op == "and":
                forms.append([clause for arg in args for clause in forms[arg]])
            else:
                forms.append([set().union(*choice) for choice in product(*(forms[arg] for arg in args))])
        table += [(course, i, c) for i, clause in enumerate(forms[formula.gates[-1].args[1]]) for c in sorted(clause)]
    return pd.DataFrame(table, columns=["course", "clause", "prerequisite"])


def by_hand(needs, records):
    """The records that lack a prerequisite. Text becomes integers first, which makes the joins much faster."""
    course, names = pd.factorize(records["course"])
    term, terms = pd.factorize(records["term"])
    order = np.array([*map(TERMS.index, terms), -1], np.int8)  # Transfer credit comes before every term.
    # Each student has a spare key, for prerequisites that nobody took and whose code is therefore -1.
    coded = pd.DataFrame({"key": pd.factorize(records["student"])[0] * (len(names) + 1), "term": order[term]})
    passes = ~records["grade"].isin(FAILING).to_numpy()
    first_pass = coded["term"][passes].groupby((coded["key"] + course)[passes], sort=False).min()
    needs = needs.assign(**{column: names.get_indexer(needs[column]) for column in ("course", "prerequisite")})
    pairs = coded.assign(course=course)[term >= 0].reset_index(names="record").merge(needs, on="course")
    met = (pairs["key"] + pairs["prerequisite"]).map(first_pass) < pairs["term"]
    width = needs["clause"].max() + 1
    holds = met.groupby(pairs["record"] * width + pairs["clause"], sort=False).any()
    return records.iloc[np.unique(holds.index[~holds] // width)]


def audits(rules, n_records, rng):
    """Each audit runs once in a new process, whose peak includes the records and the libraries."""
    records = simulate(rules, n_records // RECORDS_PER_STUDENT, rng, waivers=0.2)
    seconds, space = timed(partial(enrolments, rules))
    ours = space.audit(records).details[["student", "term", "rule"]]
    theirs = by_hand(clauses(rules), records)[["student", "term", "course"]]
    if sorted(ours.to_numpy().tolist()) != sorted(theirs.to_numpy().tolist()):
        raise SystemExit("psddlogic and the pandas join disagree.")
    print(f"\n{len(records):,} records under {rules.name}, which is read in {duration(seconds)}.")
    print(f"Both find the same {len(ours):,} breaches.")
    with tempfile.TemporaryDirectory() as folder:
        records.to_csv(csv := Path(folder, "records.csv"), index=False)
        records.to_parquet(parquet := Path(folder, "records.parquet"))
        for name, code in AUDITS.items():
            seconds, breaches, peak = json.loads(python("-c", SCRIPT.format(*code, PEAK), rules, csv, parquet))
            if breaches != len(ours):
                raise SystemExit(f"{name} finds {breaches:,} breaches.")
            yield {"Audit": name, "Time": duration(seconds), "Peak MB": peak}
        seconds, printed = timed(partial(python, "-c", COMMAND, "audit", rules, csv))
        yield {"Audit": "the command, CSV, start to end", "Time": duration(seconds), "Peak MB": printed.split()[-1]}


def histories(records, courses):
    """For each student and term, the courses passed before it and those taken in it, as two arrays of Booleans."""
    before, during = [], []
    for _, own in records.groupby("student", sort=False):
        passed = set()
        for term, rows in own.groupby("term", sort=False, dropna=False):
            if pd.notna(term):
                taken = set(rows["course"])
                before.append([course in passed for course in courses])
                during.append([course in taken for course in courses])
            passed.update(rows["course"][~rows["grade"].isin(FAILING)])
    return np.array(before), np.array(during)


def advice(rules, max_credits, n_students, n_held_out, seed):
    """The times to learn and recommend, and the share of held-out enrolments that are in their term's top five."""
    records = simulate(rules, n_students + n_held_out, np.random.default_rng(seed))
    held_out = records["student"].isin(records["student"].unique()[n_students:])
    training = records[~held_out]
    space = enrolments(rules, max_credits=max_credits)
    learning, model = timed(lambda: learn(space.encode(training, grade="grade"), space))
    courses, formulas = read_catalogue(rules)
    names = pd.Index(courses)
    before, during = histories(records[held_out], courses)
    counts = training.dropna(subset="term")["course"].value_counts().reindex(names, fill_value=0).to_numpy()
    scores = np.where(allowed(courses, formulas, before) & ~before, counts, -1)
    popular = np.take_along_axis(during, np.argsort(-scores, axis=1, kind="stable")[:, :5], axis=1).sum()
    times, hits = [], 0
    for passed, taken in zip(before, during, strict=True):
        seconds, top = timed(partial(space.recommend, model, passed=list(names[passed]), k=5))
        times.append(seconds)
        hits += top.index.isin(names[taken]).sum()
    return {
        "Encode and learn": duration(learning),
        "Recommend, median": duration(np.median(times)),
        "Recommend, first": duration(times[0]),
        "In the top five": f"{hits / during.sum():.1%}",
        "In the five most popular": f"{popular / during.sum():.1%}",
    }


def advising(folder, n_students, n_held_out, seed, timeout):
    """Each case runs in its own process, so that one which is too large can be stopped."""
    columns = []
    for name, max_credits in ("four-departments", None), ("four-departments", 5), ("university", None):
        case = {"Catalogue": name, "Credit limit": max_credits or "none", "Students": f"{n_students:,}"}
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            job = pool.apply_async(advice, (folder / f"{name}.rules", max_credits, n_students, n_held_out, seed))
            try:
                figures = columns = job.get(timeout)
            except multiprocessing.TimeoutError:
                figures = dict.fromkeys(columns, "") | {"Encode and learn": f"stopped after {timeout:g} s"}
            except TooLargeError as error:
                figures = dict.fromkeys(columns, "") | {"Encode and learn": f"refused: {error}"}
        yield case | figures


def waived_rates(rules, n_students, rng):
    """How far the learned rates are from the share of terms in which each course is taken."""
    records = simulate(rules, n_students, rng, waivers=0.2)
    enrolled = records.dropna(subset="term")
    space = enrolments(rules)
    counts = enrolled["course"].value_counts().reindex(space.courses, fill_value=0)
    rates = counts / len(enrolled.drop_duplicates(["student", "term"]))
    rows = space.encode(records, grade="grade")
    for on_invalid in "repair", "drop":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InvalidRowsWarning)
            seconds, model = timed(partial(learn, rows, space, on_invalid=on_invalid))
        learned = model.marginals()[rates.index]
        worst = (learned - rates).abs().idxmax()
        yield {
            "Terms with a waiver": on_invalid,
            "Learn": duration(seconds),
            "Largest gap": f"{abs(learned[worst] - rates[worst]):.4f}",
            "Course": f"{worst}: {learned[worst]:.4f} learned, {rates[worst]:.4f} in the data",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds catalogue/university.rules and four-departments.rules")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of records and students")
    parser.add_argument("--only", choices=["audit", "waivers", "advice"], help="run one part")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each case of the advice")
    args = parser.parse_args()
    folder, students = args.folder / "catalogue", round(20_000 * args.scale)
    parts = {
        "audit": audits(folder / "university.rules", round(1e6 * args.scale), np.random.default_rng(args.seed)),
        "waivers": waived_rates(folder / "four-departments.rules", students, np.random.default_rng(args.seed)),
        "advice": advising(folder, students, max(1, students // 40), args.seed, args.timeout),
    }
    for name in [args.only] if args.only else parts:
        report(parts[name])


if __name__ == "__main__":
    main()
