"""The kind of a column, decided from its name, its survey and the rules that name it. Every such guess is here."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psddlogic.columns.cells import Coded
from psddlogic.columns.column import Column, Scale
from psddlogic.columns.histogram import LARGEST_WHOLE
from psddlogic.columns.kinds import QUANTITIES
from psddlogic.columns.kinds.base import Stated
from psddlogic.columns.kinds.numbers import NumberKind
from psddlogic.columns.kinds.text import DIGIT_GROUPS, IDENTIFIERS, MISSING_TEXTS, missing_texts
from psddlogic.columns.parsing import as_text, as_truth, category_key, fold_text, says_missing, usual_truths
from psddlogic.columns.shapes import DECISIVE, Shapes
from psddlogic.columns.survey import FEW_VALUES, MOST_PLACEHOLDERS, Survey, survey_of
from psddlogic.errors import plural

if TYPE_CHECKING:
    import pandas as pd

MOST_CATEGORIES = 1000  # Each takes a bit in a model.
NO_VALUES = "no values"
EMPTY_IS_FALSE = "only true and empty cells, so a model reads empty as false"

_LABEL_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|key|code|zip|zipcode|postcode)|.*[\W_](?:no|nr)|id[\W_].*|index|unnamed: \d+)"
    r"|.*[a-z](?:Id|ID|Code)"
)
_FEW_LEVELS = 20  # So few numbers may be the levels of a scale, or years, and are no serial numbers.
_COMMON_ROWS = 20  # A sentence in so many rows is a label, and no one person's words.
_USUAL_ROWS = 5  # What so many rows have is no slip, and no one row's label.
_FEW_LABELS = 7  # So few values are categories even if none repeats.
_PLURALS = {"number": "numbers", "date": "dates", "time": "times of day", "duration": "durations"}


class Description(NamedTuple):
    """A row of `describe`. The `reason` completes "the column has", and quotes no cell, since models keep it."""

    kind: str
    format: str | None
    missing: float
    declared: bool
    reason: str


def description_frame(descriptions: Mapping[str, Description]) -> pd.DataFrame:
    """The descriptions as a frame indexed by column."""
    import pandas as pd

    names = pd.Index(list(descriptions), dtype=str, name="column")
    frame = pd.DataFrame(list(descriptions.values()), names, list(Description._fields))
    return frame.astype({"kind": str, "format": str, "missing": float, "declared": bool, "reason": str})


def from_model(column: Column) -> Description:
    """What a model's own column shows of its kind, where the table that it learned is not known."""
    kind = {"boolean": "boolean", "categorical": "category"}.get(column.kind, column.scale)
    is_whole = column.integer or (column.density and column.density.dtype == "int64")
    kind = column.declared.kind or ("integer" if is_whole else "number" if kind == "ordered" else kind)
    return Description(kind, column.declared.format, math.nan, bool(column.declared.kind), "that kind in the model")


def describe_column(column: Column, survey: Survey, stated: Stated, name_in_rules: str) -> Description:
    """What a column holds. If no rule says anything of it, `column` is categorical and has no categories."""
    shapes = survey.shapes
    kind, reason = _by_rules(column, shapes) or _by_cells(column, survey)
    cell_format, n_filled = None, shapes["filled"] - shapes["says missing"]
    if kind in ("integer", *QUANTITIES):
        quantity = QUANTITIES.get(kind, NumberKind).of(column, stated).fitted(shapes)
        cell_format = quantity.format(shapes) if survey.has_text or survey.spellings is None or kind == "date" else None
        if isinstance(quantity, NumberKind) and not column.declared.kind and shapes["number"]:
            kind = "integer" if quantity.is_whole(shapes) else "number"
        if doubt := quantity.doubt(shapes, name_in_rules):
            reason = f"{_PLURALS[quantity.scale]} {doubt.reason}".removesuffix(".")
            # A model can keep a few such dates as they are written.
            if kind == "date" and column.kind != "numeric" and 0 < len(label_counts(column, survey)) <= FEW_VALUES:
                kind = "date" if why_no_categories(column, survey) else "category"
        elif not column.declared.kind and (n_others := n_filled - _n_readable(shapes, quantity.scale)) > 0:
            reason += f", and {plural(n_others, 'other cell')}"
    elif kind == "boolean" and (words := truth_words(survey)):
        cell_format = "/".join(reversed(words))
        if is_true_or_empty(column, survey):
            reason, n_filled = EMPTY_IS_FALSE, survey.n
    if kind in ("category", "text", "identifier"):
        n_filled = shapes["filled"] + sum(shapes[word] for word in MISSING_TEXTS - missing_words(column, shapes))
    missing = (survey.n - n_filled) / max(survey.n, 1)
    return Description(kind, cell_format, missing, column.declared.kind is not None, reason)


def _by_rules(column: Column, shapes: Shapes) -> tuple[str, str] | None:
    if column.declared.kind:
        return column.declared.kind, "a declaration"
    if column.kind == "boolean":
        return "boolean", "a rule that takes it as true or false"
    if column.categories:
        return "category", "a rule that names one of its values"
    if column.kind != "numeric":
        return None
    if column.scale == "ordered":
        scale = held_scale(shapes)
        return scale, f"{_PLURALS[scale]} that a rule puts in order"
    scale = "duration" if column.scale == "time" and held_scale(shapes) == "duration" else column.scale
    return scale, f"a rule that takes its values as {_PLURALS[scale]}"


