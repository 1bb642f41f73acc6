from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from spamd.evaluation.measures import Ranking, mean_area, measure, proportion

scores = st.lists(st.integers(-5, 10).map(float), min_size=1, max_size=25)


def labelled(ham, spam):
    return [False] * len(ham) + [True] * len(spam), [*ham, *spam]


@given(scores, scores)
def test_area_is_the_share_of_pairs_in_the_wrong_order(ham, spam):
    wrong = sum((h > s) + (h == s) / 2 for h, s in product(ham, spam))
    assert Ranking(*labelled(ham, spam)).one_minus_roca() == pytest.approx(100 * wrong / len(ham) / len(spam))


@given(scores, scores)
def test_the_curve_encloses_that_area(ham, spam):
    ranking = Ranking(*labelled(ham, spam))
    lost, missed = ranking.curve()
    assert np.trapezoid(lost, missed) / 100 == pytest.approx(ranking.one_minus_roca())


def test_measures_agree_with_scikit_learn():
    chance = np.random.default_rng(1)
    labels, values = labelled(chance.normal(0, 3, 700).round(), chance.normal(8, 3, 300).round())
    tagged = np.array(values) >= 5
    found = measure(labels, values, 5)
    (_, lost), (missed, _) = metrics.confusion_matrix(labels, tagged)
    assert (found.ham, found.spam, found.ham_lost, found.spam_missed) == (700, 300, lost, missed)
    for estimate, expected in [
        (found.one_minus_roca, 1 - metrics.roc_auc_score(labels, values)),
        (found.accuracy, metrics.accuracy_score(labels, tagged)),
        (found.precision, metrics.precision_score(labels, tagged)),
        (found.recall, metrics.recall_score(labels, tagged)),
        (found.f1, metrics.f1_score(labels, tagged)),
    ]:
        assert estimate.value == pytest.approx(100 * expected)
        assert estimate.low < estimate.value < estimate.high


@pytest.mark.parametrize(("hams", "missed"), [(999, 75), (1000, 50), (2000, 0)])
def test_spam_missed_within_the_ham_budget(hams, missed):
    # Each thousand ham allows one to be lost. A spam that ties with a kept ham is missed.
    ham = [9.0, 7.0] + [0.0] * (hams - 2)
    assert measure(*labelled(ham, [1.0, 7.0, 8.0, 10.0]), 5).missed_at_budget.value == missed


@pytest.mark.parametrize(("count", "total"), [(0, 40), (3, 1000), (40, 40), (1, 1)])
def test_proportions_have_wilsons_interval(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    found = proportion(count, total)
    assert (found.low, found.high) == pytest.approx((100 * expected.low, 100 * expected.high), abs=1e-5)


def test_the_interval_of_the_area_covers_the_truth():
    truth = 100 * 0.15866  # two unit normals, the square root of 2 apart
    covered = 0
    for seed in range(20):
        chance = np.random.default_rng(seed)
        area = measure(*labelled(chance.normal(0, 1, 80), chance.normal(2**0.5, 1, 80)), 1).one_minus_roca
        covered += area.low < truth < area.high
        assert area.high - area.low < 16
    assert covered >= 17


def test_a_flawless_small_sample_does_not_claim_certainty():
    found = measure(*labelled([0.0] * 20, [9.0] * 20), 5)
    assert found.one_minus_roca.value == 0
    assert found.one_minus_roca.high > 1
    assert found.missed_at_budget.high > 1


def test_nothing_tagged_has_no_precision():
    found = measure(*labelled([0.0], [1.0]), 5)
    assert found.precision is None
    assert found.f1.value == 0


def test_a_flawless_stream_does_not_zero_the_geometric_mean():
    tied, flawless = Ranking(*labelled([1.0], [1.0])), Ranking(*labelled([0.0] * 10, [1.0] * 10))
    assert mean_area([tied, flawless]).value == pytest.approx((50 * 0.5) ** 0.5)
