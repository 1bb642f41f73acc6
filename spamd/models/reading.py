"""What Naive Bayes and the SVM make of a message, for the site or for one user."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify import bayes, svm
from spamd.classify.rows import COLUMNS, HAM, SPAM, Rows, Values, gather
from spamd.features.extract import Features, Zone
from spamd.models.calibration import Calibration
from spamd.models.table import Table

BAYES_WEIGHT = 0.3  # on the SVM's scale, where the classes sit at -1 and 1
PARTS = Zone.GRAMS + len(Zone)

_NO_ROWS = np.zeros((0, COLUMNS), np.float32)


class Reading(Struct, frozen=True):
    bayes: float
    svm: float
    opening: float
    by_zone: NDArray[np.float64]  # the parts of `bayes`, then those of `svm`
    by_key: Values  # the parts of both together

    @property
    def margin(self) -> float:
        return self.bayes + self.svm


class Readings:
    """Looks a message up in the site's model once, however many users follow."""

    def __init__(self, site: Table, features: Features) -> None:
        self._features = features
        self._values, self.square = svm.vector(features.ends)
        self._sizes = site.ham, site.spam
        self._rows = gather(site.rows, features.keys)
        self._ends: list[int] = features.ends.tolist()
        self.calibration = Calibration.of(*self._sizes)

    def of(self, user: Table | None) -> Reading:
        """With None, the site's own reading."""
        if user is None:
            return self._read(self._rows, _NO_ROWS, (*self._sizes, 0, 0))
        return self._read(
            self._rows, gather(user.rows, self._features.keys), (*self._sizes, user.ham, user.spam)
        )

    def uncounted(self, user: Table, spam: bool, shared: bool) -> Reading:
        """For a message that the user has taught: as if Naive Bayes had never counted it."""
        site, own = self._rows.copy(), gather(user.rows, self._features.keys)
        site[:, SPAM if spam else HAM] -= shared
        own[:, SPAM if spam else HAM] -= 1
        return self._read(site, own, (*self._sizes, user.ham, user.spam))

    def _read(self, site: Rows, own: Rows, sizes: tuple[int, int, int, int]) -> Reading:
        ends = self._features.ends
        by_zone, by_key = np.zeros(PARTS), np.zeros(len(site), np.float32)
        odds = np.empty(self._ends[Zone.GRAMS - 1], np.float32)
        bayes.log_odds(site, own, sizes, odds)
        mean = bayes.mean(odds, ends[: Zone.GRAMS], BAYES_WEIGHT, by_zone, by_key)
        margin = svm.margin(site, self._values, ends, by_zone[Zone.GRAMS :], by_key)
        if len(own):
            margin += svm.margin(own, self._values, ends, by_zone[Zone.GRAMS :], by_key)
        opening = BAYES_WEIGHT * bayes.opening(odds, self._ends[Zone.SUBJECT], self._ends[Zone.BODY])
        return Reading(mean, margin, opening, by_zone, by_key)

    def unfamiliar(self) -> bool:
        """Whether the text is in a language that the site's ham never uses, and is no known spam either."""
        body = self._rows[self._ends[Zone.SUBJECT] : self._ends[Zone.BODY]]
        in_ham, in_spam = bayes.familiarity(body)
        return len(body) >= 20 and in_ham < 0.07 and in_spam < 0.7  # in a known language, in_ham is near 0.5
