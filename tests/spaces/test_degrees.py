"""Audits, plans and bottlenecks against brute force, which knows requirements only as Python functions."""

import json
import random
from itertools import combinations, product

import pandas as pd
import pytest

from psddlogic import ArgumentError, Budget, RuleError, UnsatisfiableError, learn
from psddlogic.cli.main import main
from psddlogic.spaces import enrolments

COURSES = ["AB 101", "AB 102", "AB 201", "AB 202", "CD 101", "CD 201", "CD 301"]


def subsets(items):
    return (set(chosen) for n in range(len(items) + 1) for chosen in combinations(items, n))


def random_prerequisite(rng, course):
    """Its text, and whether it holds of the courses passed before and those taken now."""
    others = COURSES[: COURSES.index(course)] if rng.random() < 0.9 else [c for c in COURSES if c != course]
    if len(others) < 3:
        return (others[0], lambda before, now: others[0] in before) if others else (None, lambda before, now: True)
    a, b, c = rng.sample(others, 3)
    return rng.choice(
        [
            (None, lambda before, now: True),
            (a, lambda before, now: a in before),
            (f"{a} or {b}", lambda before, now: a in before or b in before),
            (f"{a}; {b} or {c}", lambda before, now: a in before and (b in before or c in before)),
            (f"Two of {a}, {b}, {c}", lambda before, now: len({a, b, c} & before) >= 2),
            (f"Credit or concurrent registration in {a}", lambda before, now: a in before or a in now),
            (f"Concurrent registration in {a}", lambda before, now: a in now),
            (f"{a} and {b}, or consent of instructor", lambda before, now: a in before and b in before),
            (f"not {a}", lambda before, now: a not in before),
        ]
    )


def random_requirement(rng, credits):
    a, b, c = rng.sample(COURSES, 3)
    return rng.choice(
        [
            (a, lambda own: a in own),
            (f"({a} and {b}) or {c}", lambda own: {a, b} <= own or c in own),
            (f"2 of {a}, {b}, {c}", lambda own: len({a, b, c} & own) >= 2),
            ("1 of AB 2**", lambda own: bool({"AB 201", "AB 202"} & own)),
            (f"4 credits of CD ***, {a}", lambda own: sum(credits[x] for x in own if x[0] == "C" or x == a) >= 4),
        ]
    )


class Case:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.credits = {course: rng.choice([1, 2, 2, 3]) for course in COURSES}
        self.offered = {course: rng.choice(["Fall", "Spring", "Fall, Spring", None]) for course in COURSES}
        self.needs = {course: random_prerequisite(rng, course) for course in COURSES}
        self.limit = rng.choice([3, 4, 6, None])
        self.asked = {name: random_requirement(rng, self.credits) for name in "pqr"}
        self.overlap = ["r"] * (rng.random() < 0.5)
        texts = {course: text for course, (text, _) in self.needs.items()}
        table = pd.DataFrame({"requirement": texts, "credits": self.credits, "offered": self.offered})
        self.space = enrolments(table.rename_axis("course").reset_index(), max_credits=self.limit)
        self.degree = self.space.degree({name: text for name, (text, _) in self.asked.items()}, overlap=self.overlap)
        ways = [
            [own for own in subsets(COURSES) if meets(own) and not any(meets(own - {c}) for c in own)]
            for _, meets in self.asked.values()
        ]
        self.complete_sets = [
            p | q | r for p, q, r in product(*ways) if not p & q and (self.overlap or not r & (p | q))
        ]

    def is_complete(self, courses):
        return any(own <= courses for own in self.complete_sets)

    def allows(self, before, now, season):
        is_light = self.limit is None or self.load(now) <= self.limit
        return is_light and all(season in (self.offered[c] or season) and self.needs[c][1](before, now) for c in now)

    def load(self, courses):
        return sum(self.credits[course] for course in courses)

    def histories(self, passed, without=()):
        """After 0, 1, 2, ... terms from fall, every set of courses that can have been passed."""
        states, n_idle, term = {frozenset(passed)}, 0, 0
        while n_idle < 2:
            yield states
            season = ("Fall", "Spring")[term % 2]
            later = {
                before | now
                for before in states
                for now in subsets([c for c in COURSES if c not in before and c not in without])
                if self.allows(before, now, season)
            }
            states, n_idle, term = later, (n_idle + 1) * (later == states), term + 1


