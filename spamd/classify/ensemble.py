"""The dissimilarity ensemble: a classifier for each measure and bootstrap sample, and a vote."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.svm import LinearSVC
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from spamd.classify.binary import BinaryClassifier
from spamd.classify.committee import Committee
from spamd.classify.dissimilarity import MEASURES, Floats
from spamd.classify.embedding import PRECOMPUTED, DissimilarityEmbedding

# With fewer, standardising magnifies the noise of the last axes: fitted on 40 messages, an ensemble makes
# about nine times as many mistakes in 20 dimensions as in 2.
_ROWS_PER_DIMENSION = 20


class BootstrapVote(BinaryClassifier):
    """Splits the columns into `views` equal groups, and fits `member` to `samples` bootstrap samples of each.

    With one view this is bagging. The default member is a linear SVM.
    """

    def __init__(
        self,
        member: Any = None,
        views: int = 1,
        samples: int = 3,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.member = member
        self.views = views
        self.samples = samples
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        targets = self._learn_classes(labels)
        chance = check_random_state(self.random_state)
        member = (
            LinearSVC(dual=False, tol=1e-3, random_state=0) if self.member is None else clone(self.member)
        )
        if self.class_weight is not None:
            member.set_params(class_weight=self.class_weight)
        # Each class is drawn apart, so that no sample of a small set lacks one.
        classes = [np.flatnonzero(targets == target) for target in (0, 1)]
        self.members_: list[list[Any]] = []
        for view in np.hsplit(rows, self.views):
            samples = [
                np.concatenate([chance.choice(places, len(places)) for places in classes])
                for _ in range(self.samples)
            ]
            self.members_.append([clone(member).fit(view[sample], labels[sample]) for sample in samples])
        return self

    def margins(self, X: ArrayLike) -> Floats:
        """Rows x members. A positive margin is a vote for the second class."""
        check_is_fitted(self)
        views = np.hsplit(validate_data(self, X, reset=False, dtype=np.float64), self.views)
        pairs = zip(views, self.members_, strict=True)
        return np.column_stack([_margin(member, view) for view, members in pairs for member in members])

    def decision_function(self, X: ArrayLike) -> Floats:
        """The vote, from -1 (all for the first class) to 1 (all for the second)."""
        return np.asarray(2 * (self.margins(X) > 0).mean(axis=1) - 1)


def _margin(member: Any, rows: Floats) -> Any:
    if hasattr(member, "decision_function"):
        return member.decision_function(rows)
    return 2 * member.predict_proba(rows)[:, 1] - 1


class DissimilarityEnsemble(BinaryClassifier):
    """A `BootstrapVote` whose views are the measures of a `DissimilarityEmbedding`; see those two.

    A small training set gets fewer than `dimensions`.
    """

    def __init__(
        self,
        member: Any = None,
        measures: Sequence[str] = MEASURES,
        dimensions: int = 20,
        landmarks: int | None = 100,
        samples: int = 3,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.member = member
        self.measures = measures
        self.dimensions = dimensions
        self.landmarks = landmarks
        self.samples = samples
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, allow_nd=self.measures == PRECOMPUTED)
        self._learn_classes(labels)
        chance = check_random_state(self.random_state)
        dimensions = min(self.dimensions, max(2, len(rows) // _ROWS_PER_DIMENSION))
        self.embedding_ = DissimilarityEmbedding(self.measures, dimensions, self.landmarks, chance)
        coordinates = self.embedding_.fit_transform(rows)
        views = len(self.embedding_.scalings_)
        self.vote_ = BootstrapVote(self.member, views, self.samples, self.class_weight, chance)
        self.vote_.fit(coordinates, labels)
        return self

    def margins(self, X: ArrayLike) -> Floats:
        coordinates = self._embed(X)
        return self.vote_.margins(coordinates)

    def decision_function(self, X: ArrayLike) -> Floats:
        coordinates = self._embed(X)
        return self.vote_.decision_function(coordinates)

    def fold(self) -> Committee:
        """The same margins, with projection, standardisation and SVM multiplied out."""
        check_is_fitted(self)
        if self.measures == PRECOMPUTED or not hasattr(self.vote_.members_[0][0], "coef_"):
            raise ValueError("only linear members on named measures can be folded")
        weights, biases = [], []
        for measure, members in enumerate(self.vote_.members_):
            for member in members:
                member_weights, constant = self.embedding_.fold(measure, member.coef_[0])
                weights.append(member_weights)
                biases.append(constant + member.intercept_)
        return Committee(self.embedding_.landmarks_, np.array(weights), np.array(biases))

    @property
    def metric(self) -> Sequence[str]:
        """Where scikit-learn looks to tell precomputed dissimilarities from a precomputed kernel."""
        return self.measures

    def _embed(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, allow_nd=self.measures == PRECOMPUTED)
        return self.embedding_.transform(rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = DissimilarityEmbedding(self.measures).__sklearn_tags__().input_tags
        return tags
