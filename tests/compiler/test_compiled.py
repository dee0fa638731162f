from dataclasses import replace

import pytest

from psddlogic.compiler import trials
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.shapes import left_linear

RULES = RuleSet({"one": parse_formula("a -> b or c")}, Schema.boolean("abc"))


@pytest.fixture
def jobs(monkeypatch):
    """The names of the jobs sent to the child process."""
    sent, run = [], trials.run
    monkeypatch.setattr(trials, "run", lambda job, *args, **more: sent.append(job) or run(job, *args, **more))
    return sent


def test_rules_compile_once_however_their_values_are_spelt(jobs):
    compiled = CompiledRules(RULES)
    circuit = compiled.circuit()
    worded = compiled.with_schema(Schema(tuple(replace(c, labels=("no", "yes")) for c in RULES.schema.columns)))
    given = CompiledRules.of_circuit(RULES, compiled.budget, circuit)
    assert all(same.circuit(compiled.vtree) is circuit for same in (compiled, worded, given))
    assert len(jobs) == 1
    assert worded.schema.columns[0].labels == ("no", "yes")
    assert worded.rules.lowered["one"] is RULES.lowered["one"]


def test_another_vtree_starts_no_search_and_is_not_kept(jobs):
    compiled, vtree = CompiledRules(RULES), left_linear("cab")
    assert compiled.circuit(vtree).tree == RULES.schema.bit_vtree(vtree)
    assert jobs == ["compile"]
    assert compiled.vtree != vtree


def test_more_columns_get_a_circuit_of_their_own():
    compiled = CompiledRules(RULES)
    compiled.circuit()
    wider = compiled.with_schema(Schema.boolean("zabc"))
    assert wider.circuit().n_bits == 4
    assert wider.rules.lowered["one"].bits() == [1, 2, 3]