@pytest.mark.parametrize("seed", range(12))
def test_audits_equal_brute_force(seed):
    case = Case(seed)
    students = list(subsets(COURSES))[:: 1 if seed < 4 else 15]  # Many go through a circuit, and few through a solver.
    records = pd.DataFrame(
        [(n, 1, course, "B" if course in own else "F") for n, own in enumerate(students) for course in COURSES],
        columns=["student", "term", "course", "grade"],
    )
    if not case.complete_sets:
        with pytest.raises(RuleError, match="too few courses"):
            case.degree.audit(records)
        return
    for student, row in case.degree.audit(records).iterrows():
        passed = students[student]
        assert row.needed == len(row.missing) == min(len(own - passed) for own in case.complete_sets)
        assert row.complete == (row.needed == 0) and case.is_complete(passed | set(row.missing))
        assert row.unmet == [name for name, (_, meets) in case.asked.items() if not meets(set(row.used[name]))]
        assert not (case.overlap and "r" in row.unmet and case.asked["r"][1](passed))
        alone = [course for name, own in row.used.items() if name not in case.overlap for course in own]
        assert len(alone) == len(set(alone)) and all(set(own) <= passed for own in row.used.values())


@pytest.mark.parametrize("seed", range(80))
def test_plans_equal_brute_force(seed):
    case = Case(seed)
    has_strict = any("Concurrent" in (text or "") for text, _ in case.needs.values())  # That could need a retake.
    passed = set() if has_strict else set(case.rng.sample(COURSES, case.rng.randrange(3)))
    ends = ([case.load(own - passed) for own in states if case.is_complete(own)] for states in case.histories(passed))
    best = next(((n_terms, min(loads)) for n_terms, loads in enumerate(ends) if loads), None)
    if best is None:
        with pytest.raises(UnsatisfiableError, match="There is no plan"):
            case.degree.plan(passed, start="Fall 2027")
        return
    plan, before = case.degree.plan(passed, start="Fall 2027"), set(passed)
    terms = [f"{('Fall', 'Spring')[n % 2]} {2027 + (n + 1) // 2}" for n in range(best[0])]
    assert set(plan.term) <= set(terms) and plan.course.is_unique and case.load(plan.course) == best[1]
    for term in terms:
        now = set(plan.course[plan.term == term])
        assert case.allows(before, now, term.split()[0])
        before |= now
    assert case.is_complete(before)


@pytest.mark.parametrize(
    "seed", [s for s in range(60) if not any(w in str(Case(s).needs) for w in ("not ", "Concurrent"))][:8]
)
def test_bottlenecks_and_lint_equal_brute_force(seed):
    case = Case(seed)
    frame, taken = case.space.bottlenecks(), [set().union(*states) for states in case.histories(())]
    for course in COURSES:
        earliest = next((term for term, own in enumerate(taken) if course in own), None)
        assert frame.earliest.astype(object).where(frame.earliest.notna(), None)[course] == earliest
        without = set().union(*[*case.histories((), [course])][-1])
        assert frame.blocks[course] == len(taken[-1] - without - {course})
    if "consent" not in str(case.needs):
        dead = {course for finding in case.space.lint() if finding.kind == "never" for course in finding.variables}
        assert dead == set(COURSES) - taken[-1]


def catalogue(*rows, **options):
    columns = ["course", "requirement", "credits", "offered"][: len(rows[0])]
    return enrolments(pd.DataFrame(rows, columns=columns), **options)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([("AB 101", "AB 102"), ("AB 102", "AB 101"), ("AB 201", "AB 101")], "AB 201: it needs AB 101, which nobody"),
        ([("AB 101", "AB 102 [strict]"), ("AB 102", "AB 101")], "AB 101 needs AB 102 in the same term"),
        ([("AB 101", "AB 102 [strict]", 1, "Fall"), ("AB 102", None, 1, "Spring")], "AB 101 in Fall, AB 102 in Spring"),
        ([("AB 101", "AB 102 [strict]", 3), ("AB 102", None, 3)], "together have more than the 5 credits"),
        ([("AB 101", None, 6)], "it has more than the 5 credits"),
        ([("AB 101", None), ("AB 102", "AB 110")], "unlisted: AB 110 is required by AB 102"),
    ],
)
def test_lint_names_the_cause(rows, words):
    assert words in str(catalogue(*rows, max_credits=5).lint())


