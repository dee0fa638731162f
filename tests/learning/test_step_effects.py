"""What each step of the learner adds to the result. Each test uses simulated data on which its step is needed.

Each bound lies between the result with the step and the result without it. Prime splitting and Good-Turing odds are
tested in test_learn.py, and the trimming of weights in models/test_weighting.py.
"""

import math

import numpy as np
import pytest
from oracle import all_bits, names
from scipy.special import expit

from psddlogic import Constraints, Vtree, learn
from psddlogic.circuits.rows import Rows
from psddlogic.learning.candidate import History
from psddlogic.learning.growth.inputs import GrowthInputs
from psddlogic.learning.job import LearningJob
from psddlogic.learning.missing.filling import classes_under_rules, fill_in, first_model
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.proposals import default_proposal
from psddlogic.learning.workers import Deadline, Workers
from psddlogic.models.components import log_prob


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def chain(n):
    return Vtree.right_linear(names(n))


def noisy_copies(rng, rows, parents, flip=0.1):
    """The first column is a fair coin. Each other one copies its parent, but for a flip."""
    bits = rng.random((rows, len(parents) + 1)) < [0.5, *[flip] * len(parents)]
    for child, parent in enumerate(parents, 1):
        bits[:, child] ^= bits[:, parent]
    return bits


def logistic(rng, rows, n):
    """Each column depends a little on every earlier one."""
    coefficients, signs = rng.normal(0, 0.5, (n, n)), np.zeros((rows, n))
    for j in range(n):
        signs[:, j] = np.where(rng.random(rows) < expit(signs @ coefficients[j]), 1, -1)
    return signs > 0


def parities(rng, rows, triples):
    """In each three columns, the last is the exclusive or of the others. No two columns are correlated."""
    a, b = rng.integers(2, size=(2, rows, triples))
    return np.stack([a, b, a ^ b], axis=2).reshape(rows, -1)


def clustered(rng, rows, n, k):
    return rng.random((rows, n)) < rng.beta(0.7, 0.7, (k, n))[rng.integers(k, size=rows)]


def three_of_ten():
    """A rule, the rows that it allows, and their probabilities under independent weights."""
    rows = all_bits(10)[all_bits(10).sum(axis=1) == 3]
    weights = np.exp(rows @ np.linspace(-2.5, 2.5, 10))
    return Constraints(f"exactly(3, {', '.join(names(10))})", names(10)), rows, weights / weights.sum()


def score(rows, n_train, **options):
    """The mean log-likelihood of the later rows, under the model of the first ones."""
    return learn(rows[:n_train], **options).log_prob(rows[n_train:]).mean()


def sample_of(rng, bits, missing=0):
    cells = np.where(rng.random(bits.shape) < missing, -1, bits).astype(np.int8)
    return Sample.of(Rows.from_bits(cells), np.ones(len(bits)))


def job_for(rng, rules):
    compiled = rules._compiled
    base = compiled.satisfiable_circuit(None)
    default = default_proposal(compiled, None, base)
    return LearningJob(compiled, default, base, Workers(1, Deadline()), rng, History())


def first_models_error(rng, bits, missing):
    """The mean error in the correlations of rows drawn from the model that structural EM starts with."""
    job = job_for(rng, Constraints([], names(bits.shape[1])))
    _, complete = first_model(job, *sample_of(rng, bits, missing).hold_out(rng))
    drawn = complete(Rows.from_bits(np.full(bits.shape, -1, np.int8)), rng).to_bits()
    return np.abs(np.corrcoef(drawn.T) - np.corrcoef(bits.T)).mean()


