"""The words of English catalogues, as patterns."""

import re

NUMBERS = dict(
    zip(["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], range(1, 11), strict=True)
)
NUMBERS |= {"any": 1, "either": 1, "twelve": 12}

_SUBJECT = r"[A-Z&]{1,5} [A-Z]{1,5}|[A-Za-z][A-Za-z&]{1,13}|[A-Za-z](?=[ -]?\d\d)"
CODE = re.compile(
    rf"(?!(?i:SAT|ACT|GPA|TOEFL|IELTS|year|grade|level|term|age)\b)(?:{_SUBJECT})[ -]?\d{{1,5}}[A-Za-z]{{0,3}}"
)
WILDCARD = re.compile(r"[A-Za-z][A-Za-z& ]*?[ -]?(\d*\*+|\d[xX]{2,3})")
SENTENCE_END = re.compile(r"(?<![A-Z]\.[A-Z])(?<!Ph\.D)(?<!\be\.g)(?<!\bi\.e)(?<![Mm]in)\.\s+(?=[A-Z])")


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_WAIVERS = r"consent|permission|approval|equivalents?"
WAIVERS = _words(_WAIVERS)
SURE_CONDITIONS = _words(rf"{_WAIVERS}|standing")  # Among titles, only these tell a condition from a course.
CONDITIONS = _words(
    rf"{_WAIVERS}|standing|status|freshm[ae]n|(?:sophomore|junior|senior|(?:under)?graduate|student|major|minor)s?|honou?rs"
    r"|admission|admitted|acceptance|application|audition|interview|placement|exam(?:ination)?|test|score|GPA|average"
    r"|(?:enroll?ment|registration) in|experience|knowledge|background|familiarity|proficiency|ability|high school"
    r"|(?:hour|unit|credit|year|semester|course)s? (?:of|in)|course ?work|requirements?|program(?:me)?|degree"
)
# A clause that limits who may enrol, and is one condition whatever signs it has.
RESTRICTION = _words(
    r"for|only|(?:enroll?ment (?:is )?)?(?:restricted|limited|open(?: only)?) to"
    r"|not (?:open|available)|must be(?! taken)"
)
# Clauses that ask nothing of a student.
ASIDE = _words(r"may be repeated|credit is not given|approved for (?:letter|S/U)|same as [A-Z]+ ?\d+$|see [A-Z]+ ?\d+$")
ADVICE = _words(r"recommended|suggested|helpful|preferred|encouraged|desirable")

_NUMBER = rf"\d+|{'|'.join(NUMBERS)}"
_GRADE = r"(?-i:[A-F][+-]?)|\d+(?:\.\d+)?"
_OR_BETTER = r" or (?:better|higher|above)"
# What stands before a lowest grade: "a minimum grade of", or "a grade of" if "or better" follows.
_LOWEST = rf"(?:(?:an? )?min(?:imum|\.)? grade(?: of|:)? |(?:an? )?(?:grades? (?:of )?)?(?=\S+{_OR_BETTER}))"
_ENROLMENT = r"(?:registration|enroll?ment)"
_BEFORE_COURSES = r"(?=[( ]*\S+[ -]?[\d*])"
_OUTSIDE_CODES = r"(?-i:(?!(?<=[A-Z])&[A-Z]))"  # The sign in "I&C SCI 31" joins nothing.
# Each kind of token is a named group, whose text is its value. Of two for one kind, the second ends in "_".
_TOKENS = (
    rf"\b(?:(?:each|both|all) with|with(?= grades)) {_LOWEST}(?P<each>{_GRADE})(?:{_OR_BETTER})?",
    rf"\b{_LOWEST}(?P<in_grade>{_GRADE})(?:{_OR_BETTER})?(?: grade)?(?: in\b|:)",
    rf"\((?:with )?{_LOWEST}(?P<grade>{_GRADE})(?:{_OR_BETTER})?\)",
    rf"\b(?:with |(?=min)){_LOWEST}(?P<grade_>{_GRADE})(?:{_OR_BETTER})?",
    rf"\b(?P<concurrent>(?:credit|completion|prior|previous)(?: (?:in|of|for))?,? or concurrent {_ENROLMENT} in\b)",
    rf"\b(?P<concurrent_>concurrent (?:or (?:prior|previous) {_ENROLMENT}|{_ENROLMENT}(?: in)? or credit) in\b"
    r"|(?:preceded or accompanied|accompanied or preceded) by\b"
    r"|(?:pre-?(?:requisites?)? or )?co-?requisites?(?:\(s\))?:)",
    rf"\b(?P<strict>concurrent {_ENROLMENT} (?:in|with)|must be taken (?:concurrently )?with|accompanied by)\b",
    rf"(?P<alongside>\((?:or )?(?:(?:may|can) be (?:taken )?)?concurrent(?:ly| {_ENROLMENT})?\))",
    rf"\b(?P<alongside_>or concurrent(?:ly| {_ENROLMENT})?)\b(?! (?:in|with|{_ENROLMENT})\b)",
    rf"\b(?P<earlier>(?:successful )?completion of|credit (?:in|for)|must have (?:completed|passed)) {_BEFORE_COURSES}",
    rf"\b(?:at least )?(?P<credits>\d+\.\d+|{_NUMBER}) (?:credit hours|credits?|hours|units) (?:of|from|in)"
    rf"(?: the following)?:? {_BEFORE_COURSES}",
    rf"\b(?:at least |any )?(?P<count>{_NUMBER}) (?:courses? )?(?:of|from)(?: the following(?: courses)?)?(?::|\b)",
    r"\b(?P<filler>(?:all|both|each) of(?: the following)?:?|both\b|either\b)",
    rf"(?P<and>\band\b|{_OUTSIDE_CODES}&)|(?P<or>\bor\b|\|)|(?P<not>\bnot\b|~)|(?P<open>\()|(?P<close>\))|(?P<comma>,(?![^\[]*\]))",
)
TOKENS = re.compile("|".join(_TOKENS), re.IGNORECASE)
TOKENS_AMONG_TITLES = re.compile(TOKENS.pattern.replace(_BEFORE_COURSES, "").replace(_OUTSIDE_CODES, ""), re.IGNORECASE)
# Words before a colon that hold for the rest of their sentence.
HEADING = re.compile(rf"(?:{_LOWEST}(?:{_GRADE})(?:{_OR_BETTER})?|[\w -]*co-?requisites?(?:\(s\))?): ", re.IGNORECASE)


def tidied(text: str) -> str:
    """A requirement without the words that only say that it is one."""
    text = re.sub(r"\((?:co-?listed|cross-?listed|same) (?:with|as) [^()]*\)", "", text, flags=re.IGNORECASE)
    text = re.sub(r"(?<= )['\u2018\u201c]([A-F][+-]?)['\u2019\u201d]", r"\1", text)
    text = re.sub(r" (with [^,;()]+) in (each|both)\b(?=[.;]|$)", r" \2 \1", text)
    text = re.sub(r"\b(and|or) in (?=either|both)", r"\1 ", text)
    text = re.sub(r"[^\S\n]+", " ", text).strip(" .;,\n")
    text = re.sub(
        r"(^|(?<=\. ))(pre-?requisites?|prereqs?)(\(s\))?: ?|\bundergraduate (semester )?level ",
        "",
        text,
        flags=re.IGNORECASE,
    )
    text = re.sub(r"\b(\w+ courses?) with ([^,;()]+) (from \([^()]+\))", r"(\2 in \1 \3)", text)
    text = re.sub(r"\band either ((?:(?!\band\b)[^,;().])+)(?=[,;.]|$)", r"and (\1)", text)
    return re.sub(r" (?:(?:is|are) )?required(?=[.;]|$)", "", text)
