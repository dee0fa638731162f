"""`learn`, which chooses a structure and its parameters by itself."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from psddlogic.api.constraints import as_constraints
from psddlogic.api.mixture import Mixture, public_model
from psddlogic.api.psdd import PSDD
from psddlogic.api.vtree import Vtree, tree_of
from psddlogic.arguments import Seed, Variable, choice, generator, name_of, real_number, whole_number, worker_count
from psddlogic.errors import ArgumentError, TooLargeError, option
from psddlogic.learning import learner
from psddlogic.learning.corrections.learner import learn_corrections
from psddlogic.learning.workers import workers
from psddlogic.models.training import prepare, valid_rows

MOST_COMPONENTS = 256  # Each component grows its own structure, so time and memory rise with their number.


def learn(
    data: Any,
    constraints: Any = None,
    *,
    validation: Any = None,
    weights: Iterable[float] | None = None,
    counts: Iterable[float] | None = None,
    vtree: Vtree | None = None,
    objective: str = "likelihood",
    components: int | str = 1,
    on_invalid: str = "raise",
    seed: Seed = 0,
    columns: Iterable[Variable] | None = None,
    exclude: Iterable[Variable] = (),
    target: Variable | None = None,
    rare: int = 5,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> PSDD | Mixture:
    """A verified model of a table, which is positive on exactly the rows that the constraints allow.

    Args:
        data: The table. Cells may be missing.
        constraints: `Constraints`, or anything that makes them. By default every row is valid.
        validation: A table on which to choose the model, and for nothing else. By default some rows of `data`
            are held out for that, and then used for the final model.
        weights: The relative weight of each row of `data`, as in a survey. Their scale changes nothing.
        counts: How many times each row of `data` occurs.
        vtree: The vtree over the modelled columns. By default one is chosen from the data and the rules.
        objective: "likelihood" for the best predictions, or "bic" for a compact model, judged on `data` alone.
        components: 1 for a `PSDD`. A larger number, or "auto", for a `Mixture`.
        on_invalid: "raise", "drop" or "repair", for rows that break the rules.
        seed: The same seed gives the same model, unless `time_limit` cuts the search short.
        columns: The columns to model, with those that the rules mention. By default, all of them.
        exclude: Columns to leave out. Identifiers and free text among the others are still left out too.
        target: A column on whose prediction the circuit is spent. The model is still one of the whole table.
        rare: From 100 rows up, a category in fewer rows is pooled as OTHER, and a number's `rare - 1` most extreme
            values on each side are drawn in to the next. 1 keeps all.
        time_limit: Seconds after which the best model so far is verified and returned.
        n_jobs: The number of joblib workers that try candidates, or -1 for one on each core.

    Returns:
        A `PSDD`, or a `Mixture` unless `components` is 1. Its `history` lists what was tried and chosen.

    Raises:
        DataError, FileError: The table cannot be read, is empty, or has a column that cannot be modelled.
        InvalidRowsError: Rows break the rules, and are not dropped or repaired.
        UnsatisfiableError: No row is valid.
        RuleError: A rule is malformed.
        VtreeError: The vtree's leaves are not the variables.
        TooLargeError: The table is too wide, or the rules do not compile within their budget.
        ArgumentError: An argument has the wrong type or is out of range.

    Example:
        >>> from psddlogic import learn
        >>> model = learn({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}, "a -> b")
        >>> model.probability("a and not b")
        0.0
    """
    size, tree = _check_options(objective, components), tree_of(vtree)
    rng, limit = generator(seed), None if time_limit is None else real_number("time_limit", time_limit)
    with workers(worker_count(n_jobs), limit) as pool:
        rules = as_constraints(() if constraints is None else constraints)
        training = prepare(
            data,
            rules._compiled,
            columns=columns,
            exclude=exclude,
            weights=weights,
            counts=counts,
            on_invalid=on_invalid,
            most_bins=learner.bins_for(objective, tree),
            target=None if target is None else name_of(target),
            rare=whole_number("rare", rare, least=1),
        )
        held_out = None
        if validation is not None and objective != "bic":
            held_out = valid_rows(validation, training.compiled, on_invalid=on_invalid)
        relaxed = training._replace(compiled=training.compiled.relaxed)
        model = learner.learn(relaxed, held_out, tree, objective, size, pool, rng)
        model = replace(model, compiled=training.compiled, descriptions=training.descriptions)
        corrections = learn_corrections(model, training, rules._compiled.rules.required_columns, rng)
        return public_model(replace(model, corrections=corrections), rules)


def _check_options(objective: str, components: int | str) -> int | None:
    """The number of components, or None to choose it."""
    choice("objective", objective, "likelihood", "bic")
    if isinstance(components, str) and components != "auto":
        raise ArgumentError(f"components must be a whole number of 1 or more, or 'auto', not {components!r}.")
    size = None if components == "auto" else whole_number("components", components, least=1)
    if size is not None and size > MOST_COMPONENTS:
        raise TooLargeError(f"learn makes at most {MOST_COMPONENTS} components, not {size:,}.")
    if objective == "bic" and size != 1:
        raise ArgumentError(f"The objective 'bic' makes one compact PSDD. Leave out {option('components')}.")
    return size