def test_a_tree_of_dependences_gets_a_vtree_that_branches(rng):
    rows = noisy_copies(rng, 3_000, [child // 3 for child in range(80)], flip=0.2)
    model = learn(rows[:1_000])
    assert model.log_prob(rows[1_000:]).mean() > -41.1
    assert model.n_elements < 2_500


def test_the_proposed_chain_keeps_dependent_columns_together(rng):
    shuffle = [3, 0, 5, 2, 4, 1]
    model = learn(noisy_copies(rng, 2_000, range(5))[:, shuffle])
    order = [shuffle[names(6).index(name)] for name in model.vtree.variables]
    assert order in ([0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0])


def two_teams(rng, rows, players):
    """Rules for two teams of four, and rows in which nobody is in both. The rules do not say that."""
    columns, ranks = names(2 * players), rng.random((rows, players)).argsort(axis=1)
    rules = Constraints([f"exactly(4, {', '.join(team)})" for team in (columns[:players], columns[players:])], columns)
    return rules, np.hstack([ranks < 4, ranks >= players - 4])


def test_wide_rules_do_not_hide_the_dependence_between_their_columns(rng):
    rules, rows = two_teams(rng, 3_000, 24)
    model = learn(rows[:2_000], rules)
    assert model.log_prob(rows[2_000:]).mean() > -np.log(math.comb(24, 4) * math.comb(20, 4)) - 0.25


def test_vtrees_are_ranked_by_their_pilots(rng):
    history = learn(logistic(rng, 1_000, 24)).history
    pilots = history.query("contexts == 48").score
    assert len(pilots) > 2 and pilots.is_monotonic_decreasing


def test_the_autoregressive_model_pools_rows_across_contexts(rng):
    assert score(logistic(rng, 5_000, 20), 1_000, vtree=chain(20)) > -11.7


def test_offsets_keep_what_the_rules_imply_out_of_the_coefficients(rng):
    rules, rows, chances = three_of_ten()
    sample = sample_of(rng, rng.choice(rows, 3_000, p=chances))
    model = GrowthInputs.of(rules._compiled.circuit(chain(10)._tree), sample, Deadline()).autoregressive
    assert np.abs(model.coefficients).max() + np.abs(model.slope).max() < 1


def test_drawn_rows_make_up_for_few_real_ones(rng):
    assert score(logistic(rng, 5_000, 30), 200, vtree=chain(30)) > -17.5


def test_residuals_show_the_merges_an_interaction(rng):
    # The first column, which the last repeats, says whether the columns of each pair are equal or opposite.
    switch, free = rng.random((3_000, 1)) < 0.5, rng.random((3_000, 6)) < 0.5
    rows = np.column_stack([switch, np.stack([free, switch ^ free], axis=2).reshape(3_000, -1), switch])
    model = learn(rows[:1_000], vtree=chain(14))
    assert model.log_prob(rows[1_000:]).mean() > -7 * np.log(2) - 0.1
    assert model.n_elements < 300


def test_wards_merges_keep_a_markov_chain_small_and_accurate(rng):
    rows = noisy_copies(rng, 8_000, range(13))
    model = learn(rows[:3_000], vtree=chain(14))
    assert model.log_prob(rows[3_000:]).mean() > -5.1
    assert model.n_elements < 600


def test_shrinkage_keeps_a_large_structure_from_overfitting(rng):
    assert score(logistic(rng, 5_000, 10), 200, vtree=chain(10)) > -6.25


def test_held_out_rows_weaken_the_shrinkage_where_the_prior_is_wrong(rng):
    assert score(parities(rng, 1_000, 1), 200) > -1.47


def test_a_model_grows_past_its_pilot_when_the_data_needs_it(rng):
    truth = rng.dirichlet(np.ones(2**9))
    model = learn(all_bits(9), counts=1e6 * truth)
    assert truth @ (np.log(truth) - model.log_prob(all_bits(9))) < 0.005


def test_a_model_shrinks_below_its_pilot_when_the_data_allows_it(rng):
    assert learn(rng.random((200, 10)) < 0.5).n_elements < 100


def test_scarce_held_out_rows_shape_the_structure_too(rng, monkeypatch):
    rows = noisy_copies(rng, 500, range(13))
    rows[:, :2] = (np.arange(500) >= 450)[:, None]  # Only held-out rows show that these two columns are equal.
    monkeypatch.setattr(Sample, "hold_out", lambda *_: (sample_of(rng, rows[:400]), sample_of(rng, rows[400:])))
    assert learn(rows, vtree=chain(14)).probability("x2", given="x1") > 0.9


def test_the_final_parameters_count_the_held_out_rows_too():
    counts = np.array([10_000, 20_000, 30_000, 40_000])
    found = np.exp(learn(all_bits(2), counts=counts).log_prob(all_bits(2)))
    assert np.abs(found - counts / counts.sum()).max() < 1e-5


def test_latent_classes_start_em_where_all_columns_depend_on_each_other(rng):
    assert first_models_error(rng, clustered(rng, 4_000, 20, 2), 0.6) < 0.03


def test_a_chow_liu_forest_starts_em_where_neighbours_depend_on_each_other(rng):
    assert first_models_error(rng, noisy_copies(rng, 4_000, range(29)), 0.6) < 0.026


def test_latent_classes_keep_their_marginals_under_the_rules(rng):
    rules, rows, chances = three_of_ten()
    train, held_out = sample_of(rng, rng.choice(rows, 4_000, p=chances), 0.8).hold_out(rng)
    found = np.exp(log_prob(classes_under_rules(job_for(rng, rules), train, held_out), Rows.from_bits(rows)))
    assert np.abs((found - chances) @ rows).max() < 0.04


def test_rounds_of_structural_em_fill_in_what_no_first_model_sees(rng):
    train, held_out = sample_of(rng, parities(rng, 3_000, 3), 0.3).hold_out(rng)
    filled, _ = fill_in(job_for(rng, Constraints([], names(9))), train, held_out)
    assert filled.mean((filled.bits.reshape(-1, 3, 3).sum(axis=2) % 2).mean(axis=1)) < 0.035


def test_exact_em_repairs_parameters_learned_from_poor_completions(rng, monkeypatch):
    def at_random(_job, *samples):
        cells = (sample.bits.repeat(sample.counts.astype(int), axis=0) for sample in samples)
        return [sample_of(rng, np.where(bits < 0, rng.integers(2, size=bits.shape), bits)) for bits in cells]

    monkeypatch.setattr("psddlogic.learning.learner.fill_in", at_random)
    rows = noisy_copies(rng, 20_000, [0])
    model = learn(np.where(rng.random(rows.shape) < 0.6, np.nan, rows))
    assert model.probability("x2", given="x1") > 0.8


def test_latent_classes_divide_the_rows_among_a_mixtures_components(rng):
    assert score(clustered(rng, 4_000, 40, 8), 1_000, vtree=chain(40), components=8) > -20.5


def test_a_second_round_of_em_improves_on_a_poor_division_of_the_rows(rng, monkeypatch):
    monkeypatch.setattr("psddlogic.learning.latent_classes._MOST_STEPS", 3)
    train, validation = np.split(clustered(rng, 4_000, 40, 8), 2)
    model = learn(train, validation=validation, vtree=chain(40), components=8)
    first_round = model.history.query("components == 8").score.iloc[0]
    assert model.log_prob(validation).mean() > first_round + 0.03


def test_pruning_raises_the_bic_of_a_grown_structure(rng):
    rows = logistic(rng, 2_000, 12)
    assert learn(rows, vtree=chain(12), objective="bic").bic(rows) > -14_545
