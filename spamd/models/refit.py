"""Fits the ensemble, on the scores that recent messages had before they were learned."""

import time

import numpy as np

from spamd.models.learner import Learner
from spamd.store.files import replace_file

LEAST_TRIALS = 10  # of each class


def refit(learner: Learner) -> None:
    state = learner.generation.state
    position = state.position
    ham, spam = (trials[trials["number"] != 0]["inputs"] for trials in learner.journal.trials)
    if min(len(ham), len(spam)) >= LEAST_TRIALS:
        from spamd.classify.ensemble import DissimilarityEnsemble  # scikit-learn takes a second to import

        labels = np.arange(len(ham) + len(spam)) >= len(ham)
        ensemble = DissimilarityEnsemble(class_weight="balanced").fit(np.concatenate([ham, spam]), labels)
        replace_file(learner.generation.path("ensemble"), ensemble.fold().to_bytes())
        state.fits += 1
    state.fitted_at, state.fitted_position = int(time.time()), position
