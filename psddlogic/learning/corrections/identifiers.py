"""The form of the fresh values that samples have in place of identifiers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from psddlogic.columns.histogram import LARGEST_WHOLE
from psddlogic.columns.survey import Survey
from psddlogic.models.corrections.parts import Identifier
from psddlogic.models.tied.training import patterned_columns, stand_in
from psddlogic.models.training import Training


def identifiers(training: Training, required: Collection[str]) -> Iterator[Identifier]:
    """One for each identifier, and for each column of free text that is left out although it is `required`."""
    rules, descriptions = training.compiled.rules, training.descriptions or {}
    for name, survey in (training.surveys or {}).items():
        description = descriptions[name]
        if description.kind != "identifier" and (name in rules.schema or name not in required):
            continue
        missing = 0.0 if name in required else description.missing
        if name in patterned_columns(rules):
            (text,) = stand_in(rules, name, training.table, training.row_weights > 0) or ("",)
            if run := max(re.finditer("[0-9]{1,15}", text), key=lambda match: len(match[0]), default=None):
                yield Identifier(name, missing, int(run[0]), (text[: run.start()], text[run.end() :]), len(run[0]))
        elif _are_plain_numbers(survey):
            yield Identifier(name, missing, 10 ** len(str(int(survey.greatest))) + 1)
        else:
            yield Identifier(name, missing, 1, ("synthetic-", ""))


def _are_plain_numbers(survey: Survey) -> bool:
    shapes = survey.shapes
    are_numbers = shapes["number"] == shapes["filled"] - shapes["says missing"]
    return are_numbers and not shapes["padded"] and 0 <= survey.greatest < LARGEST_WHOLE