def test_mutual_corequisites_are_no_fault():
    space = catalogue(("AB 101", "AB 102 [concurrent]"), ("AB 102", "AB 101 [concurrent]"))
    assert space.lint().ok and set(space.degree({"core": "AB 101"}).plan(start="Spring 2028").term) == {"Spring 2028"}


def test_a_degree_that_cannot_be_met_says_why():
    degree = catalogue(("AB 101", "AB 102"), ("AB 102", "AB 101"), ("AB 103", None)).degree({"core": "2 of AB 1**"})
    assert [finding.variables for finding in degree.lint()] == [("AB 101", "AB 102")]
    with pytest.raises(UnsatisfiableError, match=r"too few courses for 'core'.*a cycle"):
        degree.plan(start="Fall 2027")


def test_lint_finds_a_degree_whose_courses_exclude_each_other():
    space = catalogue(("AB 101", None), ("AB 102", "AB 101"), ("AB 103", "AB 102 and not AB 101"))
    assert not space.degree({"a": "AB 103"}).lint().ok and space.degree({"a": "AB 102"}).lint().ok


@pytest.mark.parametrize(("credits", "limit"), [([4] * 25, 15), ([3] * 6 + [4] * 14, 10), ([3] * 4 + [4] * 26, 15)])
def test_credits_that_pack_badly_need_no_long_search(credits, limit):
    space = catalogue(
        *((f"AB {100 + n}", None, own) for n, own in enumerate(credits)), max_credits=limit, budget=Budget(20)
    )
    assert space.degree({"all": f"{len(credits)} of AB ***"}).plan(start="Fall 2027").term.nunique() == 9


def test_a_catalogue_without_rows_has_no_courses():
    assert enrolments(pd.DataFrame(columns=["course", "requirement"]), max_credits=5).courses == ()


def test_a_low_grade_means_a_retake():
    degree = catalogue(("AB 101", None), ("AB 201", "AB 101 [B]")).degree({"a": "AB 101 [C]", "b": "AB 201"})
    assert degree.plan({"AB 101": "C"}, start="Fall 2027").course.tolist() == ["AB 101", "AB 201"]
    assert degree.plan({"AB 101": "B"}, start="Fall 2027").course.tolist() == ["AB 201"]
    audit = degree.audit({"student": [1, 2], "term": [1, 1], "course": ["AB 101"] * 2, "grade": ["C", "D"]})
    assert audit.needed.tolist() == [1, 2]


def test_a_requirement_that_passed_courses_meet_is_shown_as_met():
    degree = enrolments(dict.fromkeys(COURSES)).degree({"a": "AB 201", "b": "1 of AB 201, CD 101"}, overlap=["b"])
    facts = json.loads(degree.progress(["CD 101"], start="Fall 2027").to_json())
    assert (facts["unmet"], facts["used"]["b"]) == (["a"], ["CD 101"])


def test_summer_is_a_term_only_where_something_is_offered_then():
    rows = ("AB 101", None, 1, "Spring"), ("AB 201", "AB 101", 1, "Summer, Fall")
    plan = catalogue(*rows).degree({"core": "AB 201"}).plan(start="Fall 2027")
    assert plan.term.tolist() == ["Spring 2028", "Summer 2028"] and plan.requirement.isna().tolist() == [True, False]


@pytest.mark.parametrize("favourite", ["AB 101", "AB 102"])
def test_a_model_decides_between_equal_plans(favourite):
    space = catalogue(("AB 101", None), ("AB 102", None))
    model = learn(space.encode({"student": range(30), "term": [1] * 30, "course": [favourite] * 30}), space)
    assert space.degree({"one": "1 of AB 1**"}).plan(start="Fall 2027", model=model).course.tolist() == [favourite]


