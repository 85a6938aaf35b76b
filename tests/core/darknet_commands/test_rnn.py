import re
from pathlib import Path

import numpy as np
import pytest

from darkloom.errors import DarkloomError
from support.darknet import write_weights
from support.networks import cfg_text

FINAL = "text.cfg backup/text_final.weights"


def write_cfg(layers, net="", inputs=256):
    ending = f"[connected] output={inputs} activation=linear [softmax]"
    Path("text.cfg").write_text(cfg_text(f"{layers} {ending}", f"inputs={inputs} {net}"))


def perplexities(out):
    return [float(number) for number in re.findall(r"\d+ Perplexity: ([\d.]+) ", out)]


def write_fixed_chances(chances):
    write_cfg("")
    biases = np.full(256, -50.0)
    biases[list(chances)] = np.log(list(chances.values()))
    write_weights("text.weights", biases, np.zeros(256 * 256))


def test_valid_reports_the_perplexity_so_far(darknet):
    write_fixed_chances({ord("a"): 1 / 2, ord("b"): 1 / 8, ord(" "): 3 / 8})
    out = darknet("rnn valid text.cfg text.weights", stdin=b"xab ").out
    assert perplexities(out) == pytest.approx([2, 4, (16 * 8 / 3) ** (1 / 3)], abs=1e-4)
    assert out.endswith(f"Word Perplexity: {(16 * 8 / 3) ** (1 / 2):.4f}\n")


@pytest.mark.parametrize(("temperature", "share"), [(1, 0.75), (0.5, 0.9)])
def test_generate_samples_at_the_temperature(darknet, temperature, share):
    write_fixed_chances({ord("a"): 0.75, ord("b"): 0.25})
    command = f"rnn generate text.cfg text.weights -srand 1 -temp {temperature} -seed -é:"
    out = darknet(command).out
    assert re.fullmatch("-é:[ab]{1000}\n", out) and darknet(command).out == out
    assert out.count("a") / 1000 == pytest.approx(share, abs=0.04)


def test_a_pattern_that_needs_memory_is_learnt_from_tokens(darknet):
    write_cfg(
        "[gru] output=16", "batch=8 subdivisions=2 time_steps=6 max_batches=200 learning_rate=.3", 3
    )
    Path("tokens.txt").write_text("1 1 2\r\n" * 50)
    Path("words.txt").write_text("zero\none\ntwo\n")
    log = darknet("rnn train text.cfg -file tokens.txt -tokenized").err
    assert re.search(
        r"\n25: [\d.]+, [\d.]+ avg, 0.300000 rate, [\d.]+ seconds, 8.000000 epochs", log
    )
    assert Path("backup/text.backup").exists()
    out = darknet(f"rnn generate {FINAL} -tokens words.txt -len 7 -temp .1 -seed", "\1\1\2\1\1").out
    assert out == "one one two " * 4 + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 2\n1,2", "t.txt:2: ',' is no part"), ("1 3", "holds symbol 3, but"), ("1", "too short")],
)
def test_bad_tokens_are_named(darknet, text, message):
    write_cfg("", "max_batches=1", 3)
    Path("t.txt").write_text(text)
    with pytest.raises(DarkloomError, match=message):
        darknet("rnn train text.cfg -file t.txt -tokenized")


def bigram_perplexity(seen, unseen):
    """With whichever smoothing suits the held-out text best."""
    seen, unseen, counts = (
        np.frombuffer(seen, "u1"),
        np.frombuffer(unseen, "u1"),
        np.zeros((256, 256)),
    )
    np.add.at(counts, (seen[:-1], seen[1:]), 1)
    chances = [(counts + k) / (counts + k).sum(1, keepdims=True) for k in np.logspace(-4, 0, 9)]
    return min(np.exp(-np.log(it[unseen[:-1], unseen[1:]]).mean()) for it in chances)


def test_an_lstm_beats_a_bigram_model_on_held_out_text(darknet, real_data):
    text = (real_data / "datasets/text/shakespeare.txt").read_bytes()
    seen, unseen = text[:-3000], text[-3000:]
    Path("seen.txt").write_bytes(seen)
    write_cfg(
        "[lstm] output=64",
        "batch=32 time_steps=16 max_batches=250 learning_rate=.01 adam=1 decay=0",
        128,
    )
    darknet("rnn train text.cfg -file seen.txt")
    found = perplexities(darknet(f"rnn valid {FINAL}", stdin=unseen).out)
    assert len(found) == len(unseen) - 1 and found[-1] < bigram_perplexity(seen, unseen)
