"""Where spam begins on the models' scale, so that 5.0 means the same after any amount of training.

The margin that about one good message in a thousand reaches falls as ham is learned and rises as spam
is. The curves were fitted to 10 to 3,000 messages of each class, in all proportions. They do not
adapt to recent scores, as users who report only mistakes would drag them anywhere.
"""

from functools import lru_cache

from msgspec import Struct

from spamd.records import SPAM_SCORE

_LEAST_MARGIN = 0.45  # so that a message with nothing known in it, near 0, is never spam
_MOST_MARGIN = 1.0  # where the SVM puts spam
_OPENING = 0.12  # more is asked of a message's opening, as it is the most spammy of many cuts
_USUAL_MARGIN = 0.42


class Calibration(Struct, frozen=True):
    margin: float
    opening: float

    @staticmethod
    @lru_cache(maxsize=16)
    def of(ham: int, spam: int) -> "Calibration":
        margin = 0.4 + 5 / max(ham, 1) ** 0.5 - 2.3 / max(spam, 1) ** 0.5
        margin = min(max(margin, _LEAST_MARGIN), _MOST_MARGIN)
        return Calibration(margin, margin + _OPENING)

    @property
    def points(self) -> float:
        """For each unit of margin."""
        return SPAM_SCORE / self.margin

    def centred(self, margin: float) -> float:
        """As a well-trained model would have it, with ham and spam on either side of 0."""
        return margin - self.margin + _USUAL_MARGIN
