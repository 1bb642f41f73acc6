"""What Naive Bayes and the SVM make of a message, for the site and for one user."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.classify import bayes, svm
from spamd.classify.rows import COLUMNS, Values, gather
from spamd.features.extract import Features, Zone
from spamd.models.table import Table

BAYES_WEIGHT = 0.3  # on the SVM's scale, where the classes sit at -1 and 1
_MOST_PERSONAL = 0.6  # the user's own share of Naive Bayes grows to this,
_HALF_PERSONAL = 50  # and is half-way there after this many messages

_NO_ROWS = np.zeros((0, COLUMNS), np.float32)


class Reading(Struct, frozen=True):
    bayes: float
    svm: float
    by_zone: NDArray[np.float64]  # the parts of `bayes`, then those of `svm`
    by_key: Values  # the parts of both together

    @property
    def margin(self) -> float:
        return self.bayes + self.svm


class Readings:
    """Reads the site's model once, however many users follow."""

    def __init__(self, site: Table, features: Features) -> None:
        self.features = features
        self.values, self.square = svm.vector(features.ends)
        self._sizes = site.ham, site.spam
        self._rows = gather(site.rows, features.keys)
        self._word_ends = features.ends[: Zone.GRAMS]
        by_zone, by_key = np.zeros(Zone.GRAMS + len(Zone)), np.zeros(len(features.keys), np.float32)
        sizes = (*self._sizes, 0, 0)
        odds = bayes.log_odds(self._rows, _NO_ROWS, sizes, self._word_ends, by_zone, by_key, BAYES_WEIGHT)
        self._bayes_by_key = by_key.copy()
        margin = svm.margin(self._rows, self.values, features.ends, by_zone[Zone.GRAMS :], by_key)
        self.site = Reading(odds, margin, by_zone, by_key)

    def personal(self, table: Table | None) -> Reading:
        if table is None:
            return self.site
        ham, spam = table.ham, table.spam
        share = _MOST_PERSONAL * (ham + spam) / (ham + spam + _HALF_PERSONAL)
        by_zone, by_key = self.site.by_zone.copy(), self.site.by_key - share * self._bayes_by_key
        by_zone[: Zone.GRAMS] *= 1 - share
        own = gather(table.rows, self.features.keys)
        sizes = (*self._sizes, ham, spam)
        odds = bayes.log_odds(self._rows, own, sizes, self._word_ends, by_zone, by_key, share * BAYES_WEIGHT)
        margin = svm.margin(own, self.values, self.features.ends, by_zone[Zone.GRAMS :], by_key)
        return Reading((1 - share) * self.site.bayes + odds, self.site.svm + margin, by_zone, by_key)
