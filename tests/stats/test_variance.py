from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from goldkit._stats.variance import Components, case_floor, components, noise_floor, pass_k, run_sd

# Penicillin yields of five blends under four treatments, from Box, Hunter and Hunter's Statistics for Experimenters.
# Its mean squares are 66 for blends, 70/3 for treatments and 226/12 for the residual.
YIELDS = np.array([[89, 88, 97, 94], [84, 77, 92, 79], [81, 87, 87, 85], [87, 92, 89, 84], [79, 81, 80, 88]], float)


def squared_error(scores, *factors):
    """What a least-squares fit of these axes leaves over."""
    cells = np.nonzero(~np.isnan(scores))
    design = np.hstack([np.eye(scores.shape[axis])[cells[axis]] for axis in factors])
    return np.square(scores[cells] - design @ np.linalg.lstsq(design, scores[cells])[0]).sum()


def test_components_of_a_textbook_table():
    residual = 226 / 12
    assert components(YIELDS) == pytest.approx(((66 - residual) / 4, (70 / 3 - residual) / 5, residual))


def test_components_with_gaps_are_those_of_the_least_squares_fit():
    scores = YIELDS.copy()
    scores[[0, 2, 2], [1, 0, 3]] = np.nan
    error = squared_error(scores, 0, 1)
    residual = error / (17 - 5 - 4 + 1)
    found = components(scores)
    assert found.residual == pytest.approx(residual)
    assert found.case == pytest.approx((squared_error(scores, 1) - error - 4 * residual) / (17 - 4))


def test_components_are_unbiased_with_gaps():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, (1000, 30, 1)) + rng.normal(0, 0.5, (1000, 1, 6)) + rng.normal(0, 1, (1000, 30, 6))
    scores[rng.random(scores.shape) < 0.15] = np.nan
    assert np.mean([components(draw) for draw in scores], axis=0) == pytest.approx((4, 0.25, 1), rel=0.05)


def test_a_negative_component_is_kept():
    assert components(np.array([[1.0, 0], [0, 1], [1, 1]])).run == pytest.approx(-1 / 6)


def test_run_sd_and_noise_floor_follow_their_formulas():
    scores = (np.random.default_rng(1).random((40, 5)) < 0.7) * 1.0
    squares, within = scores.mean(axis=0).var() * 5, scores.var(axis=1).sum() * 5
    high, low = stats.chi2.ppf([0.975, 0.025], 4)
    assert run_sd(scores) == pytest.approx(np.sqrt([squares / 4, squares / high, (squares + 1 / 40**2) / low]))
    by_run = stats.t.ppf(0.975, 4) * np.sqrt(2 * squares / 4)
    by_case = stats.norm.ppf(0.975) * np.sqrt(2 * (within + 0.5) / (40**2 * 4))
    assert noise_floor(scores) == pytest.approx(max(by_run, by_case))


def test_runs_that_tie_leave_room_for_noise():
    scores = np.repeat([[1.0], [0.0]], 10, axis=0).repeat(5, axis=1)
    assert noise_floor(scores) == pytest.approx(1.959964 / 40)
    assert run_sd(scores)[:2] == (0, 0)
    assert run_sd(scores).high == pytest.approx(0.05 / stats.chi2.ppf(0.025, 4) ** 0.5)


def test_nothing_is_measured_without_a_repeat():
    scores = np.array([[1, np.nan], [np.nan, 0]])
    assert (components(scores), run_sd(scores).estimate, noise_floor(scores)) == (Components(), None, None)


@given(st.lists(st.booleans(), min_size=1, max_size=7))
def test_pass_k_is_the_mean_over_every_choice_of_k_runs(tries):
    any_of, all_of = pass_k(np.array([sum(tries)]), np.array([len(tries)]), len(tries) + 1)
    for k in range(1, len(tries) + 1):
        assert any_of[0, k - 1] == pytest.approx(np.mean([any(some) for some in combinations(tries, k)]))
        assert all_of[0, k - 1] == pytest.approx(np.mean([all(some) for some in combinations(tries, k)]))
    assert np.isnan([any_of[0, -1], all_of[0, -1]]).all()


@given(st.integers(0, 1000), st.floats(0.01, 1000), st.floats(-1e6, 1e6))
def test_a_measurements_noise_follows_its_units_and_not_its_order(seed, factor, shift):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random((8, 4)) < 0.2, np.nan, rng.normal(size=(8, 4)))
    moved = (scores * factor + shift)[rng.permutation(8)][:, rng.permutation(4)]
    assert noise_floor(moved, bounds=None) == pytest.approx(factor * noise_floor(scores, bounds=None), rel=1e-5)


def test_two_runs_that_agree_give_a_floor_near_what_the_flips_imply_and_all_cover():
    rng = np.random.default_rng(0)
    sets = (rng.random((1000, 60, 4)) < np.repeat([0.5, 1.0], [12, 48])[:, None]) * 1.0
    floors = np.array([noise_floor(scores[:, :2]) for scores in sets])
    implied = stats.norm.ppf(0.975) * np.sqrt(2 * 12 * 0.25) / 60
    agree = abs((sets[:, :, 0] - sets[:, :, 1]).sum(axis=1)) <= 1
    assert np.median(floors[agree]) == pytest.approx(implied, rel=0.2)
    assert np.mean(abs((sets[:, :, 2] - sets[:, :, 3]).mean(axis=1)) <= floors) >= 0.94


def test_a_floor_from_two_runs_allows_for_their_moving_as_wholes():
    rng = np.random.default_rng(0)
    sets = rng.normal(0, 1, (1000, 100, 4)) + rng.normal(0, 0.2, (1000, 1, 4))
    floors = [noise_floor(scores[:, :2], bounds=None) for scores in sets]
    assert np.mean(abs((sets[:, :, 2] - sets[:, :, 3]).mean(axis=1)) <= floors) >= 0.87


def test_two_runs_that_plainly_differ_as_wholes_keep_the_t_limit():
    scores = np.column_stack([np.ones(1000), np.arange(1000) >= 30])
    assert case_floor(scores) == pytest.approx(1.959964 * 31**0.5 / 1000)
    assert noise_floor(scores) == pytest.approx(stats.t.ppf(0.975, 1) * 0.03)
