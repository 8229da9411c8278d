"""The regression estimator, with several predictors and for a subset."""

import numpy as np
import pytest

from goldkit._stats.mean import mean_interval
from goldkit._stats.regression import SUBSET, regress, regression_mean


def systems(rng, cases, count, groups=None):
    """Passes and fails of systems that find the same cases hard."""
    ease = rng.normal(0.5, 1.5, cases)
    noise = rng.normal(size=(cases, count))
    if groups is not None:
        noise = 0.7 * noise + 0.7 * rng.normal(size=(groups.max() + 1, count))[groups]
    return (ease[:, None] + noise > 0) * 1.0


def first(values, size):
    return np.where(np.arange(len(values)) < size, values, np.nan)


def test_the_fit_is_a_ridge_regression_refitted_without_each_case():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4)) + rng.normal(size=(300, 1))
    x[:40] += x[40:].mean(axis=0) - x[:40].mean(axis=0)
    y = x @ [1.0, 0.5, 0.0, 0.2] + rng.normal(size=300)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    average = z.mean(axis=1)
    design = np.column_stack([np.ones(300), average / average.std(), z - average[:, None]])

    penalties = [0, 1 / (1 + 40 * design[:40, 1].var()), 40, 40, 40, 40]

    def predicted(rows):
        padded = np.vstack([design[rows], np.diag(np.sqrt(penalties))])
        return design @ np.linalg.lstsq(padded, np.r_[y[rows], np.zeros(6)])[0]

    rows = np.arange(40)
    left_out = np.array([y[row] - predicted(rows[rows != row])[row] for row in rows]) * 39 / 40
    fit = regress(x, first(y, 40), None)
    assert fit.estimate == pytest.approx(predicted(rows).mean())
    assert fit.variance == pytest.approx(left_out @ left_out / 40**2 + predicted(rows).var() / 300)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_subset_covers_the_whole_sets_score_and_is_worth_what_it_says(grouped):
    rng, groups = np.random.default_rng(1), np.arange(400) // 4 if grouped else None
    held, errors, worth = [], [], []
    for _ in range(400):
        scores = systems(rng, 400, 10, groups)
        truth = scores[:, 0].mean()
        found = regression_mean(scores[:, 1:], first(scores[:, 0], 100), groups, ridge=SUBSET, these_cases=True)
        held.append(found.interval.low <= truth <= found.interval.high)
        errors.append([found.interval.estimate - truth, scores[:100, 0].mean() - truth])
        worth.append(found.worth)
    own, plain = np.square(errors).mean(axis=0)
    assert 0.93 <= np.mean(held) <= 0.985
    assert plain / own > 1.3
    assert np.mean(worth) == pytest.approx(1 / (own / plain * (1 / 100 - 1 / 400) + 1 / 400), rel=0.2)


def test_thirty_useless_predictors_are_not_taken_for_knowledge():
    rng = np.random.default_rng(2)
    found = [regression_mean(rng.random((500, 30)), first(rng.random(500) < 0.7, 60)) for _ in range(400)]
    assert np.mean([each.interval.low <= 0.7 <= each.interval.high for each in found]) >= 0.93
    assert np.mean([each.worth for each in found]) < 60


@pytest.mark.parametrize("predictors", [np.empty((200, 0)), np.ones(200), np.full((200, 2), np.nan)])
def test_with_nothing_to_predict_from_it_is_the_samples_own_interval(predictors):
    values = systems(np.random.default_rng(3), 200, 1)[:, 0]
    found = regression_mean(predictors, first(values, 50))
    assert found.interval == pytest.approx(mean_interval(values[:50]))
    assert found.worth == pytest.approx(50)


def test_a_subset_of_every_case_is_exact_and_any_scale_gives_the_same_answer():
    scores = systems(np.random.default_rng(4), 200, 5)
    how = {"ridge": SUBSET, "these_cases": True}
    assert regression_mean(scores[:, 1:], scores[:, 0], **how).interval == (scores[:, 0].mean(),) * 3
    unit = regression_mean(scores[:, 1:], first(scores[:, 0], 50), **how)
    percent = regression_mean(100 * scores[:, 1:], first(100 * scores[:, 0], 50), bounds=(0, 100), **how)
    assert np.divide(percent.interval, 100) == pytest.approx(unit.interval)
