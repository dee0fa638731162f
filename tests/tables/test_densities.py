"""The numbers inside states, against sums over the lattice and numerical integration."""

from dataclasses import replace

import numpy as np
import pytest

from psddlogic.columns import density
from psddlogic.columns.column import Column, Cut
from psddlogic.columns.piecewise import Density
from psddlogic.columns.thresholds import spans_of

MASSES = (0.05, 0.3, 0.2, 0.35, 0.1)
ANYWHERE = [(-9, False), (1, False), (3, False), (3, True), (3.01, False), (7, True), (14, True), (20, False)]


def column_with(edges, step):
    cuts = tuple(Cut(*cut) for cut in ANYWHERE)
    return Column("x", "numeric", cuts=cuts, density=Density(edges, MASSES, (1.5, 2.0), step))


@pytest.mark.parametrize(("step", "edges"), [(1, (0, 3, 4, 10)), (2, (0, 2, 3, 5)), (0.1, (0, 30, 31, 100))])
def test_states_agree_with_sums_over_the_lattice(step, edges):
    column = column_with(edges, step)
    positions = np.arange(-300_000, 300_000)
    # Waring's law, from its survival function.
    lower, upper = (-np.diff(s * (s + 1) / (s + np.arange(4e5)) / (s + np.arange(4e5) + 1)) for s in (1.5, 2.0))
    inner = np.repeat(np.array(MASSES[1:-1]) / np.diff(edges), np.diff(edges))
    chances = np.concatenate([0.05 * lower[299_999::-1], inner, 0.1 * upper[: 300_000 - edges[-1]]])
    numbers = np.round(positions * step, 1)
    states = sum((numbers > number) if above else (numbers >= number) for number, above in ANYWHERE)
    assert (density.states_of_numbers(column, numbers) == states).all()
    masses = np.bincount(states, chances)
    assert np.exp(density.log_masses(column)) == pytest.approx(masses, rel=1e-5)
    logs, held = density.log_within(column, states, numbers), masses > 0
    assert np.allclose(np.exp(logs) * min(step, 1), chances / masses[states], rtol=1e-4, atol=0)
    for found, values in (density.state_means(column), numbers), (density.state_entropies(column), -logs):
        assert found[held] == pytest.approx(np.bincount(states, chances * values)[held] / masses[held], 2e-3, 1e-3)
    for state in np.flatnonzero(held):
        (mode,) = np.flatnonzero(numbers == density.state_modes(column)[state])
        own = states == state
        own = inside if (inside := own & (positions >= 0) & (positions < edges[-1])).any() else own
        assert own[mode] and chances[mode] == chances[own].max()
        drawn = density.draw_numbers(column, np.full(5_000, state), (np.arange(5_000) + 0.5) / 5_000)
        shares = np.bincount(numbers.searchsorted(drawn), minlength=len(numbers)) / 5_000
        assert np.isin(drawn, numbers[own]).all()
        in_state = states == state
        drawn_in = positions[in_state].clip(positions[own].min(), positions[own].max()) - positions[0]
        expected = np.bincount(drawn_in, chances[in_state], len(numbers)) / masses[state]
        assert np.abs(shares - expected).max() < 1e-3


def test_a_density_with_a_point_mass_integrates_to_one_in_each_state():
    column = column_with((0.0, 3.0, 3.0, 10.0), 0)
    ends = np.concatenate([-np.geomspace(1e7, 9, 30_000), np.linspace(-9, 20, 29_001), np.geomspace(20, 1e7, 30_000)])
    numbers, widths = np.append((ends[1:] + ends[:-1]) / 2, 3), np.append(np.diff(ends), 1)
    states = density.states_of_numbers(column, numbers)
    logs = density.log_within(column, states, numbers)
    chances = np.exp(logs) * widths
    assert np.bincount(states, chances) == pytest.approx(1, abs=1e-5)
    assert np.bincount(states, chances * numbers) == pytest.approx(density.state_means(column), abs=1e-3)
    assert np.bincount(states, -chances * logs) == pytest.approx(density.state_entropies(column), abs=1e-3)
    assert np.exp(density.log_masses(column))[2:4] == pytest.approx([0.2, 0.2])
    whole = replace(column, cuts=())
    unsplit = density.log_within(whole, np.zeros_like(states), numbers)
    assert np.allclose(logs + density.log_masses(column)[states], unsplit)
    drawn = density.draw_numbers(whole, np.zeros(10_000, int), (np.arange(10_000) + 0.5) / 10_000)
    assert [(drawn < 1).sum(), (drawn == 3).sum(), (drawn > 3).sum()] == [1_500, 2_000, 4_500]
    assert [(drawn == 0).sum(), (drawn == 10).sum()] == [500, 1_000]  # The tails are drawn in.


def test_cells_without_a_number_and_values_off_the_lattice():
    column = replace(column_with((0, 3, 4, 10), 1), blank=True)
    states, numbers = np.array([-1, 9, 2, 4, 5]), np.array([np.nan, np.nan, 2.9, 3.005, -50])
    assert np.array_equal(density.nearest_numbers(column, states, numbers), [np.nan, np.nan, 2, 3.005, 4], True)
    assert np.array_equal(density.draw_numbers(column, states, np.zeros(5)), [np.nan, np.nan, 1, 3.005, 4], True)
    logs = density.log_within(column, states[:4], numbers[:4])
    assert logs[[0, 1, 3]].tolist() == [0, 0, 0] and -20 < logs[2] < -10


@pytest.mark.parametrize("dtype", ["int8", "uint64", "int64", "float32", "float64"])
@pytest.mark.parametrize("n_cuts", [5, 200])
def test_spans_are_found_exactly_in_any_type(dtype, n_cuts):
    rng = np.random.default_rng(n_cuts)
    places = [*(rng.integers(-400, 400, n_cuts) / 2).tolist(), 2**62 + 1]
    cuts = sorted({Cut(place, bool(rng.integers(2))) for place in places})
    numbers = np.array([*range(-200, 200), 2**62, 2**62 + 2]).astype(dtype)
    expected = [sum(x > number if above else x >= number for number, above in cuts) for x in numbers.tolist()]
    assert spans_of(Column("x", "numeric", cuts=tuple(cuts)), numbers).tolist() == expected
