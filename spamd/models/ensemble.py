"""The last stage's inputs, and the way from all three stages to points on the score's scale."""

import numpy as np
from numpy.typing import NDArray

from spamd.classify.committee import Committee
from spamd.features.extract import Zone
from spamd.features.profile import PROFILE, profile
from spamd.models.reading import Reading
from spamd.records import SPAM_SCORE, Message, Opinion

THRESHOLD = 0.45  # the margin that scores SPAM_SCORE
POINTS = 5.0 / THRESHOLD
UNSURE = {False: 0.2, True: 0.6}
ENSEMBLE_WEIGHT = 0.3

_SCORES = 3 + Zone.GRAMS + len(Zone)
INPUTS = _SCORES + len(PROFILE) + 3


def inputs(reading: Reading, message: Message) -> NDArray[np.float64]:
    row = np.empty(INPUTS)
    row[:3] = reading.margin, reading.bayes, reading.svm
    row[3:_SCORES] = reading.by_zone
    row[:_SCORES] = 0.5 + 0.5 * np.tanh(row[:_SCORES])
    row[_SCORES:-3] = np.log1p(profile(message)) / 30
    row[-3:] = 0.3, 0.5, 0.7
    return row


def opinion(reading: Reading, message: Message, committee: Committee | None) -> Opinion:
    if committee is None:
        return Opinion(POINTS * reading.bayes, POINTS * reading.svm, 0.0, 0, 0)
    margins = committee.margins(inputs(reading, message)).tolist()
    votes = sum([margin > 0 for margin in margins])
    rest = POINTS * (1 - ENSEMBLE_WEIGHT)
    mean = sum(margins) / len(margins)
    return Opinion(
        rest * reading.bayes, rest * reading.svm, POINTS * ENSEMBLE_WEIGHT * mean, votes, len(margins)
    )
