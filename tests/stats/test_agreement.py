import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from goldkit._stats.agreement import LabelMatrix, ac1, agreement, alpha, kappa, rank_correlation
from goldkit._stats.alternative import alternative_annotator
from goldkit._stats.bias import slope_within
from goldkit._stats.threshold import best_threshold, score_bins, tuning_half

GAP = np.nan
# Krippendorff's four observers and twelve units, which Gwet's irrCAC package has as cac.raw4raters.
FOUR_RATERS = np.array(
    [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, GAP, GAP, GAP],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, GAP, GAP],
        [GAP, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, 3],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, GAP],
    ]
).T
FIVE = np.arange(1.0, 6)


def from_table(table):
    cells = np.indices(np.shape(table)).reshape(2, -1).T
    return LabelMatrix(np.repeat(cells, np.ravel(table), axis=0) * 1.0, np.arange(len(table)) * 1.0)


def grades(seed, items=60, raters=2):
    rng = np.random.default_rng(seed)
    return np.clip((rng.normal(3, 1, (items, 1)) + rng.normal(0, 0.7, (items, raters))).round(), 1, 5)


@pytest.mark.parametrize(("level", "published"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)])
def test_alpha_matches_krippendorffs_worked_example(level, published):
    assert alpha(LabelMatrix(FOUR_RATERS, FIVE), level).estimate == pytest.approx(published, abs=5e-4)


def test_ac1_matches_gwets_example_with_gaps():
    matrix = LabelMatrix(FOUR_RATERS, FIVE)
    assert (ac1(matrix).estimate, agreement(matrix).estimate) == pytest.approx((0.77544, 0.8181818), abs=5e-6)


def test_gwets_two_abstractors():
    matrix = from_table([[13, 0, 0], [0, 20, 7], [0, 4, 56]])
    found = [each(matrix).estimate for each in (agreement, kappa, ac1, alpha)]
    assert found == pytest.approx([0.89, 0.7964094, 0.8493305, 0.7972585], abs=1e-7)


@pytest.mark.parametrize("table", [[[10, 3], [5, 40]], [[2, 9], [1, 70]], [[20, 20], [25, 15]]])
def test_kappas_limits_are_statsmodels_with_a_half_in_each_cell(table):
    plain, padded = cohens_kappa(np.array(table)), cohens_kappa(np.array(table) + 0.5)
    assert kappa(from_table(table)) == pytest.approx((plain.kappa, padded.kappa_low, padded.kappa_upp))


def test_weighted_kappa_and_rank_correlation_match_statsmodels_and_scipy():
    labels = grades(1)
    table = np.histogram2d(*labels.T, bins=np.arange(0.5, 6))[0]
    matrix = LabelMatrix(labels, FIVE)
    assert kappa(matrix, quadratic=True).estimate == pytest.approx(cohens_kappa(table, wt="quadratic").kappa)
    assert rank_correlation(matrix).estimate == pytest.approx(stats.spearmanr(*labels.T).statistic)


def test_kappa_of_three_pools_the_pairs_as_conger_does():
    labels = grades(2, raters=3)
    tables = [
        np.histogram2d(labels[:, a], labels[:, b], np.arange(0.5, 6))[0] / 60 for a, b in ((0, 1), (0, 2), (1, 2))
    ]
    agreed, chance = np.mean([(np.trace(t), t.sum(axis=0) @ t.sum(axis=1)) for t in tables], axis=0)
    assert kappa(LabelMatrix(labels, FIVE)).estimate == pytest.approx((agreed - chance) / (1 - chance))


@pytest.mark.parametrize("statistic", [kappa, ac1, alpha, lambda matrix: kappa(matrix, quadratic=True)])
def test_the_delta_method_agrees_with_the_bootstrap(statistic):
    rng, labels = np.random.default_rng(3), grades(3, 500, 3)
    labels[rng.random(500) < 0.3, 2] = GAP
    found = statistic(LabelMatrix(labels, FIVE))
    resampled = [statistic(LabelMatrix(labels[rng.integers(0, 500, 500)], FIVE)).estimate for _ in range(120)]
    assert (found.high - found.low) / 3.92 == pytest.approx(np.std(resampled), rel=0.2)


