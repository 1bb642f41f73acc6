import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, KernelPCA
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from spamd.classify.embedding import DissimilarityEmbedding, classical_scaling


def rows(count, seed=0):
    return np.random.default_rng(seed).exponential(size=(count, 6)) * np.arange(1, 7)


def assert_same_but_for_signs(found, expected):
    signs = np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=1e-7)


@pytest.mark.parametrize("count", [30, 200])  # the dense solver, and Lanczos
def test_equals_the_textbook_construction_on_a_measure_that_is_not_euclidean(count):
    matrix = cdist(rows(count), rows(count), "canberra")
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-0.5 * centring @ matrix**2 @ centring)
    assert values[0] < -1e-3
    values, vectors = values[::-1][:4], vectors[:, ::-1][:, :4]
    scaling = classical_scaling(matrix, 4)
    np.testing.assert_allclose(scaling.eigenvalues, values)
    assert_same_but_for_signs(matrix**2 @ scaling.axes + scaling.origin, vectors * np.sqrt(values))


@pytest.mark.parametrize(
    "measure, oracle, table",
    [
        ("euclidean", PCA(4), lambda some: some),
        (
            "manhattan",
            KernelPCA(4, kernel="precomputed"),
            lambda some: -0.5 * cdist(some, rows(90), "cityblock") ** 2,
        ),
    ],
)
def test_new_rows_land_where_principal_components_put_them(measure, oracle, table):
    training, new = rows(90), rows(20, seed=1)
    scaler = StandardScaler().fit(oracle.fit_transform(table(training)))
    embedding = DissimilarityEmbedding([measure], dimensions=4, landmarks=None).fit(training)
    assert_same_but_for_signs(embedding.transform(new), scaler.transform(oracle.transform(table(new))))


def test_a_few_landmarks_keep_euclidean_distances_and_spare_dimensions_stay_zero():
    scaling = classical_scaling(cdist(rows(10), rows(10)), 20)
    new = rows(50, seed=1)
    coordinates = cdist(new, rows(10)) ** 2 @ scaling.axes + scaling.origin
    np.testing.assert_allclose(cdist(coordinates, coordinates), cdist(new, new), atol=1e-8)
    assert not coordinates[:, 6:].any()


@pytest.mark.parametrize(
    "estimator", [DissimilarityEmbedding(), DissimilarityEmbedding("precomputed")], ids=str
)
def test_passes_the_estimator_checks(estimator):
    check_estimator(estimator, on_skip=None)
