"""How good a list of scores is. Rates are percentages, and intervals are at 95%."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
HAM_BUDGET = 0.001  # the share of ham that may be lost in `missed_at_budget`
_RESAMPLES = 1000
_Z = 1.959964


class Estimate(Struct, frozen=True):
    value: float
    low: float
    high: float


class Measures(Struct, frozen=True):
    ham: int
    spam: int
    threshold: float
    ham_lost: int
    spam_missed: int
    one_minus_roca: Estimate
    missed_at_budget: Estimate
    ham_lost_rate: Estimate
    spam_missed_rate: Estimate
    accuracy: Estimate
    precision: Estimate | None  # None if nothing was tagged
    recall: Estimate
    f1: Estimate


class Ranking:
    """How many messages of each class got each distinct score, lowest score first. Needs both classes."""

    def __init__(self, spam: Sequence[bool], scores: Sequence[float]) -> None:
        labels = np.asarray(spam, dtype=bool)
        levels, level = np.unique(np.asarray(scores, dtype=float), return_inverse=True)
        self.ham: Floats = np.bincount(level[~labels], minlength=len(levels)).astype(float)
        self.spam: Floats = np.bincount(level[labels], minlength=len(levels)).astype(float)

    def one_minus_roca(self) -> float:
        return _area(self.ham, self.spam)

    def floored_area(self) -> float:
        """A flawless ranking counts as one tied pair, so that it can stand in a ratio or a product."""
        return max(self.one_minus_roca(), self.resolution())

    def resolution(self) -> float:
        return float(50 / (self.ham.sum() * self.spam.sum()))

    def curve(self) -> tuple[Floats, Floats]:
        """Ham lost and spam missed as the threshold rises from below the lowest score."""
        ham_below, spam_below = (np.append(0, np.cumsum(counts)) for counts in (self.ham, self.spam))
        return 100 * (1 - ham_below / ham_below[-1]), 100 * spam_below / spam_below[-1]

    def resampled(self, seed: int = 0) -> Floats:
        """A bootstrap within each class: rows of (1-ROCA)% and spam missed at the ham budget."""
        chance = np.random.default_rng(seed)
        size = len(self.ham)
        classes = [np.repeat(np.arange(size), counts.astype(int)) for counts in (self.ham, self.spam)]
        rows = np.empty((_RESAMPLES, 2))
        for row in rows:
            ham, spam = (
                np.bincount(chance.choice(levels, len(levels)), minlength=size).astype(float)
                for levels in classes
            )
            row[:] = _area(ham, spam), _missed_at_budget(ham, spam)
        return rows


def _area(ham: Floats, spam: Floats) -> float:
    """The share of (ham, spam) pairs that are in the wrong order. A tie is half wrong."""
    return float(100 * (ham * (np.cumsum(spam) - spam / 2)).sum() / (ham.sum() * spam.sum()))


def _missed_at_budget(ham: Floats, spam: Floats) -> float:
    lost_if_tagged_from_here = np.cumsum(ham[::-1])[::-1]
    return float(100 * spam[lost_if_tagged_from_here > HAM_BUDGET * ham.sum()].sum() / spam.sum())


def proportion(count: int, total: int) -> Estimate:
    """With Wilson's interval, which stays honest when the count is 0."""
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    spread = _Z * sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    low, high = (centre - spread if count else 0.0), (centre + spread if count < total else 1.0)
    return Estimate(100 * count / total, 100 * low, 100 * high)


def measure(spam: Sequence[bool], scores: Sequence[float], threshold: float) -> Measures:
    """A score at the threshold or above is tagged."""
    labels, tagged = np.asarray(spam, dtype=bool), np.asarray(scores) >= threshold
    hams, spams = int((~labels).sum()), int(labels.sum())
    lost, missed = int((tagged & ~labels).sum()), int((~tagged & labels).sum())
    caught = spams - missed
    ranking = Ranking(spam, scores)
    areas, misses = ranking.resampled().T
    overlap = proportion(caught, spams + lost)  # F1 is a rising function of this one proportion
    return Measures(
        ham=hams,
        spam=spams,
        threshold=threshold,
        ham_lost=lost,
        spam_missed=missed,
        one_minus_roca=_bootstrapped(ranking.one_minus_roca(), areas, min(hams, spams)),
        missed_at_budget=_bootstrapped(_missed_at_budget(ranking.ham, ranking.spam), misses, spams),
        ham_lost_rate=proportion(lost, hams),
        spam_missed_rate=proportion(missed, spams),
        accuracy=proportion(hams + spams - lost - missed, hams + spams),
        precision=proportion(caught, caught + lost) if caught + lost else None,
        recall=proportion(caught, spams),
        f1=Estimate(*(200 * part / (100 + part) for part in (overlap.value, overlap.low, overlap.high))),
    )


def _bootstrapped(value: float, resampled: Floats, trials: int) -> Estimate:
    if not resampled.any():  # resampling cannot show errors that were never seen
        return proportion(0, trials)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(value, min(float(low), value), max(float(high), value))


def mean_area(rankings: Sequence[Ranking]) -> Estimate:
    """The geometric mean of (1-ROCA)%."""
    logs = [
        np.log(np.maximum(ranking.resampled(seed)[:, 0], ranking.resolution()))
        for seed, ranking in enumerate(rankings)
    ]
    value = float(np.exp(np.mean([np.log(ranking.floored_area()) for ranking in rankings])))
    return _bootstrapped(value, np.exp(np.mean(logs, axis=0)), len(rankings))