def _by_cells(column: Column, survey: Survey) -> tuple[str, str]:
    shapes = survey.shapes
    if _are_truths(survey):
        return "boolean", "only truth values"
    if survey.categories:
        return "category", "a categorical type"
    if not shapes["filled"]:
        return "text", NO_VALUES
    scale = held_scale(shapes)
    if column.declared.exact or not _are_slips(survey, _n_readable(shapes, scale)):
        return _label_kind(column, survey, "few different values")
    if shapes.are_most("joined to letters") and len(survey.spellings or range(FEW_VALUES)) <= _FEW_LEVELS:
        return _label_kind(column, survey, "few different values")  # Such as 2XL and 720p.
    if scale != "number":
        return scale, _PLURALS[scale]
    is_whole = not (shapes["fraction"] or shapes["1,234"] or shapes["1.234"])
    if is_whole and shapes["padded"]:
        return _label_kind(column, survey, "codes with leading zeros")
    if is_whole and is_label_name(column.name):
        if len(np.unique(survey.lowest)) == len(survey.lowest) > 1:
            return "identifier", "a different whole number in each row, and a name like that of a code"
        return _label_kind(column, survey, "whole numbers, and a name like that of a code")
    if is_whole and _are_serial(survey):
        return "identifier", "a different whole number in each row, as an identifier does"
    if is_whole and shapes["long"]:
        return _label_kind(column, survey, "whole numbers too long to be quantities")
    return "number", "whole numbers" if is_whole else "numbers"


def scale_counts(shapes: Shapes) -> dict[Scale, int]:
    """The cells on each scale. Digits such as 20201231 are dates if nearly all of the column's numbers are such."""
    n_compact = shapes["compact"] if shapes.are_nearly_all("compact", "number") else 0
    n_dates = shapes["date"] + shapes["short year"] + n_compact
    return {"number": shapes["number"] - n_compact, "date": n_dates, "duration": shapes["duration"]}


def _n_readable(shapes: Shapes, scale: str) -> int:
    """The cells that a column of some scale can read."""
    if scale == "number":
        return NumberKind().fitted(shapes).n_readable(shapes)
    return scale_counts(shapes)["date" if scale == "date" else "duration"]


def decisive_scales(shapes: Shapes) -> list[Scale]:
    """The scales that many cells are on, and could not be on another."""
    counts = scale_counts(shapes)
    counts["number"], counts["date"] = shapes["number"] - shapes["compact"], shapes["date"]
    return [scale for scale, count in counts.items() if count >= DECISIVE]


def held_scale(shapes: Shapes) -> Scale:
    """The scale that most of a column's quantities are on."""
    counts = scale_counts(shapes)
    scale = max(decisive_scales(shapes) or counts, key=counts.__getitem__)
    return "time" if scale == "duration" and shapes.are_nearly_all("time", "duration") else scale


def _are_slips(survey: Survey, n_quantities: int) -> bool:
    """Whether the cells that are not among some quantities are mistakes or placeholders, and no values of their own."""
    shapes = survey.shapes
    n_others = shapes["filled"] - shapes["says missing"] - n_quantities
    if not n_others or n_others >= n_quantities:
        return n_quantities > n_others
    if survey.spellings is not None and len(survey.spellings) <= _FEW_LEVELS:  # Such as 2, 3 and "4 or more".
        return n_others < _USUAL_ROWS and (len(survey.spellings) > _FEW_LABELS + 1 or 50 * n_others <= n_quantities)
    return 9 * (n_others - shapes["word"] * (len(survey.words) <= MOST_PLACEHOLDERS)) <= n_quantities


def _are_truths(survey: Survey) -> bool:
    if survey.spellings is None or len(survey.spellings) > FEW_VALUES or survey.shapes["padded"]:
        return False
    words = {fold_text(text) for text in (*survey.spellings, *survey.categories) if not says_missing(text)}
    if words & {"t", "f"}:  # Beside other letters these are codes.
        return words == {"t", "f"}
    return bool(words) and all(as_truth(word) is not None for word in words)


def is_true_or_empty(column: Column, survey: Survey) -> bool:
    """Whether a Boolean column has empty cells, and otherwise only words for true. A 1 may be a count."""
    texts = [text for text in (*(survey.spellings or ()), *survey.categories) if not says_missing(text)]
    n_filled = survey.shapes["filled"] - survey.shapes["says missing"]
    are_true = bool(texts) and all(text.isalpha() and as_truth(text) for text in texts)
    return are_true and 0 < n_filled < survey.n and not column.blank


def _are_serial(survey: Survey) -> bool:
    """Whether whole numbers are all different, and fill two thirds of their range."""
    n, lowest = survey.shapes["number"], survey.lowest
    if len(lowest) < _FEW_LEVELS or len(np.unique(lowest)) < len(lowest):
        return False
    return bool(n - 1 <= survey.greatest - lowest[0] < 1.5 * n) and survey.greatest <= LARGEST_WHOLE


