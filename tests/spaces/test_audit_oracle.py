"""Audits of enrolments against a plain loop over the records, on random catalogues and simulated histories."""

import datetime
import itertools
import json
import random
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from psddlogic import DataWarning, learn
from psddlogic.cli.main import main
from psddlogic.spaces import Needs, enrolments

pytestmark = pytest.mark.filterwarnings("ignore::psddlogic.DataWarning")

LETTERS = ["F", "D-", "D", "D+", "C-", "C", "C+", "B-", "B", "B+", "A-", "A", "A+"]
NUMBERS = [0, 9, 35, 49.5, 50, 64.5, 70, 100]
WORDS = ["poor", "fair", "good", "very good", "excellent"]
UNFINISHED, UNGRADED, TRANSFERRED = ["W", "I", "IP", "AU", "NP", "U", "NC"], ["P", "S", "CR"], ["T", "TR"]

# The order of the grades, those that pass, and the keywords that say so.
SCALES = {
    "letters": (LETTERS, LETTERS[1:], {}),
    "letters from C": (LETTERS, LETTERS[5:], {"passing": "C"}),
    "listed letters": (LETTERS, LETTERS[4:], {"passing": {*LETTERS[4:], "P", *TRANSFERRED}}),
    "numbers": (NUMBERS, NUMBERS[4:], {"passing": 50}),
    "words": (WORDS, WORDS[1:], {"passing": "fair", "grades": WORDS}),
    "no grades": (LETTERS, LETTERS, {}),
}
# In time order, which for none of the texts is alphabetical.
CALENDARS = {
    "numbers": [2, 9, 10, 11, 100],
    "dates": [datetime.date(*day) for day in [(2022, 9, 5), (2023, 1, 30), (2023, 6, 1), (2023, 10, 2), (2024, 2, 1)]],
    "seasons": ["Fall 2022", "Spring 2023", "Summer 2023", "Fall 2023", "Spring 2024"],
    "names": ["Michaelmas", "Lent", "Easter", "Long Vacation", "Extra"],
}
COURSES = ["MAT10", "MAT101", "COS2", "ART7", "PHY33", "BIO4", "ECO55"]
UNKNOWN = ["ZOO1", "LAT9"]


class Need(NamedTuple):
    course: str
    grade: Any = None
    concurrent: bool = False


class Record(NamedTuple):
    student: str
    term: Any
    course: str
    grade: Any


def leaves(tree):
    """The needs of a requirement, which is None, a `Need`, or an operator and a list of requirements."""
    if tree is None or isinstance(tree, Need):
        return [tree] if tree else []
    return [need for branch in tree[1] for need in leaves(branch)]


def holds(tree, met):
    if tree is None or isinstance(tree, Need):
        return tree is None or met(tree)
    return (all if tree[0] == "and" else any)(holds(branch, met) for branch in tree[1])


def as_argument(tree):
    if tree is None:
        return None
    if isinstance(tree, Need):
        plain = tree.grade is None and not tree.concurrent
        return tree.course if plain else Needs(tree.course, grade=tree.grade, concurrent=tree.concurrent)
    return {tree[0]: [as_argument(branch) for branch in tree[1]]}


def as_rule(tree):
    return tree.course if isinstance(tree, Need) else "(" + f" {tree[0]} ".join(map(as_rule, tree[1])) + ")"


def passed_name(course, grade=None):
    return f"passed {course}" + ("" if grade is None else f" with {grade}")


