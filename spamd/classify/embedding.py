"""From dissimilarities to coordinates: classical multidimensional scaling, with projection of new rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from spamd.classify.dissimilarity import MEASURES, Floats, Landmarks

PRECOMPUTED = "precomputed"
_BATCH_CELLS = 250_000  # dissimilarities held at once while projecting: about the size of a cache
_NEGLIGIBLE = 1e-9  # an axis with less of the total spread than this is rounding noise


class Scaling(Struct, frozen=True):
    """A row's coordinates are `squared dissimilarities to the landmarks @ axes + origin`."""

    axes: Floats  # landmarks x dimensions
    origin: Floats
    eigenvalues: Floats


def classical_scaling(dissimilarities: Floats, dimensions: int) -> Scaling:
    """Torgerson's scaling of a square matrix, with Gower's formula for adding a point.

    Dimensions beyond the positive eigenvalues stay zero.
    """
    count = len(dissimilarities)
    products = np.square(dissimilarities)
    means = products.mean(axis=0)
    products -= means
    products -= products.mean(axis=1, keepdims=True)
    products *= -0.5
    if count > 20 * dimensions and products.any():  # Lanczos wins when few of many are wanted
        values, vectors = eigsh(products, dimensions, which="LA", v0=np.cos(np.arange(count)))
    else:
        values, vectors = eigh(products, driver="evd")
    kept = [axis for axis in np.argsort(-values)[:dimensions] if values[axis] > _NEGLIGIBLE * means.sum()]
    axes, eigenvalues = np.zeros((count, dimensions)), np.zeros(dimensions)
    eigenvalues[: len(kept)] = values[kept]
    axes[:, : len(kept)] = -0.5 * vectors[:, kept] / np.sqrt(values[kept])
    return Scaling(axes, -means @ axes, eigenvalues)


class DissimilarityEmbedding(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives each row `dimensions` standardised coordinates for each measure, side by side.

    `landmarks` training rows are drawn to span the space; None takes them all, which is exact scaling.
    With `measures="precomputed"`, X holds dissimilarities to the training rows: one matrix, or several
    stacked by `numpy.dstack`.
    """

    def __init__(
        self,
        measures: Sequence[str] = MEASURES,
        dimensions: int = 20,
        landmarks: int | None = 100,
        random_state: Any = 0,
    ) -> None:
        self.measures = measures
        self.dimensions = dimensions
        self.landmarks = landmarks
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Floats:
        rows = self._validated(X, reset=True)
        self.chosen_ = check_random_state(self.random_state).permutation(len(rows))[: self.landmarks]
        # Generators, because with every row a landmark one matrix at a time is plenty to hold.
        if self.measures == PRECOMPUTED:
            if rows.shape[0] != rows.shape[1]:
                raise ValueError(f"precomputed dissimilarities must be square, not {rows.shape[:2]}")
            among_chosen = np.ix_(self.chosen_, self.chosen_)
            matrices = (matrix[among_chosen] for matrix in np.moveaxis(rows, 2, 0))
        else:
            points = rows[self.chosen_]
            self.landmarks_ = Landmarks(points, self.measures)
            matrices = (Landmarks(points, [name]).dissimilarities(points)[:, 0] for name in self.measures)
        self.scalings_ = [classical_scaling(matrix, self.dimensions) for matrix in matrices]
        self.scaler_ = StandardScaler()
        return np.asarray(self.scaler_.fit_transform(self._project(rows)))

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.scaler_.transform(self._project(self._validated(X, reset=False))))

    def fold(self, measure: int, coefficients: Floats) -> tuple[Floats, float]:
        """A linear function of one measure's coordinates, as weights on its squared dissimilarities
        to the landmarks and a constant."""
        scaling = self.scalings_[measure]
        columns = slice(measure * self.dimensions, (measure + 1) * self.dimensions)
        unscaled = coefficients / self.scaler_.scale_[columns]
        return scaling.axes @ unscaled, float((scaling.origin - self.scaler_.mean_[columns]) @ unscaled)

    def _validated(self, X: ArrayLike, reset: bool) -> Floats:
        precomputed = self.measures == PRECOMPUTED
        rows: Floats = validate_data(
            self, X, reset=reset, dtype=np.float64, allow_nd=precomputed, ensure_non_negative=precomputed
        )
        if not precomputed:
            return rows
        rows = np.atleast_3d(rows)
        if not reset and rows.shape[2] != len(self.scalings_):
            raise ValueError(f"fitted on {len(self.scalings_)} matrices, but given {rows.shape[2]}")
        return rows

    def _project(self, rows: Floats) -> Floats:
        coordinates = np.empty((len(rows), len(self.scalings_), self.dimensions))
        batch_size = max(64, _BATCH_CELLS // (len(self.scalings_) * len(self.chosen_)))
        for batch in gen_batches(len(rows), batch_size):
            if self.measures == PRECOMPUTED:
                squares = rows[batch, self.chosen_].swapaxes(1, 2) ** 2
            else:
                squares = self.landmarks_.dissimilarities(rows[batch]) ** 2
            for measure, scaling in enumerate(self.scalings_):
                coordinates[batch, measure] = squares[:, measure] @ scaling.axes + scaling.origin
        return coordinates.reshape(len(rows), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.measures == PRECOMPUTED
        return tags
