"""Requirements as catalogues word them, each beside its meaning in the rule language."""

import re

import pandas as pd
import pytest

from psddlogic import Constraints, DataWarning, RuleError
from psddlogic.spaces import enrolments, prerequisites

CODES = {"A": "AB 101", "B": "AB 102", "C": "CD 201", "D": "CD 202"}


def table(text):
    cell = re.sub(r"\{(\w)\}", lambda found: CODES[found[1]], text)
    return pd.DataFrame(
        {"course": [*CODES.values(), "XY 400"], "requirement": [None] * 4 + [cell], "credits": [1, 2, 3, 4, 1]}
    )


# A capital is a passed course, and a small letter one of this term.
READ = {
    "{A} or consent of instructor": "A or `consent of instructor`",
    "{A} or equivalent.": "A or equivalent",
    "Credit or concurrent registration in {A}": "A or a",
    "Concurrent registration in {A} is required.": "a",
    "One of {A}, {B}": "A or B",
    "one of the following: {A}, {B}, or {C}": "A or B or C",
    "{A}, {B}, or {C}": "A or B or C",
    "{A}, {B}, and {C}": "A and B and C",
    "{A}, {B}": "A and B",
    "{A} and {B}, or consent of the department": "(A and B) or `consent of the department`",
    "{A}; {B} or {C}; junior standing": "A and (B or C) and `junior standing`",
    "{A}. For majors only.": "A and `for majors only`",
    "Two of {A}, {B}, {C}": "at_least(2, A, B, C)",
    "5 credits of {A}, {B}, CD 2**": "(B and C) or (D and (A or B or C))",
    "1 course from ({A}, {B}); and ({C} or {D})": "(A or B) and (C or D)",
    "2 courses from ({A}, {B}, or {C}) and {D}": "at_least(2, A, B, C) and D",
    "one of ({A}, {B}) or equivalent": "A or B or equivalent",
    "one of ({A} and {B}), {C}": "(A and B) or C",
    "two of ({A} or {B} or {C})": "at_least(2, A, B, C)",
    "Corequisites: {A}; {B}": "(A or a) and (B or b)",
    "1 of AB 1**": "A or B",
    "AB 101 or 102": "A or B",
    "{A}/{C}": "A or C",
    "Either {A} or {B}": "A or B",
    "({A} or {B}) and ({C} or {D})": "(A or B) and (C or D)",
    "Prerequisite: {A}. {B} is recommended.": "A",
    "{A} (may be taken concurrently) and {B}": "(A or a) and B",
    "{A}; or {B}": "A or B",
    "Junior or senior standing": "`junior or senior standing`",
}


@pytest.mark.parametrize("text", READ)
def test_wording_is_read(text):
    names = {letter: f"`passed {code}`" for letter, code in CODES.items()}
    names |= {letter.lower(): f"`{code}`" for letter, code in CODES.items()}
    meaning = re.sub(r"\b[A-Da-d]\b", lambda found: names[found[0]], READ[text])
    space = enrolments(table(text))
    assert len(space.courses) == 5
    assert space.equivalent(Constraints(f"`XY 400` -> ({meaning})", space.variables))


@pytest.mark.parametrize(
    "text",
    [
        "{A} and {B} or {C}",
        "{A}, {B} or {C}, {D}",
        "{A} or {B} with a grade of C or better",
        "{A}; {B}; or {C}",
        "Two of {A}, {B}, {C}, and {D}",
        "A taste for {A}",
        "ZZ 3**",
        "{A};515",
        "{A}; {B} or {C}, all with a grade of C or better",
        "{A} and ({B} or {C}) with a grade of C or better",
        "{A} and either {B} or {C} with a grade of C or better",
        "({A} or {B} with a grade of C or better)",
        "U2, U3 or U4 standing",
        "Math 30, 30-1, or 30-2",
        "one of ({A}, {B}), ({C}, {D})",
    ],
)
def test_what_could_mean_two_things_is_refused(text):
    with pytest.raises(RuleError, match="Cannot read 1 cell"):
        enrolments(table(text))


@pytest.mark.parametrize(
    ("text", "plainly"),
    [
        ("{A} or {B}. {A} with a grade of C or better. {B} with a grade of B or better", "{A} [C] or {B} [B]"),
        ("1 course with a minimum grade of C- from ({A}, {B}) and {C}", "({A} [C-] or {B} [C-]) and {C}"),
        ("A C or better grade in {A} and in both {B} and {C}. (Co-listed with {D})", "{A} [C], {B} [C], {C} [C]"),
        ("{A}, {B} with grades of B- or better.", "{A} [B-], {B} [B-]"),
        ("Accompanied by {A}; preceded or accompanied by {B}", "{A} [strict], {B} [concurrent]"),
        ("{A} (or {B} and {C}) with a grade of 'C' or better.", "{A} [C] or ({B} [C] and {C} [C])"),
        ("{A} and {B} with a grade of C or better in each", "{A} [C] and {B} [C]"),
        ("{A} and either {B} or {C}, all with a grade of C or better", "{A} [C] and ({B} [C] or {C} [C])"),
        ("({A} with a grade of C or better) or ({B} with a grade of B or better)", "{A} [C] or {B} [B]"),
        ("C or higher: {A} or {B}; {C}. {D}", "{A} [C] or {B} [C]; {C} [C]; {D}"),
        ("I&C SCI 6B or MATH 2A or E E 380", "`I&C SCI 6B` or `MATH 2A` or `E E 380`"),
    ],
)
def test_wording_means_its_plain_form(text, plainly):
    assert enrolments(table(text)).equivalent(enrolments(table(plainly)))


def test_one_error_lists_every_unread_cell_and_they_can_be_skipped():
    frame = table("{A}")
    frame.loc[[1, 2], "requirement"] = "A taste for salt"
    with pytest.raises(RuleError, match=r"(?s)2 cells.*AB 102.*CD 201"):
        enrolments(frame)
    with pytest.warns(DataWarning, match="Left out 2 cells"):
        assert prerequisites(frame, skip_unread=True).count() == 24


def test_a_condition_is_settled_by_its_column_or_else_undecided():
    space = enrolments(table("{A} or consent of instructor"))
    records = pd.DataFrame({"student": [1, 2, 3], "term": 1, "course": "XY 400", "grade": "A"})
    report = space.audit(records)
    assert (report.n_invalid, report.n_undecided) == (0, 3)
    assert "XY 400 needs AB 101 or consent of instructor" in report.to_text(complete=True)
    report = space.audit(records.assign(**{"Consent of instructor": ["yes", "no", None]}))
    assert (report.n_valid, report.n_invalid, report.n_undecided) == (1, 1, 1)


def test_a_curricular_analytics_file_is_a_catalogue(tmp_path):
    (path := tmp_path / "curriculum.csv").write_text(
        "Curriculum,Physics,,,,,,\nInstitution,,,,,,,\nCourses,,,,,,,\n"
        "Course ID,Course Name,Prefix,Number,Prerequisites,Corequisites,Strict-Corequisites,Credit Hours\n"
        "1,Calculus,MA,101,,,,4\n2,Mechanics,PH,101,,1,,3\n3,Laboratory,PH,102,,,2,1\n4,Waves,PH,201,1;2,,,3\n"
    )
    space = enrolments(path, max_credits=4)
    assert space.bottlenecks()["earliest"].to_dict() == {"MA 101": 1, "PH 101": 2, "PH 102": 2, "PH 201": 3}
