import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.distance import cdist
from scipy.stats import kendalltau, spearmanr
from sklearn.metrics.pairwise import additive_chi2_kernel

from spamd.classify.dissimilarity import MEASURES, Landmarks

ORACLES = {
    "euclidean": lambda a, b: cdist(a, b, "euclidean"),
    "manhattan": lambda a, b: cdist(a, b, "cityblock"),
    "chi-squared": lambda a, b: np.sqrt(-additive_chi2_kernel(a, b)),
    "canberra": lambda a, b: cdist(a, b, "canberra"),
    "cosine": lambda a, b: cdist(a, b, "cosine"),
    "correlation": lambda a, b: cdist(a, b, "correlation"),
    "spearman": lambda a, b: cdist(a, b, lambda u, v: 1 - spearmanr(u, v).statistic),
    "kendall": lambda a, b: cdist(a, b, lambda u, v: 1 - kendalltau(u, v).statistic),
}


@pytest.mark.parametrize("width", [3, 12, 57])  # pairs of columns fill one, two and 25 words of bits
@pytest.mark.parametrize("name", MEASURES)
def test_agrees_with_scipy_or_scikit_learn_on_rows_with_ties_and_zeros(name, width):
    chance = np.random.default_rng(width)
    data = chance.exponential(2, (16, width)).round() * 0.7
    data[:, 0] += 0.1
    rows, points = data[:5], data[5:]
    together = Landmarks(points).dissimilarities(rows)[:, MEASURES.index(name)]
    np.testing.assert_allclose(together, ORACLES[name](rows, points), atol=1e-11)
    np.testing.assert_array_equal(Landmarks(points, [name]).dissimilarities(rows)[:, 0], together)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=st.floats(-1e9, 1e9)))
def test_any_rows_give_finite_symmetric_non_negative_matrices(rows):
    found = Landmarks(rows).dissimilarities(rows)
    assert np.isfinite(found).all() and (found >= 0).all()
    np.testing.assert_allclose(found, found.transpose(2, 1, 0), rtol=1e-9, atol=1e-11)


def test_undefined_measures_say_unrelated():
    found = Landmarks(np.array([[1.0, 2, 4]])).dissimilarities(np.array([[0.0, 0, 0], [0.1, 0.1, 0.1]]))
    assert found[0, 4:, 0].tolist() == [1, 1, 1, 1]
    assert found[1, 5:, 0].tolist() == [1, 1, 1]


def test_refuses_rows_of_another_width_and_unknown_names():
    with pytest.raises(ValueError, match="rows of 3 numbers"):
        Landmarks(np.ones((2, 3))).dissimilarities(np.ones((1, 2)))
    with pytest.raises(ValueError, match="'hamming': choose from euclidean"):
        Landmarks(np.ones((2, 3)), ["hamming"])


def test_scanning_needs_no_fitting_library():
    code = "import sys, spamd.classify.committee; print({'sklearn', 'scipy.linalg'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