@dataclass
class School:
    """A catalogue and its records, with the meaning of an audit written as plain loops."""

    needs: dict
    credits: dict
    limit: Fraction | None
    scale: str
    calendar: str
    records: list

    @property
    def terms(self):
        return CALENDARS[self.calendar]

    @property
    def options(self):
        return SCALES[self.scale][2] | ({"terms": self.terms} if self.calendar == "names" else {})

    def space(self):
        return enrolments(
            {course: as_argument(tree) for course, tree in self.needs.items()},
            credits={course: float(credit) for course, credit in self.credits.items()} or None,
            max_credits=None if self.limit is None else float(self.limit),
            grades=SCALES[self.scale][2].get("grades"),
        )

    def frame(self):
        frame = pd.DataFrame(self.records)
        return frame.drop(columns="grade") if self.scale == "no grades" else frame

    def encode(self, space, records=None):
        grade = None if self.scale == "no grades" else "grade"
        return space.encode(self.frame() if records is None else records, grade=grade, **self.options)

    def earns(self, record, minimum=None):
        order, passing, _ = SCALES[self.scale]
        if self.scale == "no grades" or record.grade in TRANSFERRED or (record.term, record.grade) == (None, None):
            return True
        if record.grade in UNGRADED:
            return minimum is None and (self.scale != "listed letters" or record.grade == "P")
        return record.grade in passing and (minimum is None or order.index(record.grade) >= order.index(minimum))

    def attempts(self, student, course):
        return [record for record in self.records if (record.student, record.course) == (student, course)]

    def before(self, record, term):
        return record.term is None or self.terms.index(record.term) < self.terms.index(term)

    def passed(self, student, term, course, minimum=None):
        return any(self.before(r, term) and self.earns(r, minimum) for r in self.attempts(student, course))

    def taken(self, student, term):
        return {record.course for record in self.records if (record.student, record.term) == (student, term)}

    def met(self, student, term, need):
        alongside = need.concurrent and need.course in self.taken(student, term)
        return alongside or self.passed(student, term, need.course, need.grade)

    def rows(self):
        students = dict.fromkeys(record.student for record in self.records)
        return [(student, term) for student in students for term in self.terms if self.taken(student, term)]

    def broken(self, taken, met):
        rules = [course for course, tree in self.needs.items() if course in taken and not holds(tree, met)]
        load = sum(self.credits.get(course, 1) for course in taken if course in self.needs)
        return rules + (["credits"] if self.limit is not None and load > self.limit else [])

    def breaches(self):
        return sorted(
            (*row, rule)
            for row in self.rows()
            for rule in self.broken(self.taken(*row), lambda need, row=row: self.met(*row, need))
        )

    def history(self):
        """Each variable about the past, with its course and minimum grade."""
        pairs = [(course, None) for course in self.needs]
        pairs += [(need.course, need.grade) for tree in self.needs.values() for need in leaves(tree)]
        return {passed_name(*pair): pair for pair in pairs}

    def cells(self, student, term):
        now = {course: course in self.taken(student, term) for course in self.needs}
        return now | {name: self.passed(student, term, *pair) for name, pair in self.history().items()}

    def allows(self, cells):
        """Whether a row obeys the catalogue, and no grade in it is reached without those below."""
        rank = {grade: place for place, grade in enumerate([None, *SCALES[self.scale][0]])}
        for (high, (course, a)), (low, (other, b)) in itertools.permutations(self.history().items(), 2):
            if course == other and rank[a] > rank[b] and cells[high] and not cells[low]:
                return False
        taken = {course for course in self.needs if cells[course]}
        return not self.broken(taken, lambda n: cells[passed_name(*n[:2])] or (n.concurrent and n.course in taken))

    def valid_rows(self):
        names = [*self.needs, *self.history()]
        rows = (dict(zip(names, bits, strict=True)) for bits in itertools.product([False, True], repeat=len(names)))
        return [row for row in rows if self.allows(row)]


