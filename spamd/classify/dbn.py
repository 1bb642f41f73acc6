"""A deep belief network: restricted Boltzmann machines stacked greedily, then tuned together on labels."""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from spamd.classify.binary import BinaryClassifier
from spamd.classify.dissimilarity import Floats

Indices = NDArray[np.intp]

_MOMENTUM = 0.9


class Layer(NamedTuple):
    weights: Floats  # inputs x units
    biases: Floats

    def activate(self, inputs: Floats) -> Floats:
        return np.asarray(expit(inputs @ self.weights + self.biases))


def forward(layers: Sequence[Layer], rows: Floats) -> tuple[list[Floats], Floats]:
    """Each layer's input, and the log-odds that the last layer gives."""
    inputs = [rows]
    for layer in layers[:-1]:
        inputs.append(layer.activate(inputs[-1]))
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
        learning_rate: float = 0.1,
        decay: float = 0.95,
        epochs: int = 30,
        pretraining_rate: float = 0.05,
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
        self.layers_: list[Layer] = []
        visible = rows
        for units in self.hidden:
            self.layers_.append(self._pretrain(visible, units, chance))
            visible = self.layers_[-1].activate(visible)
        self.layers_.append(Layer(np.zeros((visible.shape[1], 1)), np.zeros(1)))
        self._fine_tune(rows, targets, chance)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64)
        return forward(self.layers_, self.scaler_.transform(rows))[1]

    def predict_proba(self, X: ArrayLike) -> Floats:
        log_odds = self.decision_function(X)
        return np.column_stack([expit(-log_odds), expit(log_odds)])

    def _pretrain(self, visible: Floats, units: int, chance: np.random.RandomState) -> Layer:
        """One machine, by one-step contrastive divergence.

        scikit-learn's BernoulliRBM starts from weights so small that a stack of them passes no signal on.
        """
        layer = _random_layer(visible.shape[1], units, chance)
        visible_biases = logit(visible.mean(axis=0).clip(0.01, 0.99))

        def slopes(batch: Indices) -> list[Floats]:
            seen = visible[batch]
            hidden = layer.activate(seen)
            states = chance.random_sample(hidden.shape) < hidden
            rebuilt = expit(states @ layer.weights.T + visible_biases)
            rebuilt_hidden = layer.activate(rebuilt)
            return [
                (rebuilt.T @ rebuilt_hidden - seen.T @ hidden) / len(batch),
                (rebuilt_hidden - hidden).mean(axis=0),
                (rebuilt - seen).mean(axis=0),
            ]

        rates = [self.pretraining_rate] * self.pretraining_epochs
        self._descend([*layer, visible_biases], slopes, rates, len(visible), chance)
        return layer

    def _fine_tune(self, rows: Floats, targets: Floats, chance: np.random.RandomState) -> None:
        def slopes(batch: Indices) -> list[Floats]:
            return list(chain(*gradients(self.layers_, rows[batch], targets[batch])))

        rates = [self.learning_rate * self.decay**epoch for epoch in range(self.epochs)]
        self._descend(list(chain(*self.layers_)), slopes, rates, len(rows), chance)

    def _descend(
        self,
        parameters: list[Floats],
        slopes: Callable[[Indices], list[Floats]],
        rates: list[float],
        count: int,
        chance: np.random.RandomState,
    ) -> None:
        """Stochastic descent with momentum, in place: one pass over `count` rows for each rate."""
        velocities = [np.zeros_like(parameter) for parameter in parameters]
        for rate in rates:
            for batch in np.array_split(chance.permutation(count), math.ceil(count / self.batch_size)):
                for parameter, velocity, slope in zip(parameters, velocities, slopes(batch), strict=True):
                    velocity *= _MOMENTUM
                    velocity -= rate * slope
                    parameter += velocity


def _random_layer(inputs: int, units: int, chance: np.random.RandomState) -> Layer:
    """Weights that keep the signal's size through a sigmoid, whose slope is at most a quarter."""
    weights = chance.normal(scale=4 * math.sqrt(2 / (inputs + units)), size=(inputs, units))
    return Layer(weights, np.zeros(units))
