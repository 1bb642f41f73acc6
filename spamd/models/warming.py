"""Runs each compiled kernel once. Numba loads or compiles it then, which must not happen on the mail path."""

import numpy as np

from spamd.classify import bayes, likeness, rows, svm
from spamd.classify.committee import Committee
from spamd.classify.dissimilarity import MEASURES, Landmarks
from spamd.features.extract import Zone, extract
from spamd.models.calibration import Calibration
from spamd.models.ensemble import INPUTS, opinion
from spamd.models.reading import Reading
from spamd.records import Message


def warm_kernels(message: Message) -> None:
    features = extract(message, ())
    values, _ = svm.vector(features.ends)
    table = np.zeros((1024, rows.COLUMNS), np.float32)
    rows.add(table, features.keys, rows.HAM, values, 1.0)
    rows.weigh(table, features.keys, values)
    rows.move(table, np.zeros_like(table))
    found = rows.gather(table, features.keys)
    by_zone = np.zeros(Zone.GRAMS + len(Zone))
    bayes.log_odds(found, found, (1, 1, 1, 1), values)
    bayes.mean(values, features.ends, 1.0, by_zone, values)
    bayes.opening(values, 0, 1)
    bayes.familiarity(found)
    svm.margin(found, values, features.ends, by_zone, values.copy())
    sketch = likeness.sketch(features.keys)
    likeness.near_copies(sketch, sketch[None])
    landmarks = Landmarks(np.eye(INPUTS), MEASURES)
    committee = Committee(landmarks, np.zeros((len(MEASURES), INPUTS)), np.zeros(len(MEASURES)))
    opinion(Reading(0.0, 0.0, 0.0, by_zone, values), message, Calibration.of(1, 1), committee)
