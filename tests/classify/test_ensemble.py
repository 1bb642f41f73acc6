import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from spamd.classify.committee import Committee
from spamd.classify.dissimilarity import Landmarks
from spamd.classify.ensemble import BootstrapVote, DissimilarityEnsemble


def labelled(count, seed=0, gap=1.5):
    chance = np.random.default_rng(seed)
    labels = np.arange(count) % 3 == 0
    return chance.exponential(size=(count, 12)) + gap * (labels[:, None] == np.arange(12) % 2), labels


@pytest.fixture(scope="module")
def ensemble():
    return DissimilarityEnsemble().fit(*labelled(300))


@pytest.mark.parametrize("member", [None, SVC(), KNeighborsClassifier(3)], ids=str)
def test_learns_with_each_kind_of_member(member):
    fitted = DissimilarityEnsemble(member).fit(*labelled(300))
    rows, labels = labelled(200, seed=1)
    assert fitted.margins(rows).shape == (200, 24)
    assert fitted.score(rows, labels) > 0.95


@pytest.mark.parametrize("member", [None, SVC(kernel="linear")], ids=str)
def test_folded_and_stored_it_gives_the_same_margins(member):
    fitted = DissimilarityEnsemble(member).fit(*labelled(300))
    committee = Committee.from_bytes(fitted.fold().to_bytes())
    rows, _ = labelled(50, seed=1)
    assert committee.inputs == 12
    np.testing.assert_allclose([committee.margins(row) for row in rows], fitted.margins(rows), atol=1e-9)


@settings(max_examples=25)
@given(st.data(), st.integers(2, 9), st.integers(1, 5))
def test_tiny_samples_with_equal_rows_and_constant_columns_fold_too(data, count, width):
    rows = data.draw(arrays(float, (count, width), elements=st.sampled_from([0.0, 0.1, 3.0])))
    fitted = DissimilarityEnsemble(samples=1).fit(rows, np.arange(count) == 0)
    committee = fitted.fold()
    np.testing.assert_allclose([committee.margins(row) for row in rows], fitted.margins(rows), atol=1e-6)
    assert np.abs(committee.margins(np.linspace(0, 3, width))).max() < 1e9


@pytest.mark.parametrize("member", [None, SVC()], ids=str)
def test_a_training_set_as_small_as_the_dimensions_still_generalises(member):
    fitted = DissimilarityEnsemble(member).fit(*labelled(21))
    rows, labels = labelled(300, seed=1)
    assert ((fitted.margins(rows) > 0) == labels[:, None]).mean() > 0.97


def test_only_linear_members_fold():
    with pytest.raises(ValueError, match="only linear"):
        DissimilarityEnsemble(SVC()).fit(*labelled(30)).fold()


def test_damaged_data_is_refused(ensemble):
    data = ensemble.fold().to_bytes()
    flipped = data[:5000] + bytes([data[5000] ^ 1]) + data[5001:]
    for damaged in (b"", bytes(4), data[:-1], data + b"\0", flipped):
        with pytest.raises(ValueError, match="damaged ensemble"):
            Committee.from_bytes(damaged)


def test_the_seed_decides_the_result(ensemble):
    stored = ensemble.fold().to_bytes()
    assert DissimilarityEnsemble().fit(*labelled(300)).fold().to_bytes() == stored
    assert DissimilarityEnsemble(random_state=1).fit(*labelled(300)).fold().to_bytes() != stored


def test_members_of_one_measure_differ(ensemble):
    assert len(set(ensemble.margins(labelled(1)[0])[0])) == 24


def test_a_tied_vote_is_ham():
    vote = BootstrapVote(views=2).fit([[-1, -1], [1, 1]], ["ham", "spam"])
    assert vote.predict([[1, -1], [-1, 1], [1, 1]]).tolist() == ["ham", "ham", "spam"]


def test_weighting_ham_gives_fewer_false_positives():
    rows, labels = labelled(600, seed=1, gap=0.4)
    even, careful = (
        DissimilarityEnsemble(class_weight=weights).fit(*labelled(300, gap=0.4)).predict(rows[~labels]).sum()
        for weights in (None, {False: 10, True: 1})
    )
    assert careful < even / 2


def test_precomputed_matrices_give_the_same_margins(ensemble):
    (training, labels), (new, _) = labelled(300), labelled(20, seed=1)
    square, across = (Landmarks(training).dissimilarities(rows).swapaxes(1, 2) for rows in (training, new))
    fitted = DissimilarityEnsemble(measures="precomputed").fit(square, labels)
    np.testing.assert_allclose(fitted.margins(across), ensemble.margins(new), atol=1e-6)
    assert cross_val_score(fitted, square, labels, cv=2).min() > 0.9
    with pytest.raises(ValueError, match="fitted on 8 matrices"):
        fitted.predict(across[:, :, 0])
    with pytest.raises(ValueError, match="must be square"):
        fitted.fit(across, labels[:20])


@pytest.mark.parametrize(
    "estimator",
    [BootstrapVote(), DissimilarityEnsemble(), DissimilarityEnsemble(measures="precomputed")],
    ids=str,
)
def test_passes_the_estimator_checks(estimator):
    check_estimator(estimator, on_skip=None)