def school(seed, *, courses=7, students=8, plain=False):
    """A random school. Any 24 seeds in a row give every scale with every calendar."""
    rng = random.Random(seed)
    scale, calendar = list(itertools.product(SCALES, CALENDARS))[seed * 5 % 24]
    order, passing, _ = SCALES[scale]
    names = rng.sample(COURSES, courses)
    minimums = rng.sample(passing, 2)

    def requirement(place, depth):
        if depth and rng.random() < 0.55:
            return rng.choice(["and", "or"]), [requirement(place, depth - 1) for _ in range(rng.randint(2, 3))]
        concurrent = not plain and rng.random() < 0.25
        # Co-requisites may need each other.
        course = rng.choice(names[:place] + (names[place + 1 :] if concurrent else []))
        return Need(course, rng.choice(minimums) if not plain and rng.random() < 0.35 else None, concurrent)

    needs = {name: requirement(i, 2) if i and rng.random() < 0.8 else None for i, name in enumerate(names)}
    # Tenths do not add up exactly as floats: 0.1 + 0.2 > 0.3.
    unit = rng.choice([Fraction(1), Fraction(1, 2), Fraction(1, 10)])
    credits = {name: unit * rng.randint(0, 4) for name in names} if unit < 1 or rng.random() < 0.5 else {}
    limit = (unit * rng.randint(3, 6) if credits else Fraction(2)) if rng.random() < 0.7 else None

    def grade():
        codes = [None] if scale == "numbers" and seed % 2 else [None, *"WWWW", *UNFINISHED, *UNGRADED * 2, *TRANSFERRED]
        return rng.choice(codes if rng.random() < 0.3 else [order[0], order[0], *order])

    records = []
    for student in (f"S{number}" for number in rng.sample(range(1, 200), students)):
        for course in rng.sample(names, rng.choice([0, 0, 1, 2])):
            records.append(Record(student, None, course, rng.choice([None, grade()])))
        for term in rng.sample(CALENDARS[calendar], rng.randint(0, 5)):
            for course in rng.choices(names * 3 + UNKNOWN * (seed % 3 == 0), k=rng.randint(1, 4)):
                records.append(Record(student, term, course, grade()))
    records += rng.choices(records, k=3)
    rng.shuffle(records)
    return School(needs, credits, limit, scale, calendar, records)


SEEDS = range(24)


def found(details, school):
    """The findings as (student, term, rule), whatever type the terms were read as."""
    labels = {str(term): term for term in school.terms}
    rows = details[["student", "term", "rule"]].itertuples(index=False)
    return sorted((student, labels[label(term)], rule) for student, term, rule in rows)


def label(term):
    return re.sub(r"(\.0|[ T]00:00:00)$", "", str(term))


def test_the_schools_hold_every_kind_of_case():
    seen = Counter()
    for s in map(school, SEEDS):
        breaches = s.breaches()
        assert breaches
        seen[s.scale, s.calendar] += 1
        seen["repeated record"] += len(set(s.records)) < len(s.records)
        seen["only transfer credit"] += len({r.student for r in s.records}) > len({row[0] for row in s.rows()})
        for student, term in s.rows():
            taken = s.taken(student, term)
            load = [s.credits.get(course, 1) for course in s.needs if course in taken]
            seen["only unknown courses"] += not load
            seen["overload"] += (student, term, "credits") in breaches
            seen["at the limit, but over it in floats"] += sum(load) == s.limit and sum(map(float, load)) > float(
                s.limit
            )
            for course in taken & set(s.needs):
                breach, needs = (student, term, course) in breaches, leaves(s.needs[course])
                seen["saved by an alternative"] += not breach and not all(s.met(student, term, n) for n in needs)
                if len(needs) == 1:  # Then the cause is certain.
                    seen.update(causes(s, student, term, needs[0], breach))
    kinds = [*itertools.product(SCALES, CALENDARS), *CAUSES, *seen]
    assert [kind for kind in kinds if not seen[kind]] == []


CAUSES = ["never taken", "taken later", "taken alongside", "failed", "withdrawn", "below the minimum"]
CAUSES += ["ungraded pass", "no co-requisite", "co-requisite", "transfer", "retaken", "failed after passing"]


def causes(s, student, term, need, breach):
    attempts = s.attempts(student, need.course)
    earlier = [record for record in attempts if s.before(record, term)]
    good = [record for record in earlier if s.earns(record, need.grade)]
    bad = [record for record in earlier if record.term is not None and not s.earns(record)]
    if breach:
        facts = {
            "never taken": not attempts,
            "taken later": attempts and not earlier and need.course not in s.taken(student, term),
            "taken alongside": need.course in s.taken(student, term),
            "failed": any(record.grade in SCALES[s.scale][0] for record in bad),
            "withdrawn": any(record.grade == "W" for record in bad),
            "below the minimum": any(s.earns(record) and record.grade not in UNGRADED for record in earlier),
            "ungraded pass": any(record.grade in UNGRADED for record in earlier),
            "no co-requisite": need.concurrent,
        }
    else:
        facts = {
            "co-requisite": not good,
            "transfer": good and all(record.term is None for record in good),
            "retaken": good and any(not any(s.before(g, b.term) for g in good) for b in bad),
            "failed after passing": any(s.before(g, b.term) for g in good for b in bad),
        }
    return [cause for cause, fact in facts.items() if fact]


