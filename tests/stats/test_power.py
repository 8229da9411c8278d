from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from goldkit._stats.allocation import allocate
from goldkit._stats.assurance import gate_power, margin_power, width_power
from goldkit._stats.design import Design, group_sizes
from goldkit._stats.gates import gate_over_runs, margin_gate, rate_gate, scatter_at_bar
from goldkit._stats.paired import paired_difference
from goldkit._stats.power import drop_power
from goldkit._stats.power_target import PowerTarget
from goldkit._stats.run_effect import run_spread
from goldkit._stats.search import first
from goldkit._stats.variance import run_variances, two_way_flips

DROP = PowerTarget(drop_power, 0.05, 0.8)


def over_all_flips(cases, up, down, succeeds):
    """The chance of success, from the real test on every table of flips."""
    return sum(
        stats.multinomial.pmf([b, c, cases - b - c], cases, [up, down, 1 - up - down])
        for b in range(cases + 1)
        for c in range(cases + 1 - b)
        if succeeds(np.repeat([1.0, -1.0, 0.0], [b, c, cases - b - c]))
    )


@pytest.mark.parametrize(
    ("design", "cases", "expected"),
    [
        (Design(0.05), 40, 0.37415),
        (Design(0.05, groups=group_sizes([10] * 12), icc=0.05), 120, 0.57932),
    ],
)
def test_reference_power(design, cases, expected):
    assert drop_power(design, cases, 0.1, 0.05) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("churn", "detectable", "needed"),
    [
        (0.0, [0.2586, 0.1336, 0.0679, 0.0274], [110, 54, 27]),
        (0.05, [0.3471, 0.2065, 0.1234, 0.0636], [291, 107, 42]),
        (0.1, [0.4066, 0.2449, 0.1476, 0.0825], [459, 145, 53]),
    ],
)
def test_reference_effects_and_sizes(churn, detectable, needed):
    assert [DROP.reach(Design(churn), n, 1 - churn) for n in (20, 40, 80, 200)] == pytest.approx(detectable, abs=6e-5)
    assert [DROP.needed(Design(churn), effect) for effect in (0.05, 0.1, 0.2)] == needed


def test_the_allowance_for_runs_costs_a_little_of_the_power_by_cases():
    assert 0.80 < drop_power(Design(0.0, 0.05, repeats=3), 80, 0.1, 0.05) < 0.83272


def test_where_runs_alone_vary_power_is_that_of_a_t_test_on_their_scores():
    design = Design(1e-6, 1e-6, repeats=3, kind="measurement", step=0.0, run=2.0)
    expected = stats.nct.sf(stats.t.ppf(0.975, 4), 4, 3 / (2 / 3) ** 0.5)
    assert drop_power(design, 1000, 3.0, 0.05) == pytest.approx(expected, abs=0.005)


