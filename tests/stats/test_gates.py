import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from goldkit._stats.gates import CORRECTED_LEVEL, cases_until, corrected_gate, margin_gate, rate_gate


def outcomes(passes, cases):
    return (np.arange(cases) < passes) * 1.0


def flipped(gains, losses, cases):
    return np.repeat([1.0, -1.0, 0.0], [gains, losses, cases - gains - losses])


@pytest.mark.parametrize(("passes", "cases"), [(38, 40), (29, 29), (0, 12), (150, 200)])
def test_a_rate_gets_the_exact_binomial_tests(passes, cases):
    gate = rate_gate(outcomes(passes, cases), rate=0.9)
    above, below = (stats.binomtest(passes, cases, 0.9, side) for side in ("greater", "less"))
    expected = above.proportion_ci().low, below.proportion_ci().high, above.pvalue, below.pvalue
    assert gate[1:5] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("rate", "cases"), [(0.8, 14), (0.9, 29), (0.95, 59)])
def test_the_size_that_a_flawless_slice_needs(rate, cases):
    assert cases_until(lambda times: rate_gate(np.ones(5), rate=rate, times=times).p_pass < 0.05, 5) == cases


@pytest.mark.parametrize(("cases", "chance"), [(20, 0), (40, 0.008), (80, 0.62), (200, 0.999)])
def test_the_chance_that_six_slices_at_98_percent_pass_90(cases, chance):
    passing = [k for k in range(cases + 1) if rate_gate(outcomes(k, cases), rate=0.9).p_pass < 0.05]
    assert stats.binom.pmf(passing, cases, 0.98).sum() ** 6 == pytest.approx(chance, abs=5e-3)


@pytest.mark.parametrize("cases", [20, 27, 40, 52, 80])
@pytest.mark.parametrize("margin", [0.02, 0.05, 0.1])
def test_at_the_margin_each_mistake_has_a_chance_of_at_most_6_percent(cases, margin):
    counts = [(b, c) for b in range(12) for c in range(25) if b + c <= cases]
    gates = [margin_gate(flipped(b, c, cases), margin=margin) for b, c in counts]
    for gains in (0, 0.01, 0.04):
        shares = [gains, gains + margin, 1 - 2 * gains - margin]
        chances = stats.multinomial.pmf([(b, c, cases - b - c) for b, c in counts], cases, shares)
        assert chances.sum() > 0.999
        assert chances @ [gate.p_pass < 0.05 for gate in gates] <= 0.06
        assert chances @ [gate.p_fail < 0.05 for gate in gates] <= 0.06


def test_sixty_unchanged_cases_rule_out_a_loss_of_five_points_and_fifty_five_do_not():
    assert [margin_gate(np.zeros(cases), margin=0.05).p_pass < 0.05 for cases in (55, 60)] == [False, True]


def test_a_measurement_gets_the_one_sided_t_tests():
    values = np.random.default_rng(0).normal(-0.1, 1, 30)
    gate = margin_gate(values, margin=0.5, bounds=None)
    above, below = (stats.ttest_1samp(values, -0.5, alternative=side) for side in ("greater", "less"))
    expected = above.confidence_interval().low, below.confidence_interval().high, above.pvalue, below.pvalue
    assert gate[1:5] == pytest.approx(expected)


def test_the_corrected_gate_has_the_corrected_rate_s_limits_at_a_stricter_level():
    judged, labels = outcomes(400, 500), np.full(500, np.nan)
    labels[:40], labels[-10:] = outcomes(38, 40), outcomes(3, 10)
    level = 0.025 / CORRECTED_LEVEL
    gate = corrected_gate(judged, labels, None, rate=0.72646, confidence=1 - level)
    assert gate[:4] == pytest.approx((0.82, 0.72646, 0.89251, level), abs=1e-5)
    assert corrected_gate(judged, labels, None, rate=0.89251).p_fail == pytest.approx(level, abs=1e-5)


@given(st.lists(st.tuples(st.sampled_from([-1, -0.4, 0, 0, 0.2, 1]), st.integers(0, 9)), min_size=1), st.booleans())
def test_limits_and_p_values_agree(cases, grouped):
    values, groups = (np.array(column) for column in zip(*cases, strict=True))
    groups = groups if grouped else None
    for bar, gate in [
        (-0.2, margin_gate(values * 1.0, groups, margin=0.2)),
        (0.4, rate_gate(np.abs(values) * 1.0, groups, rate=0.4)),
    ]:
        if gate.low is not None:
            assert gate.low <= gate.estimate <= gate.high
            assert (gate.p_pass < 0.05, gate.p_fail < 0.05) == (gate.low > bar, gate.high < bar)