@pytest.mark.parametrize("seed", SEEDS)
def test_audit_and_encode_equal_the_loop(seed):
    s = school(seed)
    space, unknown = s.space(), {record.course for record in s.records} - set(s.needs)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = s.encode(space)
    assert [warning.category for warning in caught] == [DataWarning] * bool(unknown)
    assert all(course in str(caught[0].message) for course in unknown)
    assert sorted(space.courses) == sorted(s.needs)
    assert [(student, label(term)) for student, term in rows.index] == [(a, str(b)) for a, b in s.rows()]
    assert rows.to_dict("records") == [s.cells(*row) for row in s.rows()]

    audit, breaches = space.audit(s.frame(), **s.options), s.breaches()
    for report in audit, space.check(rows):
        assert found(report.details, s) == breaches
        assert sorted((*s.rows()[row], rule) for row, rule in report.violations.to_numpy()) == breaches
        invalid = len({breach[:2] for breach in breaches})
        assert (report.n_rows, report.n_invalid, report.n_undecided) == (len(rows), invalid, 0)
    assert all(sum(course in note for note in audit.notes) == 1 for course in unknown)


def statements(s, student, term, course):
    """Everything that can truly be said about why a course is lacking."""
    attempts = s.attempts(student, course)
    if course in s.taken(student, term):
        yield "was taken in the same term"
    earlier = [record for record in attempts if s.before(record, term)]
    if attempts and not earlier and course not in s.taken(student, term):
        yield f"was not taken until {min((record.term for record in attempts), key=s.terms.index)}"
    for record in earlier:
        when = "as transfer credit" if record.term is None else f"in {record.term}"
        if s.earns(record):
            yield f"was passed with {record.grade} {when}"
        elif not s.passed(student, term, course):
            yield f"{OUTCOMES.get(record.grade, f'was failed with {record.grade}')} {when}"


OUTCOMES = dict.fromkeys(["F", "NP", "U", "NC"], "was failed") | {
    None: "has no grade",
    "W": "was withdrawn",
    "I": "was left incomplete",
    "IP": "is still in progress",
    "AU": "was only audited",
}


def lacking(tree, met):
    """The courses of the needs that are not met, outside any part of the requirement that holds."""
    if holds(tree, met):
        return set()
    return {tree.course} if isinstance(tree, Need) else set().union(*(lacking(branch, met) for branch in tree[1]))


def named(text):
    return set(re.findall(r"[A-Z]{3}\d+", text))


