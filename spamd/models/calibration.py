"""Where spam begins on the models' scale, so that 5.0 means the same after any amount of training.

The margin that about one good message in a thousand reaches falls as ham is learned and rises as spam
is. The curve follows that quantile from 10 to 3,000 messages of each class, in all proportions. It does
not adapt to recent scores, as users who report only mistakes would drag them anywhere.
"""

import math
from functools import lru_cache

from msgspec import Struct

from spamd.records import SPAM_SCORE

_LEAST_MARGIN = 0.5  # so that a message with nothing known in it, near 0, is never spam
_MOST_MARGIN = 1.1  # the SVM puts spam at 1
_MOST_IF_LOPSIDED = 1.3
_STRICTER = 0.14  # for an opening, which is the most spam-like of many cuts


class Calibration(Struct, frozen=True):
    margin: float
    opening: float

    @staticmethod
    @lru_cache(maxsize=16)
    def of(ham: int, spam: int) -> "Calibration":
        ham, spam = max(ham, 1), max(spam, 1)
        margin = min(max(0.42 + 5 / ham**0.5 - 2.3 / spam**0.5, _LEAST_MARGIN), _MOST_MARGIN)
        # An opening is judged by Naive Bayes alone, which is more guarded where spam outnumbers ham.
        opening = margin + _STRICTER - 0.1 * math.log(min(max(spam / ham, 1), 4))
        # Taught mostly spam, the SVM leans that way on any good mail of a kind that it has not met.
        lopsided = math.log(max(spam / (2 * ham), 1))
        margin = min(margin + 0.55 * lopsided / ham**0.5, _MOST_IF_LOPSIDED)
        return Calibration(margin, opening)

    @property
    def points(self) -> float:
        """For each unit of margin."""
        return SPAM_SCORE / self.margin

    def centred(self, margin: float) -> float:
        """As a well-trained model would have it, with ham and spam on either side of 0."""
        return margin - self.margin + _LEAST_MARGIN
