"""Naive Bayes on the number of messages of each class that hold a word or a word pair."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spamd.classify.rows import HAM, SPAM, Rows, Values

STRENGTH = 0.1  # of the pull toward 0.5; weak, as a word seen once already says much
LEAST_LOG_ODDS = 2.0  # weaker words are noise, and a spammer could pad with them
SILENT_WORDS = 10  # added to the number of telling words, so that two or three cannot sound certain
BORROWED = 20  # a user's rates start from the site's, as if from this many messages of each class

_LEAST_ODDS = math.exp(LEAST_LOG_ODDS)


@njit(cache=True, nogil=True, fastmath=True)
def log_odds(
    site: Rows,
    own: Rows,
    sizes: tuple[int, int, int, int],
    ends: NDArray[np.int32],
    by_zone: NDArray[np.float64],
    by_key: Values,
    weight: float,
) -> float:
    """`weight` times the mean log-odds of the telling keys. Adds each zone's and key's part to the arrays.

    `sizes` are the site's ham and spam, then the user's. With no messages of their own, a user has the
    site's rates; and so for a class that the user has never labelled.
    """
    site_ham, site_spam, own_ham, own_spam = sizes
    if site_ham <= 0 or site_spam <= 0:
        return 0.0
    ham_loan, spam_loan = BORROWED / site_ham, BORROWED / site_spam
    ham_size, spam_size = own_ham + BORROWED, own_spam + BORROWED
    odds = np.zeros(ends[-1], np.float32)
    telling = 0
    for index in range(ends[-1]):
        ham_count, spam_count = site[index, HAM], site[index, SPAM]
        ham_rate, spam_rate = ham_count * ham_loan, spam_count * spam_loan
        if len(own):
            ham_rate, spam_rate = ham_rate + own[index, HAM], spam_rate + own[index, SPAM]
            ham_count, spam_count = max(ham_count, own[index, HAM]), max(spam_count, own[index, SPAM])
        ham_rate, spam_rate = max(ham_rate, 0.0) / ham_size, max(spam_rate, 0.0) / spam_size
        seen = max(ham_count + spam_count, 0.0)
        doubt = STRENGTH / 2 * (ham_rate + spam_rate) + 1e-20
        ratio = (seen * spam_rate + doubt) / (seen * ham_rate + doubt)
        if ratio > _LEAST_ODDS or ratio < 1 / _LEAST_ODDS:
            odds[index] = math.log(np.float32(ratio))
            telling += 1
    total, start = 0.0, 0
    for zone in range(len(ends)):
        for index in range(start, ends[zone]):
            part = odds[index] * weight / (telling + SILENT_WORDS)
            by_key[index] += part
            by_zone[zone] += part
            total += part
        start = ends[zone]
    return total