@pytest.mark.parametrize("seed", SEEDS)
def test_findings_name_what_is_lacking_and_say_what_is_true(seed):
    s = school(seed)
    for finding in s.space().audit(s.frame(), **s.options).details.itertuples():
        student, term = s.rows()[finding.row]
        if finding.rule == "credits":
            taken = s.taken(student, term) & set(s.needs)
            load = sum(s.credits.get(course, 1) for course in taken)
            assert re.match(f"{float(load):g} credit(s are| is) over the limit of {float(s.limit):g}: ", finding.cells)
            assert {course for course in taken if s.credits.get(course, 1)} <= named(finding.cells) <= taken
            continue
        first, *remarks = finding.cells.split("; ")
        subject, _, wanted = first.partition(" needs ")
        absent = lacking(s.needs[finding.rule], lambda need, row=(student, term): s.met(*row, need))
        assert (subject, named(wanted)) == (finding.rule, absent)
        remarks = [remark.split(" ", 1) for remark in remarks]
        assert sorted(course for course, _ in remarks) == sorted(c for c in absent if s.attempts(student, c))
        for course, remark in remarks:
            remark = re.sub(r"\bterm (?=\d)", "", remark)
            assert remark in set(statements(s, student, term, course)), (term, s.attempts(student, course))


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_the_command_equals_the_loop(seed, tmp_path, capsys):
    s = school(seed, plain=True)
    requirements = {course: tree and as_rule(tree) for course, tree in s.needs.items()}
    if s.credits:
        catalogue = tmp_path / "catalogue.csv"
        table = [(course, text, float(s.credits[course])) for course, text in requirements.items()]
        pd.DataFrame(table, columns=["course", "requirement", "credits"]).to_csv(catalogue, index=False)
    else:
        catalogue = tmp_path / "catalogue.rules"
        catalogue.write_text("".join(f"{course} -> {text}\n" for course, text in requirements.items() if text))
        s.needs = {course: tree for course, tree in s.needs.items() if course in named(catalogue.read_text())}
    s.frame().to_csv(tmp_path / "records.csv", index=False)
    command = ["audit", str(catalogue), str(tmp_path / "records.csv"), "--json", "--csv", str(tmp_path / "found.csv")]
    for name, value in (s.options | ({"max-credits": float(s.limit)} if s.limit else {})).items():
        command += [f"--{name}", ",".join(value) if isinstance(value, list | set) else str(value)]
    assert main(command) == int(bool(s.breaches()))
    result = json.loads(capsys.readouterr().out)
    assert result["rows"] == len(s.rows())
    assert found(pd.DataFrame(result["violations"], columns=["student", "term", "rule"]), s) == s.breaches()
    assert found(pd.read_csv(tmp_path / "found.csv"), s) == s.breaches()


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_repair_keeps_every_enrolment_and_leaves_only_overloads(seed):
    s = school(seed)
    space = s.space()
    rows = s.encode(space)
    repaired = space.repair(rows, locked=space.courses).data
    assert repaired.index.equals(rows.index)
    for row, after in zip(s.rows(), repaired.to_dict("records"), strict=True):
        before = s.cells(*row)
        assert all(after[course] == before[course] for course in s.needs)
        assert all(after[name] >= before[name] for name in before), "Credit was taken away."
        assert s.allows(after) == ((*row, "credits") not in s.breaches())
        assert after == before or not s.allows(before)


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_count_equals_brute_force(seed):
    s = school(seed, courses=3)
    assert s.space().count() == len(s.valid_rows())


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_recommend_equals_conditional_probabilities(seed):
    s = school(seed, courses=3, students=20)
    space, valid = s.space(), pd.DataFrame(s.valid_rows())
    rows = s.encode(space)
    model = learn(rows[[s.allows(s.cells(*row)) for row in s.rows()]], space)
    weights = np.exp(model.log_prob(valid))
    assert weights.min() > 0 and weights.sum() == pytest.approx(1)
    for bits in itertools.product([False, True], repeat=len(s.needs)):
        passed = list(itertools.compress(s.needs, bits))
        listed = list(passed)
        for course in passed:  # What a passed course cannot be had without was passed too.
            needs = s.needs[course]
            passed += {n.course for n in leaves(needs) if not holds(needs, lambda m, n=n: m.course != n.course)} - {
                *passed
            }
        past = {name: course in passed for name, (course, _) in s.history().items()}
        fits = (valid[list(past)] == pd.Series(past)).all(axis=1)
        expected = {
            course: weights[fits & valid[course]].sum() / weights[fits].sum()
            for course in s.needs
            if course not in passed and (fits & valid[course]).any()
        }
        advice = space.recommend(model, passed=listed, k=9)
        assert advice.to_dict() == pytest.approx(expected)
        assert advice.is_monotonic_decreasing
        assert space.recommend(model, passed=listed, k=1).tolist() == pytest.approx(advice.tolist()[:1])


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_every_form_of_table_equals_the_loop(seed, tmp_path):
    s = school(seed)
    space, frame = s.space(), s.frame()
    frame.to_csv(tmp_path / "records.csv", index=False)
    if "grade" in frame and frame["grade"].dtype == object:  # Arrow has no column of numbers and text.
        frame["grade"] = frame["grade"].map(str, na_action="ignore")
    frame.to_parquet(tmp_path / "records.parquet", row_group_size=20)
    forms = {
        "csv": tmp_path / "records.csv",
        "parquet": tmp_path / "records.parquet",
        "polars": pl.from_pandas(frame),
        "dask": dd.from_pandas(frame, npartitions=3),
        "categories": frame.astype("category"),
    }
    for name, records in forms.items():
        assert found(space.audit(records, **s.options).details, s) == s.breaches(), name
        assert s.encode(space, records).to_dict("records") == [s.cells(*row) for row in s.rows()], name
