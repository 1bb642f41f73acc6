import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from spamd.classify.dbn import DeepBeliefNetwork, Layer, forward, gradients


def exclusive_or(count, seed=0):
    """Two hidden bits, each seen through eight noisy columns. No linear model can do it."""
    chance = np.random.default_rng(seed)
    bits = chance.random((count, 2)) < 0.5
    return (bits.repeat(8, axis=1) ^ (chance.random((count, 16)) < 0.05)).astype(float), bits[:, 0] ^ bits[
        :, 1
    ]


@pytest.mark.parametrize("sizes", [(5, 4, 3, 1), (5, 4, 3, 2, 1)])
def test_gradients_agree_with_finite_differences(sizes):
    chance = np.random.default_rng(0)
    layers = [
        Layer(chance.normal(size=sizes[depth : depth + 2]), chance.normal(size=sizes[depth + 1]))
        for depth in range(len(sizes) - 1)
    ]
    rows, targets = chance.random((7, 5)), np.arange(7) % 2.0

    def loss_with(array, place, step):
        array[place] += step
        log_odds = forward(layers, rows)[1]
        array[place] -= step
        return np.mean(np.logaddexp(0, log_odds) - targets * log_odds)

    for layer, slopes in zip(layers, gradients(layers, rows, targets), strict=True):
        for array, slope in zip(layer, slopes, strict=True):
            for place in np.ndindex(array.shape):
                difference = (loss_with(array, place, 1e-5) - loss_with(array, place, -1e-5)) / 2e-5
                assert slope[place] == pytest.approx(difference, abs=1e-8)


@pytest.mark.parametrize("hidden", [(32, 32), (32, 32, 32)])
def test_learns_what_no_linear_model_can(hidden):
    assert DeepBeliefNetwork(hidden).fit(*exclusive_or(1000)).score(*exclusive_or(300, seed=1)) > 0.95


def test_pretraining_alone_finds_the_hidden_bits():
    rows, labels = exclusive_or(1000)
    bit = rows[:, :8].mean(axis=1) > 0.5

    def separation(pretraining_epochs):
        network = DeepBeliefNetwork((32, 32), epochs=0, pretraining_epochs=pretraining_epochs)
        top = forward(network.fit(rows, labels).layers_, rows)[0][-1]
        return np.abs(top[bit].mean(axis=0) - top[~bit].mean(axis=0)).max()

    assert separation(0) < 0.7 and separation(20) > 0.9


def test_fine_tuning_moves_every_layer_until_the_rate_has_decayed():
    before, first, settled, later = (
        DeepBeliefNetwork((8, 8, 8), epochs=epochs, decay=0).fit(*exclusive_or(3200)).layers_
        for epochs in (0, 1, 3, 4)
    )
    for depth in range(4):
        assert np.abs(first[depth].weights - before[depth].weights).max() > 1e-3
        np.testing.assert_allclose(later[depth].weights, settled[depth].weights, atol=1e-8)


def test_passes_the_estimator_checks():
    check_estimator(DeepBeliefNetwork(), on_skip=None)
