"""State: what is carried from call to call, and what is kept apart."""

import numpy as np
import pytest

from darkloom import Trainer
from darkloom.kernels.devices import open_device
from support.networks import network_of, random_batch, train_once

NET = "width=4 height=3 channels=2 time_steps=4"
LAYERS = [
    "[rnn] output=3 hidden=4 batch_normalize=1",
    "[crnn] output=3 hidden=4 pad=1 xnor=1 activation=tanh",
    "[gru] output=3",
    "[lstm] output=3",
    "[conv_lstm] output=2 pad=1 peephole=1",
    "[conv_lstm] output=2 pad=1 bottleneck=1 shortcut=1",
    "[history] history_size=3",
]


@pytest.mark.parametrize("layers", LAYERS)
def test_frames_one_by_one_equal_a_whole_sequence(layers):
    network = network_of(layers, net=NET)
    x, _ = random_batch(network, pictures=8)
    (whole,) = network.infer(x, (0,))
    assert not np.allclose(network.infer(x, (0,))[0], whole)
    network.reset_state()
    frames = [network.infer(x[row : row + 1], (0,))[0] for row in (1, 3)]
    frames.append(network.infer(x[5::2], (0,), steps=2)[0])
    np.testing.assert_allclose(np.concatenate(frames), whole[1::2], atol=1e-12)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_pjreddies_gru_has_a_tanh_candidate_and_the_states_weights_first():
    network = network_of("[gru] output=3 tanh=1", net="inputs=2 time_steps=4")
    arrays = [network.store.read(it).squeeze() for it in network.store.spans]
    sz, sr, sh, iz, ir, ih = (
        lambda v, b=b, w=w: v @ w + b for b, w in zip(arrays[::2], arrays[1::2], strict=True)
    )
    x, state = np.random.default_rng(0).normal(size=(4, 2)).astype(np.float32), np.zeros(3)
    for row, got in zip(x, network.forward(x)[0], strict=True):
        z, r = sigmoid(iz(row) + sz(state)), sigmoid(ir(row) + sr(state))
        state = z * state + (1 - z) * np.tanh(ih(row) + sh(r * state))
        np.testing.assert_allclose(got.ravel(), state)


def test_a_bottleneck_with_a_shortcut_and_a_tight_cell():
    layers = "[conv_lstm] output=2 size=1 bottleneck=1 shortcut=1 state_constrain=1"
    network = network_of(layers, net="inputs=3 time_steps=30")
    network.store.write_flat("values", 4 * np.abs(network.store.flat("values")))
    arrays = [network.store.read(it).squeeze() for it in network.store.spans]
    neck, f, i, g, o = (
        lambda v, b=b, w=w: v @ w + b for b, w in zip(arrays[::2], arrays[1::2], strict=True)
    )
    x, output, cell = np.ones((30, 3)), np.zeros(2), np.zeros(2)
    for row, got in zip(x, network.forward(x)[0], strict=True):
        narrow = np.tanh(neck(np.concatenate([output, row])))
        cell = sigmoid(f(narrow)) * cell + sigmoid(i(narrow)) * np.tanh(g(narrow))
        output, cell = sigmoid(o(narrow)) * np.tanh(cell), cell.clip(-1, 1)
        np.testing.assert_allclose(got.ravel(), output + narrow * [1, 0])
    assert cell.max() == 1


def test_time_normalizer_weighs_the_delta_through_the_last_output():
    def input_delta(weight):
        layers = f"[conv_lstm] output=2 size=1 bottleneck=1 time_normalizer={weight} [cost]"
        network = network_of(layers, net="inputs=2 time_steps=2")
        return train_once(network, *random_batch(network))[1][0]

    none, whole, triple = map(input_delta, (0, 1, 3))
    assert not np.allclose(none, whole)
    np.testing.assert_allclose(triple - none, 3 * (whole - none), atol=1e-12)


def test_training_has_a_state_of_its_own_whose_streams_can_be_reset():
    network = network_of("[lstm] output=3 [cost]", net=f"{NET} learning_rate=0")
    x = np.random.default_rng(0).normal(size=(8, 2, 3, 4))
    trainer, (fresh,) = Trainer(network), network.forward(x)
    network.reset_state()
    assert trainer.step(x, fresh) == pytest.approx(0, abs=1e-12)
    both = trainer.step(x, fresh)
    np.testing.assert_array_equal(network.forward(x)[0], fresh)
    trainer.reset_state([0])
    assert 1e-6 < trainer.step(x, fresh) < 0.9 * both
    trainer.reset_state()
    assert trainer.step(x, fresh) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("sequences", "repeats"), [(2, True), (1, False)])
def test_each_stretch_of_video_starts_afresh(sequences, repeats):
    net = f"{NET} learning_rate=0 track=1 subdivisions=2 sequential_subdivisions={sequences}"
    network = network_of("[gru] output=3 [cost]", net=net)
    x = np.random.default_rng(0).normal(size=(4, 2, 3, 4))
    truth = np.concatenate(network.forward(x) * 2)
    assert (Trainer(network).step(np.concatenate([x, x]), truth) < 1e-12) == repeats


def test_an_lstm_learns_to_repeat_what_it_saw_two_steps_ago():
    net = "inputs=3 time_steps=8 batch=16 adam=1 learning_rate=0.03 decay=0"
    layers = "[lstm] output=16 [connected] output=3 activation=linear [softmax]"
    trainer = Trainer(network_of(layers, open_device("cpu"), net=net))
    text = np.eye(3)[np.random.default_rng(0).integers(0, 3, (8 * 100 + 2, 16))]
    for start in range(0, 800, 8):
        x, truth = (text[at : at + 8].reshape(-1, 3) for at in (start + 2, start))
        loss = trainer.step(x, truth)
    assert loss < 0.05  # Without the state of the call before, 2 of 8 steps would cost ln 3 each.