def test_rules_that_do_not_compile_are_audited_by_a_solver():
    records = pd.DataFrame(
        [(n, 1, c, "A") for n, own in enumerate(subsets(COURSES[:4]), 1) for c in own],
        columns=["student", "term", "course", "grade"],
    )
    asked = {"a": "2 of AB 1**, AB 201", "b": "1 of AB 2**"}
    degree = enrolments(dict.fromkeys(COURSES), budget=Budget(memory=1e6)).degree(asked)
    assert degree.audit(records).needed.equals(enrolments(dict.fromkeys(COURSES)).degree(asked).audit(records).needed)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"core": "AB 111"}, "lacks 'AB 111'"),
        ({"core": "not AB 101"}, "cannot forbid"),
        ({"core": "AB 101 or consent of instructor"}, "passed courses only"),
        ({"core": ["AB 101"]}, "must be text"),
        ({}, "at least one"),
    ],
)
def test_a_bad_degree_is_refused(asked, words):
    with pytest.raises(RuleError, match=words):
        catalogue(("AB 101", None)).degree(asked)


def test_a_plan_does_not_pass_over_added_rules():
    space = catalogue(("AB 101", None), ("AB 102", None)) & "not (`AB 101` and `AB 102`)"
    with pytest.raises(ArgumentError, match="added"):
        space.degree({"core": "AB 101 and AB 102"}).plan(start="Fall 2027")


def test_names_stay_text_on_a_page():
    name = '<img src=x> "\\N'
    degree = enrolments({name: None, "B": [name]}).degree({"<b>core": "B"})
    page = degree.progress(start="Fall 2027").to_html()
    assert "<img" not in page and "<b>core" not in page and "&lt;img src=x&gt;" in page


def test_a_forecast_counts_those_who_stay_and_heeds_the_seasons():
    space = catalogue(("AB 101", None, 1, "Fall"), ("AB 102", "AB 101", 1, "Spring"), ("AB 103", None, 1, None))
    rng, records = random.Random(0), []
    for year, size in (2024, 300), (2025, 200), (2026, 600):
        for student in range(year * 1000, year * 1000 + size):
            records.append((student, f"Fall {year}", "AB 101", "A"))
            if year < 2026 and rng.random() < 0.5:
                records.append((student, f"Spring {year + 1}", "AB 102", "A"))
    records = pd.DataFrame(records, columns=["student", "term", "course", "grade"])
    frame = space.forecast(learn(space.rows(records), space), records)
    assert frame.loc["AB 101"].tolist() == [0, 0, 0] and frame.expected["AB 103"] < 2
    # Neither grades that are still to come, nor a stray term, changes it.
    pending = records.assign(grade=records.grade.where(records.term != "Fall 2026", "IP"))
    pending.loc[len(pending)], pending.loc[-1] = (
        (2024000, "Summer 2025", "AB 103", "F"),
        (2026000, "Spring 2027", "AB 102", None),
    )
    again = space.forecast(learn(space.rows(records), space), pending)
    assert again.columns.name == "Spring after Fall 2026" and again.expected.equals(frame.expected)
    assert 230 < frame.low["AB 102"] < 300 < frame.high["AB 102"] < 370


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.csv").write_text("course,requirement\nAB 101,\nAB 102,AB 101 or consent of instructor\n")
    (tmp_path / "d.csv").write_text("name,requirement,overlap\ncore,AB 101 and AB 102,\nextra,1 of AB 1**,yes\n")
    (tmp_path / "r.csv").write_text("student,term,course,grade\ns,1,AB 101,A\ns,2,AB 102,A\nt,2,AB 101,A\n")

    def run(*words):
        assert main([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert [own["needed"] for own in run("audit", "c.csv", "r.csv", "--degree", "d.csv")["students"]] == [0, 1]
    planned = [{"term": "Fall 2027", "course": "AB 102", "requirement": "core"}]
    degree = "--degree", "d.csv", "--start", "Fall 2027"
    assert run("audit", "c.csv", "r.csv", *degree, "--only", "t")["plan"] == planned
    assert run("plan", "c.csv", *degree, "--passed", "ab101", "--html", "p.html")["plan"] == planned
    assert run("lint", "c.csv", "--degree", "d.csv")["ok"]
    run("draw", "c.csv", "-o", "c.dot")
    assert "label=or" in (tmp_path / "c.dot").read_text()
    run("learn", "r.csv", "--catalogue", "c.csv", "-o", "m.model")
    assert [own["course"] for own in run("forecast", "c.csv", "m.model", "r.csv")] == ["AB 101", "AB 102"]
    assert run("recommend", "c.csv", "m.model", "--passed", "AB 101")["recommended"][0]["course"] == "AB 102"
