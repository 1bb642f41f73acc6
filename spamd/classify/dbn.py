"""A deep belief network: restricted Boltzmann machines stacked greedily, then tuned together on labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from spamd.classify.binary import BinaryClassifier
from spamd.classify.dissimilarity import Floats

_MOMENTUM = 0.9


class Layer(NamedTuple):
    weights: Floats  # inputs x units
    biases: Floats


def forward(layers: Sequence[Layer], rows: Floats) -> tuple[list[Floats], Floats]:
    """Each layer's input, and the log-odds that the last layer gives."""
    inputs = [rows]
    for weights, biases in layers[:-1]:
        inputs.append(expit(inputs[-1] @ weights + biases))
    return inputs, (inputs[-1] @ layers[-1].weights + layers[-1].biases)[:, 0]


def gradients(layers: Sequence[Layer], rows: Floats, targets: Floats) -> list[Layer]:
    """Of the mean cross-entropy, by back-propagation."""
    inputs, log_odds = forward(layers, rows)
    errors = (expit(log_odds) - targets)[:, None] / len(rows)
    found = []
    for depth in reversed(range(len(layers))):
        below = inputs[depth]
        found.append(Layer(below.T @ errors, errors.sum(axis=0)))
        if depth:
            errors = errors @ layers[depth].weights.T * below * (1 - below)
    return found[::-1]


class DeepBeliefNetwork(BinaryClassifier):
    """One machine for each of the `hidden` sizes, under a logistic output.

    Inputs are scaled to the range 0 to 1, which a machine reads as probabilities. In fine-tuning the
    learning rate is multiplied by `decay` after each epoch.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (64, 64),
        learning_rate: float = 0.3,
        decay: float = 0.95,
        epochs: int = 30,
        pretraining_rate: float = 0.3,
        pretraining_epochs: int = 5,
        batch_size: int = 32,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.learning_rate = learning_rate
        self.decay = decay
        self.epochs = epochs
        self.pretraining_rate = pretraining_rate
        self.pretraining_epochs = pretraining_epochs
        self.batch_size = batch_size
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        targets = self._learn_classes(labels).astype(np.float64)
        chance = check_random_state(self.random_state)
        self.scaler_ = MinMaxScaler(clip=True).fit(rows)
        rows = self.scaler_.transform(rows)
        # A machine takes its batches in the order given, and mail often comes sorted by class.
        self.layers_ = self._pretrain(chance.permutation(rows), chance)
        self._fine_tune(rows, targets, chance)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return forward(self.layers_, self.scaler_.transform(rows))[1]

    def predict_proba(self, X: ArrayLike) -> Floats:
        log_odds = self.decision_function(X)
        return np.column_stack([expit(-log_odds), expit(log_odds)])

    def _pretrain(self, visible: Floats, chance: np.random.RandomState) -> list[Layer]:
        layers = []
        for units in self.hidden:
            machine = BernoulliRBM(
                units,
                learning_rate=self.pretraining_rate,
                batch_size=self.batch_size,
                n_iter=self.pretraining_epochs,
                random_state=chance,
            )
            visible = machine.fit_transform(visible)
            layers.append(Layer(machine.components_.T.copy(), machine.intercept_hidden_))
        return [*layers, Layer(chance.normal(scale=0.1, size=(visible.shape[1], 1)), np.zeros(1))]

    def _fine_tune(self, rows: Floats, targets: Floats, chance: np.random.RandomState) -> None:
        parameters = [array for layer in self.layers_ for array in layer]
        velocities = [np.zeros_like(array) for array in parameters]
        for epoch in range(self.epochs):
            rate = self.learning_rate * self.decay**epoch
            order = chance.permutation(len(rows))
            for batch in gen_batches(len(rows), self.batch_size):
                found = gradients(self.layers_, rows[order[batch]], targets[order[batch]])
                slopes = (array for layer in found for array in layer)
                for parameter, velocity, slope in zip(parameters, velocities, slopes, strict=True):
                    velocity *= _MOMENTUM
                    velocity -= rate * slope
                    parameter += velocity