@pytest.mark.parametrize("statistic", [agreement, kappa, ac1, alpha, rank_correlation])
def test_copies_of_an_item_add_nothing_and_copies_in_a_group_little(statistic):
    labels, copies = grades(4), np.repeat(np.arange(60), 4)
    once = statistic(LabelMatrix(labels, FIVE))
    assert statistic(LabelMatrix(labels[copies], FIVE, items=copies)) == pytest.approx(once)
    grouped, naive = (statistic(LabelMatrix(labels[copies], FIVE, groups)) for groups in (copies, None))
    assert grouped.high - grouped.low > 1.8 * (naive.high - naive.low)
    assert statistic(LabelMatrix(labels, FIVE, np.zeros(60, int)))[1:] == (None, None)


def test_weights_undo_an_uneven_draw():
    whole, drawn = from_table([[16, 4], [8, 72]]), from_table([[16, 1], [8, 18]])
    weighted = drawn._replace(weights=np.where(drawn.labels[:, 1] == 1, 4.0, 1.0))
    for statistic in (agreement, kappa, ac1):
        assert statistic(weighted).estimate == pytest.approx(statistic(whole).estimate)


@pytest.mark.parametrize("ordered", [False, True])
def test_alternative_annotator_follows_the_paper_step_by_step(ordered):
    labels = grades(5, 90, 5)
    labels[:20, 0], labels[10:75, 3] = GAP, GAP
    votes, judge = labels[:, :4], labels[:, 4]

    def score(label, others):
        return -np.sqrt(np.mean((label - others) ** 2)) if ordered else np.mean(label == others)

    advantages, p_values = [], []
    for human in range(3):  # The fourth has under 30 items.
        wins = []
        for row, label in zip(votes, judge, strict=True):
            if not np.isnan(row[human]):
                others = np.delete(row, human)[~np.isnan(np.delete(row, human))]
                own, judged = score(row[human], others), score(label, others)
                wins.append((judged >= own, own >= judged))
        judge_wins, human_wins = np.array(wins, dtype=float).T
        advantages.append(judge_wins.mean())
        p_values.append(stats.ttest_1samp(human_wins - judge_wins, 0.2, alternative="less").pvalue)
    found = alternative_annotator(votes, judge[:, None], ordered=ordered)
    assert [contest.p_value for contest in found.contests] == pytest.approx(p_values)
    assert found.advantage_probability.estimate == pytest.approx(np.mean(advantages))
    bars = np.arange(1, 4) / 3 * 0.05 / (1 + 1 / 2 + 1 / 3)
    assert found.winning_rate == (np.flatnonzero(np.sort(p_values) <= bars).max(initial=-1) + 1) / 3


def test_slope_within_is_least_squares_with_a_term_per_cell():
    rng = np.random.default_rng(6)
    cells, noise = rng.integers(0, 4, 200), rng.normal(0, 1, (2, 200))
    trait, errors = cells + noise[0], 3 * cells + 0.2 * noise[0] + noise[1]
    fitted = np.linalg.lstsq(np.column_stack([trait, np.eye(4)[cells]]), errors)[0][0]
    found = slope_within(errors, trait, cells)
    assert found.estimate == pytest.approx(fitted)
    assert 0 < found.low < 0.2 < found.high
    assert slope_within(errors, cells * 1.0, cells).estimate is None


def test_the_threshold_is_the_best_of_all_cuts_and_easy_to_type():
    rng = np.random.default_rng(7)
    scores = rng.random(80)
    labels = (scores + rng.normal(0, 0.2, 80) > 0.6) * 1.0

    def kappa_at(cut):
        return cohens_kappa(np.histogram2d(labels, scores >= cut, 2)[0]).kappa

    assert kappa_at(best_threshold(scores, labels)) == pytest.approx(max(map(kappa_at, np.sort(scores)[1:])))
    assert best_threshold(np.array([0.11, 0.53, 0.68, 0.9]), np.array([0.0, 0, 1, 1])) == 0.6
    assert best_threshold(scores, np.ones(80)) is None


def test_a_group_is_never_on_both_sides_and_equal_scores_share_a_bin():
    groups = np.repeat(np.arange(10), 3)
    on = tuning_half(groups, np.full(30, True), 0)
    assert (on.sum(), set(groups[on]) & set(groups[~on])) == (15, set())
    scores = np.concatenate([np.linspace(0, 0.9, 50), np.ones(100)])
    bins = score_bins(scores)
    assert (len(set(bins[50:])), (np.diff(bins) >= 0).all()) == (1, True)