def test_cases_beat_repeats():
    found = [drop_power(Design(0.0, 0.05, repeats), 240 // repeats, 0.09, 0.05) for repeats in (1, 3, 5, 10)]
    assert found == pytest.approx([0.98, 0.75, 0.49, 0.14], abs=0.006)


def test_power_is_that_of_the_paired_test():
    exact = over_all_flips(20, 0.05, 0.35, lambda x: paired_difference(x).high < 0)
    assert drop_power(Design(0.1), 20, 0.3, 0.05) == pytest.approx(exact, abs=1e-6)


def test_margin_power_is_that_of_the_gate():
    exact = over_all_flips(25, 0.05, 0.05, lambda x: margin_gate(x, margin=0.2).p_pass < 0.05)
    assert 0.3 < exact == pytest.approx(margin_power(Design(0.1), 25, 0.2, 0.05), abs=1e-6)


def test_reference_chances_that_six_slices_pass_a_minimum_rate():
    design = Design(0.98 * 0.02, score=0.98)
    found = [gate_power(design, cases, 0.08, 0.05) ** 6 for cases in (20, 40, 80, 200)]
    assert found == pytest.approx([0, 0.008, 0.62, 0.999], abs=0.005)


def test_width_power_is_that_of_wilsons_interval():
    widths = np.array([np.diff(stats.binomtest(k, 60).proportion_ci(method="wilson"))[0] for k in range(61)])
    exact = stats.binom.pmf(np.arange(61), 60, 0.85) @ (widths <= 0.19)
    assert 0.3 < exact == pytest.approx(width_power(Design(0.85 * 0.15, score=0.85), 60, 0.19, 0.05))


@pytest.mark.parametrize(("repeats", "size"), [(3, 1), (1, 5), (3, 5)])
def test_gates_pass_as_often_as_planned_with_repeats_and_groups(repeats, size):
    """A fifth of the cases are coins and the rest always pass, for both systems."""
    rng, groups, draws = np.random.default_rng(0), group_sizes([size]), 400
    level, change = Design(0.04, 0.05, repeats, groups, score=0.9, systems=1), Design(0.0, 0.1, repeats, groups)

    def scores(cases):
        runs = (rng.random((draws, cases, 1)) > 0.2) | (rng.random((2, draws, cases, repeats)) < 0.5)
        return *runs * 1.0, np.arange(cases) // size

    def passes(gate, bar, index, *sides):
        runs = run_spread(sides)
        if runs and len(sides) == 1:
            runs = runs.scaled(scatter_at_bar(gate.estimate, bar, (0, 1)))
        return gate_over_runs(gate, index[-1], runs, bar, (-1, 1)).p_pass < 0.05

    _, new, index = scores(PowerTarget(gate_power, 0.05, 0.8).needed(level, 0.1))
    passed = [passes(rate_gate(x.mean(axis=1), index, rate=0.8), 0.8, index, x) for x in new]
    # The plan is cautious: it does not count on runs that score high also lying close together.
    assert 0.75 < np.mean(passed) < 0.9
    old, new, index = scores(PowerTarget(margin_power, 0.05, 0.8).needed(change, 0.1))
    passed = [
        passes(margin_gate((y - x).mean(axis=1), index, margin=0.1), -0.1, index, x, y)
        for x, y in zip(old, new, strict=True)
    ]
    assert np.mean(passed) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("repeats", [3, 5, 10])
def test_a_margin_is_sized_for_the_chance_that_no_repeated_case_moves(repeats):
    cases = PowerTarget(margin_power, 0.05, 0.8).needed(Design(0.0, 0.02, repeats), 0.1)
    assert margin_gate(np.zeros(cases), margin=0.1).p_pass < 0.05


def test_a_size_lies_past_the_saw_tooth():
    aim, design = PowerTarget(gate_power, 0.05, 0.8, non_monotonic=True), Design(0.97 * 0.03, score=0.97)
    needed = aim.needed(design, 0.07)
    assert aim.at(design, needed - 1, 0.07) < 0.8 <= min(aim.at(design, n, 0.07) for n in range(needed, 3 * needed))


def test_churn_from_repeats_and_from_two_systems():
    runs = np.array([[1, 1, 0, 0, 0], [1, 1, 1, 1, 1], [1, np.nan, np.nan, np.nan, np.nan]])
    assert 2 * run_variances(runs) == pytest.approx([2 * 2 * 3 / 20, 0, np.nan], nan_ok=True)
    assert two_way_flips(np.repeat([1.0, -1.0, 0.0], [6, 1, 33])) == 2 / 40


@given(st.integers(1, 10**6), st.floats(0.1, 1e7), st.sampled_from([0.5, 1, 3]))
def test_the_search_finds_the_first_number_from_any_guess(answer, guess, bend):
    assert first(lambda n: n**bend - answer**bend, 0, 10**6 + 1, guess) == answer


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 4), st.floats(0.5, 5)), min_size=1, max_size=3), st.data())
def test_no_other_allocation_does_better(strata, data):
    (cases, costs, hardness), budget = zip(*strata, strict=True), data.draw(st.integers(0, 20))

    def worst(added):
        return max(h / (n + more) ** 0.5 for h, n, more in zip(hardness, cases, added, strict=True))

    added = allocate(lambda i, level, n: level - hardness[i] / n**0.5, cases, costs, budget)
    others = [plan for plan in product(range(budget + 1), repeat=len(cases)) if np.dot(plan, costs) <= budget]
    assert 0 <= budget - np.dot(added, costs) < min(costs)
    assert worst(added) == pytest.approx(min(map(worst, others)))