def _label_kind(column: Column, survey: Survey, reason: str) -> tuple[str, str]:
    """Whether labels are categories, for the given reason, or identifiers or free text."""
    if private := _private_kind(survey):
        return private
    if why_not := why_no_categories(column, survey):
        return "text" if survey.shapes.are_most("words") else "identifier", why_not
    return "category", reason


def _private_kind(survey: Survey) -> tuple[str, str] | None:
    """What a model should not keep even if it repeats: identifiers, and sentences that few rows share."""
    counts = [count for text, count in (survey.spellings or {}).items() if text not in MISSING_TEXTS]
    are_answers = len(counts) <= _FEW_LEVELS and 2 * survey.shapes["filled"] >= survey.n  # As to a closed question.
    are_common = 2 * sum(count >= _COMMON_ROWS for count in counts) > len(counts)
    for shape in filter(survey.shapes.are_most, IDENTIFIERS):
        if not (shape == DIGIT_GROUPS and are_answers and are_common):  # A few such codes may name regions.
            return "identifier", shape
    if survey.shapes.are_most("sentence") and not (counts and (are_answers or are_common)):
        return "text", "sentences, as free text does"
    return None


def are_private(counts: Mapping[str, int]) -> bool:
    """Whether some categories, with the rows of each, are identifiers or free text."""
    return _private_kind(survey_of(Coded.each(list(counts)), np.array(list(counts.values()), np.float64))) is not None


def why_no_categories(column: Column, survey: Survey) -> str | None:
    """Why a column's values cannot serve as categories, or None if they can."""
    counts = label_counts(column, survey)
    n_common = sum(count >= _USUAL_ROWS for count in counts.values())
    if survey.spellings is None or n_common > MOST_CATEGORIES:
        return f"more than {MOST_CATEGORIES:,} different values, as identifiers or free text do"
    n_distinct, n_filled = len(counts), sum(counts.values())
    is_told = survey.categories or column.declared.kind == "category"
    if not is_told and n_distinct > min(max(_FEW_LABELS, 0.9 * n_filled), max(FEW_VALUES, n_filled / 2)):
        return f"{n_distinct:,} different values in {n_filled:,} cells, as identifiers or free text do"
    if n_distinct > FEW_VALUES and not n_common and column.declared.kind != "category":
        return f"over {FEW_VALUES} values, each in fewer than {_USUAL_ROWS} rows"
    return None


def is_label_name(name: str) -> bool:
    """Whether a column is named like `id`, `user_id`, `userId` or `zip`."""
    return bool(_LABEL_NAME.fullmatch(name))


def missing_words(column: Column, shapes: Shapes) -> frozenset[str]:
    """The words that mean missing in a column of text. Among codes of two capitals, NA is one more."""
    return missing_texts(column) - ({"NA"} if shapes.are_nearly_all("two capitals") else set())


def label_counts(column: Column, survey: Survey) -> dict[str, int]:
    """The rows of each label, under its commonest spelling. A closed type's unused categories have none."""
    missing = missing_words(column, survey.shapes)
    counts = Counter(dict.fromkeys(survey.categories if is_closed(survey) else (), 0))
    counts.update(written_counts(survey) if column.declared.exact else survey.spellings or {})
    usual: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for text in by_frequency(counts):
        # Codes of one or two letters, such as Aa and aa, stay apart.
        is_apart = survey.categories or column.declared.exact or len(text) <= 2
        if text.strip() not in missing:
            totals[text if is_apart else usual.setdefault(category_key(text), text)] += counts[text]
    return totals


def is_closed(survey: Survey) -> bool:
    """Whether the column's type lists all of its categories, so that no other can occur."""
    return 0 < len(survey.categories) <= FEW_VALUES


def kept_categories(counts: Mapping[str, int], survey: Survey, rare: int) -> list[str]:
    """Those of a column's labels that a model keeps. It pools as OTHER those in fewer than `rare` rows."""
    if is_closed(survey):
        return list(counts)
    if len(counts) > MOST_CATEGORIES:
        rare = max(rare, sorted(counts.values())[-MOST_CATEGORIES - 1] + 1)
    # A rare spelling that differs only in case from two categories could not be read unless it is one too.
    common = Counter(category_key(text) for text, count in counts.items() if count >= rare)
    return [text for text, count in counts.items() if count >= rare or common[category_key(text)] > 1]


def written_counts(survey: Survey) -> Counter[str]:
    """The rows of each text as it is written, with the spaces round it."""
    counts = Counter(survey.spellings or {})
    for text, count in survey.untrimmed.items():
        counts[text] = count
        counts[as_text(text)] -= count
    return +counts


def truth_words(survey: Survey) -> tuple[str, str] | None:
    """A Boolean column's commonest spellings of false and true."""
    return usual_truths(by_frequency(survey.spellings or {}))


def by_frequency(counts: Mapping[str, int]) -> list[str]:
    """Some spellings, the commonest first."""
    return sorted(counts, key=lambda text: (-counts[text], text))
