"""Where pjreddie's and AlexeyAB's files differ. The orders are those of each one's parser.c."""

import struct
from pathlib import Path

import numpy as np
import pytest

from darkloom.errors import FileError
from darkloom.models.network import Network
from support.darknet import run_darknet
from support.networks import Float64, architecture_of, cfg_text

NET = "inputs=3 time_steps=5"
OLD, PJREDDIE, ALEXEYAB = (0, 1, 0), (0, 2, 0), (0, 2, 5)
X = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def write(version, arrays):
    header = struct.pack("<3iI" if version == OLD else "<3iQ", *version, 0)
    values = np.concatenate([np.ravel(it) for it in arrays]).astype("<f4")
    Path("given.weights").write_bytes(header + values.tobytes())


def write_parts(version, order, normalised):
    """Connected layers of 3 by 3, so that no size can give their order away."""
    random, parts, arrays = np.random.default_rng(1), {}, []
    for name in order.split():
        b, w = random.normal(size=3), random.normal(size=(3, 3))
        s, m, v = random.uniform(0.5, 2, (3, 3)) if normalised else (1, 0, 1 - 1e-5)
        arrays += [b, w, s, m, v] if normalised else [b, w]
        parts[name] = lambda x, b=b, w=w, s=s, m=m, v=v: (w @ x - m) / np.sqrt(v + 1e-5) * s + b
    write(version, arrays)
    return parts


def loaded(layers, file="given.weights", whole=True, net=NET):
    network = Network(architecture_of(layers, net=net), Float64())
    network.load_weights(Path(file), whole)
    return network


def check_loading_and_saving(layers, expected):
    Path("net.cfg").write_text(cfg_text(layers, NET))
    loaded(layers).save("saved.weights")
    run_darknet("partial net.cfg given.weights part.weights 1")
    run_darknet("average net.cfg mean.weights given.weights saved.weights")
    for name in ("given", "saved", "part", "mean"):
        (got,) = loaded(layers, f"{name}.weights").forward(X)
        np.testing.assert_allclose(got[..., 0, 0], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("normalised", [0, 1])
@pytest.mark.parametrize(
    ("version", "order"),
    [
        (PJREDDIE, "wi wf wo wg ui uf uo ug"),
        (OLD, "wi wf wo wg ui uf uo ug"),
        (ALEXEYAB, "wf wi wg wo uf ui ug uo"),
        ((1, 0, 0), "wf wi wg wo uf ui ug uo"),
    ],
)
def test_the_gates_of_an_lstm_follow_the_header(version, order, normalised):
    parts, h, cell, expected = write_parts(version, order, normalised), np.zeros(3), 0, []
    for x in X:
        i, f, o, g = (parts[f"w{gate}"](h) + parts[f"u{gate}"](x) for gate in "ifog")
        cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
        expected.append(h := sigmoid(o) * np.tanh(cell))
    check_loading_and_saving(f"[lstm] output=3 batch_normalize={normalised}", expected)


@pytest.mark.parametrize(
    ("version", "tanh", "order"),
    [
        (PJREDDIE, 0, "wz wr wh uz ur uh"),
        (PJREDDIE, 1, "wz wr wh uz ur uh"),
        (OLD, 0, "uz ur uh wz wr wh"),
        (ALEXEYAB, 0, "uz ur uh wz wr wh"),
        (ALEXEYAB, 1, "wz wr wh uz ur uh"),  # Only Darkloom writes this one.
    ],
)
def test_the_sides_of_a_gru_follow_the_header(version, tanh, order):
    parts, h, expected = write_parts(version, order, False), np.zeros(3), []
    for x in X:
        z, r = (sigmoid(parts[f"w{gate}"](h) + parts[f"u{gate}"](x)) for gate in "zr")
        candidate = (np.tanh if tanh else sigmoid)(parts["wh"](r * h) + parts["uh"](x))
        expected.append(h := z * h + (1 - z) * candidate)
    check_loading_and_saving(f"[gru] output=3 tanh={tanh}", expected)


@pytest.mark.parametrize("version", [OLD, PJREDDIE, ALEXEYAB])
@pytest.mark.parametrize("has_biases", [False, True])
def test_a_batchnorm_is_read_with_or_without_biases(version, has_biases):
    biases, scales, means, variances = arrays = np.random.default_rng(1).uniform(0.5, 2, (4, 3))
    write(version, arrays if has_biases else arrays[1:])
    expected = (X - means) / np.sqrt(variances + 1e-5) * scales + biases * has_biases
    check_loading_and_saving("[batchnorm]", expected)
    longer = "[batchnorm] [connected] output=2"
    (got,) = loaded(longer, whole=False).forward(X, [0])
    np.testing.assert_allclose(got[..., 0, 0], expected, atol=1e-5)
    with pytest.raises(FileError, match=r"bytes, but net\.cfg needs"):
        loaded(longer)


def test_pjreddies_keys_of_a_crnn_mean_the_same_layer():
    his = architecture_of("[crnn] output_filters=2 hidden_filters=4")
    ours = architecture_of("[crnn] output=2 hidden=4 size=3 pad=1")
    assert his.graph.parameters == ours.graph.parameters and not his.warnings()
