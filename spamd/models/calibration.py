"""Where spam begins on the models' scale, so that 5.0 means the same after any amount of training.

The margin that about one good message in a thousand reaches falls as ham is learned and rises as spam
is. The curves were fitted to 12 to 1,000 messages of each class, in all proportions. They do not
adapt to recent scores, as users who report only mistakes would drag them anywhere.
"""

from functools import lru_cache

from msgspec import Struct

from spamd.records import SPAM_SCORE

_LEAST_MARGIN = 0.3  # so that a message with nothing known in it, near 0, is never spam
_LEAST_OPENING = 0.55
_USUAL_MARGIN = 0.42


class Calibration(Struct, frozen=True):
    margin: float
    opening: float

    @staticmethod
    @lru_cache(maxsize=16)
    def of(ham: int, spam: int) -> "Calibration":
        few_ham, few_spam = max(ham, 1) ** -0.25, max(spam, 1) ** -0.25
        return Calibration(
            max(0.35 + 3.4 * few_ham - 2.75 * few_spam, _LEAST_MARGIN),
            max(0.6 + 1.8 * few_ham - 1.7 * few_spam, _LEAST_OPENING),
        )

    @property
    def points(self) -> float:
        """For each unit of margin."""
        return SPAM_SCORE / self.margin

    def centred(self, margin: float) -> float:
        """As a well-trained model would have it, with ham and spam on either side of 0."""
        return margin - self.margin + _USUAL_MARGIN
