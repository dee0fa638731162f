"""Named rules over columns, and what can be asked of them without a probability."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Rational
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, overload

from psddlogic.api.result import Overview, written
from psddlogic.api.vtree import Vtree, public_vtree, tree_of
from psddlogic.arguments import Seed, Variable, generator, is_collection, name_of, names_of, whole_number
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.foreign import is_sdd_node
from psddlogic.errors import ArgumentError, RuleError, listing, plural
from psddlogic.files import PathLike
from psddlogic.formats.other_formats import format_posing_as_rules, refusal
from psddlogic.formats.rule_files import read_rules, write_rules
from psddlogic.formats.rule_text import parse_rule_set, rules_text
from psddlogic.immutable import Immutable
from psddlogic.logic.combination import complement, either
from psddlogic.logic.events import Event, assignment_of, is_assignment
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import RuleReader, schema_of
from psddlogic.logic.text import to_text

# Methods import what they need, so that checking complete rows loads neither Numba nor SymPy.
if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.api.difference import Difference
    from psddlogic.api.explanation import Explanation
    from psddlogic.api.findings import Findings
    from psddlogic.api.posterior import Posterior
    from psddlogic.api.repair import Repair
    from psddlogic.api.report import Report

_RULES_SHOWN = 8  # In repr, which should stay short at a prompt.


class Constraints(Immutable):
    """Rules that every valid row satisfies. They compile on first need.

    Args:
        rules: A SymPy formula or a string in the rule language, an iterable of them, or `{name: formula}`. Or a
            PySDD node, whose variable `i` is the `i`th of `variables`, by default `xi`.
        variables: The variables in order, which may add free ones. By default the names sort naturally.
        vtree: The vtree to compile on. By default one is chosen from the structure of the rules.
        budget: The time and memory that one compilation may take.

    Attributes:
        support: For rules from `suggest`, an `Overview` of the rows that each applies to, and its exceptions.

    Raises:
        RuleError: A rule is malformed.
        UnknownVariableError: A rule names a variable that `variables` lacks.
        VtreeError: The vtree's leaves are not the variables.
        ArgumentError: An argument has the wrong type or is out of range.

    Example:
        >>> from psddlogic import Constraints
        >>> Constraints({"core": "P or L", "ai": "A -> P"}).count()
        5
    """

    support: Overview | None = None
    _compiled: CompiledRules
    _originals: Mapping[Formula, Any] = MappingProxyType({})  # Rules given in SymPy, to hand back as written.
    _comments: Mapping[str, Sequence[str]] = MappingProxyType({})  # What `write` says of suggested rules.

    def __init__(
        self,
        rules: Any = (),
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
    ) -> None:
        if is_sdd_node(rules):
            from psddlogic.formats.sdd_rules import rules_of_node

            self._set(_compiled=rules_of_node(rules, variables, tree_of(vtree), budget))
            return
        reader = RuleReader()
        formulas = reader.named(rules)
        schema = schema_of(formulas, None if variables is None else names_of(variables))
        rule_set = RuleSet(formulas, schema, variables is not None, frozenset(reader.compared))
        self._set(_compiled=CompiledRules(rule_set, as_budget(budget), tree_of(vtree)), _originals=reader.originals)

    @staticmethod
    def parse(
        text: str,
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
    ) -> Constraints:
        r"""The rules in a text in the rule language, one to a line.

        Args:
            text: The rules.
            variables, vtree, budget: As for `Constraints`.

        Returns:
            The constraints.

        Raises:
            RuleError: Lines are malformed. The message lists them.
            UnknownVariableError, VtreeError, ArgumentError: As for `Constraints`.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints.parse("core: P or L\nai: A -> P").variables
            ('A', 'L', 'P')
        """
        if not isinstance(text, str):
            raise ArgumentError(f"parse takes text, not {type(text).__name__}. Constraints.read takes a path.")
        other_format = format_posing_as_rules(text)
        if other_format:
            raise RuleError(str(refusal("The text", other_format)))
        if "#: " not in text:
            return Constraints(text, variables, vtree=vtree, budget=budget)
        rules = parse_rule_set(text, "", None if variables is None else names_of(variables))
        return Constraints._of(_compiled=CompiledRules(rules, as_budget(budget), tree_of(vtree)))

    @staticmethod
    def read(
        path: PathLike,
        variables: Iterable[Variable] | None = None,
        *,
        vtree: Vtree | None = None,
        budget: Budget | None = None,
        encoding: str | None = None,
    ) -> Constraints:
        """The rules in a file in the rule language or in DIMACS, or in an .sdd file.

        Args:
            path: The file.
            variables: The variables in order. In a numbered format, variable `i` is the `i`th of them.
            vtree, budget: As for `Constraints`.
            encoding: The file's encoding, by default UTF-8.

        Returns:
            The constraints.

        Raises:
            FileError: The file cannot be read, or is not in its format.
            RuleError, UnknownVariableError, VtreeError: As for `Constraints`.

        Example:
            >>> from pathlib import Path
            >>> from psddlogic import Constraints
            >>> _ = Path("course.rules").write_text("ai: A -> P")
            >>> Constraints.read("course.rules").count()
            3
        """
        return Constraints._of(_compiled=read_rules(path, variables, tree_of(vtree), budget, encoding))

    def write(self, path: PathLike) -> None:
        """Write the rules as a text file from which `read` gives the same rules, names and variables.

        Suggested rules get their support and exceptions as comments. The file is written whole or not at all.

        Args:
            path: The file to write.

        Raises:
            RuleError: The rule language cannot spell a name or a value, such as one with a line break.
            TooLargeError: A rule is too long once its shared parts are written out.
            FileError: The file cannot be written, or its suffix is that of another format.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("ai: A -> P", ["P", "L", "A"]).write("course.rules")
            >>> Constraints.read("course.rules").variables
            ('P', 'L', 'A')
        """
        write_rules(path, self._compiled.rules, self._comments)

    def to_text(self) -> str:
        r"""The text that `write` writes, which `parse` reads.

        Returns:
            The rules in the rule language.

        Raises:
            RuleError, TooLargeError: As for `write`.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints({"ai": "A -> P"}).to_text()
            'ai: A -> P\n'
        """
        return rules_text(self._compiled.rules, self._comments)

    def export(self, path: PathLike) -> None:
        """Write the compiled rules as an .sdd file that PySDD reads, and a .vtree file beside it.

        Variable `i` is the `i`th of `variables`, where a column that is not Boolean counts once for each value.

        Args:
            path: The file to write.

        Raises:
            RuleError: A rule ties columns that are not Boolean together, or has a pattern.
            FileError: A file cannot be written, or another circuit's .vtree file is in the way.
            BudgetError: The rules do not compile within their budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").export("rules.sdd")
            >>> Constraints.read("rules.sdd", ["a", "b"]).entails("a -> b")
            True
        """
        from psddlogic.formats.sdd_rules import export_rules

        export_rules(self._compiled, path)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns, in order.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("x10 -> x2").variables
            ('x2', 'x10')
        """
        return self._compiled.schema.names

    def info(self) -> Overview:
        """The numbers of `variables` and `rules`, with nothing compiled.

        Returns:
            An `Overview`. It also says whether the variables' order was stated, and whether DIMACS gave weights.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").info().facts
            {'variables': 2, 'rules': 1, 'ordered': False, 'weighted': False}
        """
        rules = self._compiled.rules
        sizes = {"variables": len(self.variables), "rules": len(rules.formulas)}
        return Overview(sizes | {"ordered": rules.ordered, "weighted": bool(rules.weights)})

    @property
    def rules(self) -> dict[str, Any]:
        """A new dict of each rule's SymPy formula, by name.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("ai: A -> P").rules
            {'ai': Implies(A, P)}
        """
        return dict(self._symbolic)

    @cached_property
    def _symbolic(self) -> dict[str, Any]:
        from psddlogic.logic.symbolic import to_sympy

        given = self._originals
        return {name: given[f] if f in given else to_sympy(f) for name, f in self._compiled.rules.formulas.items()}

    @property
    def vtree(self) -> Vtree:
        """The vtree that the rules compile on. Choosing one compiles them, which may raise `BudgetError`.

        Example:
            >>> from psddlogic import Constraints
            >>> sorted(Constraints("a -> b").vtree.variables)
            ['a', 'b']
        """
        return public_vtree(self._compiled.vtree)

    def is_satisfiable(self) -> bool:
        """Whether any row is valid.

        Returns:
            False if the rules contradict each other.

        Raises:
            RuleError: The answer depends on a pattern or a power, which only a row's cells can decide.
            BudgetError: The question is too hard for the budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints(["a", "not a"]).is_satisfiable()
            False
        """
        from psddlogic.checking.theory.decisions import is_satisfiable

        return is_satisfiable(self._compiled)

    def solve(self, given: Any = None, *, minimize: Any = None, maximize: Any = None) -> dict[str, Any]:
        """One valid row, or with an objective a best one. Nothing is compiled.

        Args:
            given: An event that the row must have: a dict of values, a SymPy formula or a string.
            minimize, maximize: A linear term, as text or SymPy. Or the costs of Boolean variables, as a dict or as a
                table of two columns.

        Returns:
            A dict with a real value for each variable. That of a best row has the objective's as its attribute `value`.

        Raises:
            UnsatisfiableError: No row is valid.
            ImpossibleEvidenceError: No valid row has the event. The message says why, as `explain` does.
            RuleError, UnknownVariableError, DataError: An event or a term is malformed, or does not suit the columns.
            RuleError: No row is best, or the answer depends on what only a row's cells can decide.
            ArgumentError: There are two objectives, or a cost is no number.
            BudgetError: The search passes the budget. The error's `row` is the best so far, if there is one.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("tea or coffee").solve(minimize={"tea": 3, "coffee": 2})
            {'coffee': True, 'tea': False}
        """
        from psddlogic.reasoning.solution import solve

        return solve(self._compiled, given, minimize, maximize)

    def options(self, given: Any = None) -> dict[str, list[Any]]:
        """The values that each variable has in some valid row. Nothing is compiled.

        Args:
            given: The choices so far: a dict of values, a SymPy formula or a string.

        Returns:
            A dict from each variable to a list of its values and ranges, in the forms that `models` gives. Numbers
            that cannot be listed are a `SomeOf`.

        Raises:
            UnsatisfiableError, ImpossibleEvidenceError, RuleError, UnknownVariableError, DataError: As for `solve`.
            BudgetError: The search passes the budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b or c").options({"a": True, "b": False})["c"]
            [True]
        """
        from psddlogic.reasoning.options import options

        return options(self._compiled, given)

    def explain(self, choices: Any) -> Explanation:
        """Whether some choices are possible, and if not, why not and which to give up. Nothing is compiled.

        Args:
            choices: A dict of values. In a SymPy formula or a string, each part that `and` joins is one choice.

        Returns:
            The `Explanation`, which is true if they are possible.

        Raises:
            RuleError, UnknownVariableError, DataError: A choice is malformed, or does not suit its column.
            RuleError: The answer depends on what only a row's cells can decide.
            BudgetError: The search passes the budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints({"p": "a -> b", "q": "b -> c"}).explain({"a": True, "c": False}).rules
            ['p', 'q']
        """
        from psddlogic.api.explanation import Explanation
        from psddlogic.reasoning.explanation import explain

        return Explanation._of(_content=explain(self._compiled, choices))

    @overload
    def examples(self, n: int, *, given: Any = None, seed: Seed = None, output: None = None) -> pd.DataFrame: ...
    @overload
    def examples(self, n: int, *, given: Any = None, seed: Seed = None, output: PathLike) -> Overview: ...
    def examples(
        self, n: int, *, given: Any = None, seed: Seed = None, output: PathLike | None = None
    ) -> pd.DataFrame | Overview:
        """Varied valid rows with real values, which obey declarations, patterns and keys. Nothing is compiled.

        Args:
            n: The number of rows.
            given: An event that every row must have: a dict of values, a SymPy formula or a string.
            seed: An integer or a NumPy generator. None gives another result each time.
            output: A file to write the rows to.

        Returns:
            A data frame with every column that `check` needs. With an `output`, an `Overview`.

        Raises:
            UnsatisfiableError, ImpossibleEvidenceError, UnknownVariableError, DataError: As for `solve`.
            RuleError: An event is malformed, or too few rows are found, as when a key has fewer than `n` values.
            BudgetError: The search for one row passes the budget.
            TooLargeError: The table would have more than 100,000,000 cells.
            FileError: The output cannot be written.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic import Constraints
            >>> rules = Constraints(["integer(id, age) and 18 <= age < 70", "unique(id)"])
            >>> rules.check(rules.examples(100, seed=0)).ok
            True
        """
        from psddlogic.models.examples import examples

        frame = examples(self._compiled, whole_number("n", n), given, generator(seed))
        return frame if output is None else written([frame], output, "Made", self._compiled.schema)

    def count(self, given: Any = None) -> int:
        """The number of valid rows. Each named value, each interval and OTHER count once.

        Args:
            given: An event that the rows must have: a dict of values, a SymPy formula or a string.

        Returns:
            The exact number, however large.

        Raises:
            RuleError: A rule ties columns that are not Boolean together, has a pattern, or is too large a sum.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.
            BudgetError: The rules do not compile within their budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").count(), Constraints("a -> b").count({"b": True})
            (3, 2)
        """
        from psddlogic.reasoning.counting import count

        return count(self._compiled, given)

    def counts(self, given: Any = None) -> pd.Series[Any]:
        """The number of valid rows in which each Boolean variable is true, and with each `column=value` of the others.

        Args:
            given: As for `count`.

        Returns:
            A Series of Python's exact integers, indexed as a model's `marginals` is.

        Raises:
            RuleError, UnknownVariableError, DataError, BudgetError: As for `count`.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").counts().to_dict()
            {'a': 1, 'b': 2}
        """
        import pandas as pd

        from psddlogic.reasoning.counting import counts

        return pd.Series(counts(self._compiled, given), pd.Index(self._compiled.schema.labels), object, "count")

    def weighted_count(self, weights: Mapping[Any, Any] | None = None) -> Decimal:
        """The sum over the valid rows of the product of their values' weights.

        Args:
            weights: For some Boolean variables, the pair of weights of false and true. Other values weigh 1. By
                default they are those of the DIMACS file that the rules came from.

        Returns:
            A `Decimal`, which may lie far outside the range of floats. A whole number of up to 1,000 digits is
            exact, and any other is rounded to 50 digits, only at the end.

        Raises:
            UnknownVariableError, ArgumentError: A variable is unknown or not Boolean, or lacks two finite weights.
            RuleError: A rule ties columns that are not Boolean together, or has a pattern.
            BudgetError: The rules do not compile within their budget.
            TooLargeError: A product of weights passes even the range of `Decimal`.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").weighted_count({"a": (0.7, 0.3), "b": (0.5, 0.5)})
            Decimal('0.85')
        """
        from psddlogic.circuits.queries.logical import weighted_count

        schema, by_literal = self._compiled.schema, dict[int, Decimal | Fraction]()
        if weights is None:
            weights = {name: pair for name, pair in self._compiled.rules.weights.items() if name in schema}
            clashing = [repr(name) for name, pair in weights.items() if pair is None]
            if clashing:
                raise ArgumentError(f"The joined files disagree on the weights of {listing(clashing)}. Pass weights.")
        if not isinstance(weights, Mapping):
            raise ArgumentError(f"weights must be a dict such as {{'a': (0.7, 0.3)}}, not {type(weights).__name__}.")
        for variable, pair in weights.items():
            name = name_of(variable)
            index = schema.index(name)
            if schema.columns[index].kind != "boolean":
                raise ArgumentError(f"{name!r} is not Boolean, so it takes no weights.")
            by_literal.update(zip(schema.state_literals(index), _two_weights(name, pair), strict=False))
        return weighted_count(self._compiled.circuit(), by_literal)

    def equivalent(self, other: Any) -> bool:
        """Whether two sets of rules have the same valid rows. A variable that only one side has is free in the other.

        Args:
            other: Other constraints, or anything that makes them.

        Returns:
            True if each side entails the other, and they agree on keys, required columns and warnings too.

        Raises:
            RuleError: A rule is malformed, or the sides disagree on a column's kind.
            RuleError: The answer depends on a pattern or a power, which only a row's cells can decide.
            BudgetError: The question is too hard for the budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints(["a -> b", "a -> c"]).equivalent("a -> b and c")
            True
        """
        from psddlogic.checking.theory.decisions import equivalent

        return equivalent(self._compiled, as_constraints(other)._compiled)

    def diff(self, other: Any) -> Difference:
        """How other rules differ from these: by a row that only one side allows, and by name.

        Args:
            other: Other constraints, or anything that makes them.

        Returns:
            The `Difference`, which is true if there is any.

        Raises:
            RuleError, BudgetError: As for `equivalent`.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").diff("a <-> b").lost
            {'a': False, 'b': True}
        """
        from psddlogic.api.difference import Difference
        from psddlogic.reasoning.difference import changes

        return Difference._of(_content=changes(self._compiled, as_constraints(other)._compiled))

    def project(self, variables: Iterable[Variable]) -> Constraints:
        """The rules that hold among some variables, whatever the others are.

        A row is valid under them if it can be completed to a valid row. Rules that name no other variable stay as
        they are, and the columns keep their states.

        Args:
            variables: The variables to keep, in order.

        Returns:
            New constraints over just those.

        Raises:
            UnknownVariableError, ArgumentError: A name is unknown or repeated.
            RuleError: A column to leave out is compared with another, or with a pattern.
            BudgetError: The projection is too hard for the budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints(["a -> b", "b -> c"]).project(["a", "c"]).rules
            {'a -> c': Implies(a, c)}
        """
        from psddlogic.compiler.projection import project

        return Constraints._of(_compiled=project(self._compiled, names_of(variables)))

    def entails(self, event: Any) -> bool:
        """Whether an event, or all of other constraints, follows from the rules.

        Args:
            event: A dict of values, a SymPy formula or a string in the rule language. Or `Constraints`, whose keys,
                required columns and warnings must follow too.

        Returns:
            True if no valid row lacks the event.

        Raises:
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.
            RuleError: The answer depends on a pattern or a power, which only a row's cells can decide.
            BudgetError: The question is too hard for the budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints(["a -> b", "b -> c"]).entails("a -> c")
            True
        """
        from psddlogic.checking.theory.decisions import entails, entails_rules

        if isinstance(event, Constraints):
            return entails_rules(self._compiled, event._compiled)
        return entails(self._compiled, event)

    def models(self) -> Iterator[dict[str, Any]]:
        """Every valid row. In logic these are called the models of the rules.

        Returns:
            A lazy iterator with a dict of values for each row.

        Raises:
            RuleError: A rule ties columns that are not Boolean together, or has a pattern.
            BudgetError: The rules do not compile within their budget.

        Example:
            >>> from psddlogic import Constraints
            >>> list(Constraints("a and not b").models())
            [{'a': True, 'b': False}]
        """
        from psddlogic.circuits.queries.logical import models

        return (assignment_of(bits, self._compiled.schema) for bits in models(self._compiled.circuit()))

    def restrict(self, evidence: Mapping[Any, Any]) -> Constraints:
        """The constraints on the other variables, once the values in a dict are filled in.

        The rules are simplified, and those that became true are dropped. The other columns keep their states. A column
        that a rule compares with another, or with a pattern, needs one exact value and not an interval.

        Args:
            evidence: A dict from variables to their values.

        Returns:
            New constraints, without the variables of the evidence.

        Raises:
            ArgumentError: The evidence is not a dict.
            UnknownVariableError, DataError, RuleError: A name is unknown, or a value does not suit its column.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").restrict({"a": True}).entails("b")
            True
        """
        if not is_assignment(evidence):
            raise ArgumentError("restrict takes a dict of values. Add a formula as a rule with &.")
        rules, given = self._compiled.rules.restricted(evidence), self._compiled.given_vtree
        vtree = given and given.project({name: name for name in rules.schema.names})
        return Constraints._of(_compiled=CompiledRules(rules, self._compiled.budget, vtree))

    def sample(self, n: int, *, given: Any = None, seed: Seed = None) -> pd.DataFrame:
        """Rows drawn uniformly from the valid ones.

        Args:
            n: The number of rows.
            given: An event that every row must have: a dict of values, a SymPy formula or a string.
            seed: An integer or a NumPy generator. None gives another result each time.

        Returns:
            A data frame with a column for each variable.

        Raises:
            RuleError: A rule ties columns that are not Boolean together, or has a pattern.
            UnsatisfiableError: No row is valid.
            ImpossibleEvidenceError: The evidence has probability zero.
            RuleError, UnknownVariableError, DataError: An event is malformed, or does not suit the columns.
            BudgetError: The rules do not compile within their budget.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").sample(3, given="a", seed=0)["b"].tolist()
            [True, True, True]
        """
        from psddlogic.models import synthesis
        from psddlogic.models.distribution import Distribution

        uniform = Distribution.uniform(self._compiled, self._compiled.satisfiable_circuit())
        return synthesis.sample(uniform, whole_number("n", n), Event(given, uniform.schema), generator(seed))

    @overload
    def posterior(self, probabilities: Any, *, what: str = "marginals", output: None = None) -> Posterior: ...
    @overload
    def posterior(self, probabilities: Any, *, what: str = "marginals", output: PathLike) -> Overview: ...
    def posterior(
        self, probabilities: Any, *, what: str = "marginals", output: PathLike | None = None
    ) -> Posterior | Overview:
        """What the rules make of independent probabilities, such as a classifier's, in each row of a table.

        Args:
            probabilities: A table with the probability of each Boolean variable. An empty cell counts as 0.5. Any
                other variable has a column `name=value` for each of its values, or one of known values.
            what: Which member of the result goes to `output`: "marginals", "most_probable" or "log_prob".
            output: A file to write that to, a batch at a time.

        Returns:
            The `Posterior`: the log probability that the rules hold, the marginals given that, and the best valid row.
            With an `output`, an `Overview`.

        Raises:
            DataError, FileError: The table cannot be read, lacks a column, or has a cell that is no probability.
            ImpossibleEvidenceError: A row gives every valid row probability zero.
            UnsatisfiableError: No row is valid.
            RuleError: A rule ties columns that are not Boolean together, or has a pattern.
            BudgetError: The rules do not compile within their budget.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("cat -> pet").posterior({"cat": [0.9], "pet": [0.4]}).most_probable.to_dict("records")
            [{'cat': True, 'pet': True}]
        """
        from psddlogic.api.posterior import posterior
        from psddlogic.models.virtual_evidence import RowPrior

        return posterior(RowPrior(self._compiled), probabilities, what, output)

    def check(self, data: Any, *, tolerance: float | str = 0) -> Report:
        """Which rows of a table are valid, invalid or undecided, and which rules they break.

        Args:
            data: The table.
            tolerance: How many invalid rows still pass: a count, a share below 1, or a percentage such as "1%".

        Returns:
            The `Report`, which is true if the table passes.

        Raises:
            DataError, FileError: The table cannot be read, or lacks a column.
            ArgumentError: The tolerance is not a count, a share or a percentage.
            BudgetError: A row with missing cells is too hard to decide.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").check({"a": [1, 1, 1], "b": [1, 0, None]}).status.tolist()
            ['valid', 'invalid', 'undecided']
        """
        from psddlogic.api.report import Report
        from psddlogic.checking.check import check

        return Report._around(check(self._compiled, data, tolerance=tolerance))

    def repair(
        self,
        data: Any,
        *,
        model: Any = None,
        costs: Mapping[Any, float] | None = None,
        locked: Iterable[Variable] = (),
        blank: bool = False,
        approximate: bool = False,
        output: PathLike | None = None,
        changes: PathLike | None = None,
    ) -> Repair:
        """The table with the cheapest change made to each invalid row.

        Args:
            data: The table.
            model: Chooses the most probable among equally cheap changes, and gives a probable valid value to a cell
                that may not be empty.
            costs: The cost of changing a cell, by column. The default is 1.
            locked: Columns that may not change.
            blank: Empty the offending cells instead of giving them new values.
            approximate: Allow a `Mixture` as the model, whose most probable row is hard to find.
            output: A file to write the table to, a batch at a time. It may be the one that is read.
            changes: A file to write every change to, as CSV.

        Returns:
            The `Repair`, with the new table and its changes. With an `output`, it has only the counts.

        Raises:
            DataError, FileError: The table cannot be read or written, or lacks a column.
            RuleError, DataError: The repair would spread a misspelling in a rule, or empty half of a column.
            UnknownVariableError: `costs` or `locked` names an unknown column.
            UnsatisfiableError: No row is valid.
            IntractableError: The model is a mixture, and `approximate` is false.
            BudgetError: Compiling the rules, or finding one row's repair, takes more than the budget.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic import Constraints
            >>> Constraints("a -> b").repair({"a": [1, 1], "b": [1, 0]}, locked=["a"]).data["b"].tolist()
            [1, 1]
        """
        from psddlogic.api.repair import make_repairer, repaired
        from psddlogic.checking.check import checked_columns
        from psddlogic.tables.io.source import open_table

        table = open_table(data, checked_columns(self._compiled.rules), order=self._compiled.rules.order)
        repairer = make_repairer(self._compiled, table, model, costs, locked, blank, approximate)
        return repaired(repairer, table, output, changes)

    def lint(self) -> Findings:
        """Contradictions, near spellings, redundant rules, forced values and dead premises in the rules themselves.

        Returns:
            The `Findings`, which are empty if all is well.

        Raises:
            TooLargeError: There are more than 300,000 rules.

        Example:
            >>> from psddlogic import Constraints
            >>> [finding.rule for finding in Constraints({"p": "a -> b", "q": "a -> b or c"}).lint()]
            ['q']
        """
        from psddlogic.api.findings import Findings
        from psddlogic.checking.lint import lint

        return Findings(lint(self._compiled))

    def __and__(self, other: Any) -> Constraints:
        """These rules and more.

        Args:
            other: Other constraints, or anything that makes them.

        Returns:
            New constraints. If either side is a space, so is the result.

        Raises:
            RuleError: A rule is malformed, or the sides disagree on a column's kind.

        Example:
            >>> from psddlogic import Constraints
            >>> (Constraints("a -> b") & "b -> c").count()
            4
        """
        if not isinstance(other, Constraints):
            reader = RuleReader()
            return self._extended(self._compiled.rules.with_rules(reader.named(other), compared=reader.compared))
        # A space goes first, to keep its vtree and methods.
        first, second = sorted((self, other), key=lambda side: type(side) is Constraints)
        more = second._compiled.rules
        rules = first._compiled.rules.with_rules(more.formulas, more.known_columns, more.compared)
        agreed = {name: pair if rules.weights.get(name, pair) == pair else None for name, pair in more.weights.items()}
        combined = first._extended(replace(rules, weights={**rules.weights, **agreed}))
        if first._compiled.budget != Budget():  # A budget that was set wins over the default one.
            return combined
        return combined._with(replace(combined._compiled, budget=second._compiled.budget))

    __rand__ = __and__

    def __or__(self, other: Any) -> Constraints:
        """The rows that either side allows.

        Args:
            other: Other constraints, or anything that makes them.

        Returns:
            New constraints. They keep all declarations of kinds, and the keys, required columns and warnings that both
            sides have.

        Raises:
            RuleError: A rule is malformed, or the sides disagree on a column's kind.

        Example:
            >>> from psddlogic import Constraints
            >>> (Constraints("a and b") | "c").count()
            5
        """
        ours, theirs = self._compiled, as_constraints(other)._compiled
        budget = theirs.budget if ours.budget == Budget() else ours.budget
        return Constraints._of(_compiled=CompiledRules(either(ours.rules, theirs.rules), budget))

    __ror__ = __or__

    def __invert__(self) -> Constraints:
        """The rows that break some rule.

        Returns:
            New constraints over the same columns, with their declared kinds but no keys, required columns or warnings.

        Example:
            >>> from psddlogic import Constraints
            >>> list((~Constraints("a -> b")).models())
            [{'a': True, 'b': False}]
        """
        return Constraints._of(_compiled=self._compiled.for_rules(complement(self._compiled.rules)))

    def _extended(self, rules: RuleSet) -> Self:
        """A copy with another rule set, which includes the present rules."""
        return self._with(self._compiled.for_rules(rules))

    def _with(self, compiled: CompiledRules) -> Self:
        """A copy around other compiled rules. It keeps its class, so that a space stays a space."""
        return self._of(**self.__getstate__() | {"_compiled": compiled, "_originals": dict(self._originals)})

    def __getstate__(self) -> dict[str, Any]:
        # SymPy cannot pickle deep formulas, and they can be made again.
        return {key: value for key, value in vars(self).items() if key not in ("_originals", "_symbolic")}

    def __repr__(self) -> str:
        formulas = self._compiled.rules.formulas
        lines = [
            f"{type(self).__name__}: {plural(len(formulas), 'rule')} over {plural(len(self.variables), 'variable')}"
        ]
        for name, formula in list(formulas.items())[:_RULES_SHOWN]:
            text = to_text(formula, 100)
            lines.append(f"  {text}" if text == name else f"  {name}: {text}")
        if len(formulas) > _RULES_SHOWN:
            lines.append(f"  and {len(formulas) - _RULES_SHOWN:,} more")
        return "\n".join(lines)


def _two_weights(name: str, pair: Any) -> list[Decimal | Fraction]:
    with suppress(TypeError, ValueError, ArithmeticError, KeyError):
        if is_collection(pair) and not isinstance(pair, Set) and len(pair) == 2:
            return list(map(_exact_weight, [pair[False], pair[True]] if isinstance(pair, Mapping) else pair))
    raise ArgumentError(f"{name!r} needs two finite weights, of false and of true, not {pair!r}.")


def _exact_weight(weight: Any) -> Decimal | Fraction:
    """A finite number with no digit lost. A float stands for the decimal that it prints as."""
    if isinstance(weight, Rational):
        return Fraction(int(weight.numerator), int(weight.denominator))
    number = Decimal(weight if isinstance(weight, Decimal | str) else str(float(weight)))
    if not number.is_finite():
        raise ValueError("A weight is not finite.")
    return number


def as_constraints(constraints: Any) -> Constraints:
    """The constraints that an argument stands for."""
    return constraints if isinstance(constraints, Constraints) else Constraints(constraints)
