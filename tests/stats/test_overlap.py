import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldkit._stats import overlap
from goldkit._stats.overlap import Cutoffs, best_window, gram_starts, matches, span_hasher, tf_idf

WORDS = st.lists(st.integers(0, 3), min_size=3, max_size=30)


@given(WORDS)
def test_runs_hash_alike_exactly_when_their_words_are_alike(words):
    starts = np.arange(len(words) - 2)
    hashes = span_hasher(np.random.default_rng(0).integers(0, 2**64, 4, np.uint64)[words])(starts, 3)
    runs = [tuple(words[start : start + 3]) for start in starts]
    assert len(set(runs)) == len(set(hashes)) == len(set(zip(runs, hashes, strict=True)))


def test_a_run_stays_within_one_text():
    assert gram_starts(np.array([0, 0, 1, 1, 1, 1, 2]), 3).tolist() == [2, 3]
    assert gram_starts(np.array([0]), 3).tolist() == []


@given(WORDS, st.integers(1, 12))
def test_the_best_window_is_that_of_a_full_search(grams, width):
    places, grams = np.cumsum(np.array(grams[::-1]) + 1), np.array(grams, np.uint64)
    held = [len(set(grams[(places >= start) & (places < start + width)])) for start in places]
    best, first = best_window(places, grams, width)
    assert best == max(held) == held[first]


def test_tf_idf_by_hand():
    vectors = tf_idf(np.array([0, 0, 0]), np.array([0, 0, 2]), 2, np.array([1, 5, 2], np.float32)).toarray()
    # (1 + ln 2) × 1 and 1 × 2, over their length of 2.6204
    assert vectors == pytest.approx(np.array([[0.6461, 0, 0.7632], [0, 0, 0]]), abs=1e-4)


def test_blocked_sparse_products_equal_a_plain_dense_one(monkeypatch):
    monkeypatch.setattr(overlap, "_BLOCK", 500)
    rng, rarity = np.random.default_rng(0), np.ones(400, np.float32)
    known, queries = (tf_idf(np.repeat(np.arange(n), 30), rng.zipf(1.2, 30 * n) % 400, n, rarity) for n in (60, 90))
    cosines = queries.toarray() @ known.toarray().T
    found = list(matches(queries, known, np.arange(60), Cutoffs(sure=0, floor=0, lead=1e-6)))
    assert [cosine for *_, cosine in found] == pytest.approx([cosines[row, column] for row, column, _ in found])
    assert {(row, column) for row, column, _ in found} >= set(enumerate(cosines.argmax(axis=1)))


@pytest.mark.parametrize(
    ("query", "owners", "found"),
    [([0.6, 0.2], [0, 1], [0]), ([0.6, 0.5], [0, 1], []), ([0.6, 0.5], [0, 0], [0, 1]), ([0.3, 0], [0, 1], [])],
    ids=["leads", "a-rival-is-close", "its-own-field-is-no-rival", "below-the-floor"],
)
def test_a_middling_cosine_counts_only_with_a_lead(query, owners, found):
    hits = matches(np.array([query]), np.eye(2), np.array(owners), Cutoffs(sure=0.9, floor=0.4, lead=0.15))
    assert [column for _, column, _ in hits] == found
