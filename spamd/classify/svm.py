"""An online linear SVM: squared hinge loss, solved by dual coordinate steps.

It learns what Naive Bayes gets wrong: each message's Bayes score, taken before the message was
learned, is a fixed offset of its margin.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spamd.classify.rows import WEIGHT, Rows, Values

C = 10.0
VIOLATION = 0.8  # a margin below this is learned from; 1.0 is no more accurate, and twice the work
MOST = 1.0  # no message's coefficient passes this, so that one wrong label cannot outweigh many right ones,
MOST_IF_DOUBTED = 0.05  # nor this, if the label went against a firm verdict
LEAST_STEP = 0.005  # a smaller one is not worth its writes
REVISITS = 10  # steps on earlier violators after each new one; more gain nothing

# By zone: subject, body, headers, links, markup, 4-grams.
_ZONE_WEIGHTS = (0.4, 0.7, 1.0, 0.5, 0.5, 1.0)
_SHORT_ZONE = 10  # added to a zone's size, so that a zone of two keys does not weigh as one of two hundred


@njit(cache=True, nogil=True)
def _fill_values(ends: NDArray[np.int32], values: Values) -> float:
    start, square = 0, 0.0
    for zone in range(len(ends)):
        size = ends[zone] - start
        value = _ZONE_WEIGHTS[zone] / math.sqrt(size + _SHORT_ZONE)
        for index in range(np.uint64(start), np.uint64(ends[zone])):
            values[index] = value
        square += size * value * value
        start = ends[zone]
    return square


def vector(ends: NDArray[np.int32]) -> tuple[Values, float]:
    """The value of each key of a message, and the squared length of them all."""
    values = np.empty(ends[-1], np.float32)
    return values, _fill_values(ends, values)


@njit(cache=True, nogil=True, fastmath=True)
def margin(
    found: Rows, values: Values, ends: NDArray[np.int32], by_zone: NDArray[np.float64], by_key: Values
) -> float:
    """The weights times the values. Adds each zone's and key's part to the arrays."""
    total, start = 0.0, 0
    for zone in range(len(ends)):
        subtotal = 0.0
        for index in range(np.uint64(start), np.uint64(ends[zone])):
            part = found[index, WEIGHT] * values[index]
            by_key[index] += part
            subtotal += part
        by_zone[zone] += subtotal
        total += subtotal
        start = ends[zone]
    return total


def step(coefficient: float, most: float, signed_margin: float, square: float) -> float:
    """The best change to a message's coefficient, with all the others held still."""
    change = (1 - signed_margin - coefficient / (2 * C)) / (square + 1 / (2 * C))
    return min(max(change, -coefficient), most - coefficient)
