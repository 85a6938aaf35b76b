"""`rnn train`, `generate` and `valid`: networks that predict the next byte or token of a text."""

import math
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_commands.arguments import Count, Positive
from darkloom.darknet_commands.finder import load_trained
from darkloom.darknet_commands.host import Host, say, tell
from darkloom.darknet_commands.session import Session
from darkloom.darknet_files.cfg import Cfg, read_cfg
from darkloom.darknet_files.names import read_names
from darkloom.datasets.formats.parsing import numbered_lines
from darkloom.errors import DarkloomError, FileError
from darkloom.files import MEGABYTE, read_bytes
from darkloom.layers.architecture import Architecture
from darkloom.layers.cost import Softmax
from darkloom.vision.bilinear import Floats
from darkloom.wording import counted

TEXT_LIMIT_MB, TOKENS_LIMIT_MB = 2_000, 200
BACKUP = Path("backup")
_NUMBERED_PERIOD, _BACKUP_PERIOD = 1000, 10
_JUMP_CHANCE = 0.1
_LEAST_CHANCE = 1e-4
_STEPS_AT_ONCE = 32
_PRIMER = "\n\n"

Symbols = NDArray[np.integer]


def train(
    host: Host,
    cfg: Path,
    weights: Path | None = None,
    *,
    file: Path = Path("data/shakespeare.txt"),
    clear: bool = False,
    tokenized: bool = False,
) -> None:
    architecture = Architecture.read(cfg)
    net, alphabet = architecture.net, _alphabet(architecture)
    content = _read_tokens(file) if tokenized else read_bytes(file, TEXT_LIMIT_MB)
    if len(text := _symbols(content, alphabet, str(file))) < 2:
        raise FileError(file, "is too short to learn from.")
    session = Session(architecture, weights, clear, BACKUP, host)
    session.require_end()
    tell(f"{session.base}\n{session.settings}")
    random, rows = np.random.default_rng(session.start), net.pictures_an_iteration
    length = net.subdivisions * net.time_steps  # Each subdivision goes on with the same streams.
    starts = random.integers(len(text), size=(rows // length,))
    with session.saving_if_interrupted(".backup"):
        for iteration in session.iterations():
            places = starts + np.arange(length + 1)[:, None]
            vectors = _one_hot(text[places.ravel() % len(text)], alphabet)
            step = session.step(vectors[:rows], vectors[-rows:])
            tell(
                f"{iteration}: {step.loss:f}, {step.average:f} avg, {step.rate:f} rate, "
                f"{step.seconds:f} seconds, {iteration * rows / len(text):f} epochs"
            )
            starts, jumping = places[-1], np.flatnonzero(random.random(len(starts)) < _JUMP_CHANCE)
            starts[jumping] = random.integers(len(text), size=len(jumping))
            session.trainer.reset_state(jumping.tolist())
            if iteration % _NUMBERED_PERIOD == 0:
                session.save(f"_{iteration}.weights")
            if iteration % _BACKUP_PERIOD == 0:
                session.save(".backup")
    session.save("_final.weights")


def generate(
    host: Host,
    cfg: Path,
    weights: Path,
    *,
    len: Count = 1000,
    seed: str = _PRIMER,
    temp: Positive = 0.7,
    srand: Count | None = None,
    tokens: Path | None = None,
) -> None:
    reader = _Reader(_with_temperature(read_cfg(cfg), temp), weights, host.device)
    spellings, random = _spellings(tokens, reader.alphabet), np.random.default_rng(srand)
    primer = _symbols(os.fsencode(seed), reader.alphabet, "-seed")
    *_, chances = reader.read(primer if primer.size else np.zeros(1, np.uint8))
    _write(b"".join(spellings[symbol] for symbol in primer))
    for _ in range(len):
        chances = np.where(chances < min(_LEAST_CHANCE, chances.max()), 0, chances)
        symbol = int(random.choice(chances.size, p=chances / chances.sum()))
        _write(spellings[symbol])
        (chances,) = reader.read(np.array([symbol]))
    _write(b"\n")


def valid(host: Host, cfg: Path, weights: Path, *, seed: str = _PRIMER) -> None:
    """The perplexity of the text on stdin, after each of its bytes."""
    reader = _Reader(read_cfg(cfg), weights, host.device)
    primer, typed = os.fsencode(seed), sys.stdin.buffer.read(TEXT_LIMIT_MB * MEGABYTE + 1)
    if not 2 <= len(typed) <= TEXT_LIMIT_MB * MEGABYTE:
        raise DarkloomError(f"Give a text of 2 bytes to {TEXT_LIMIT_MB:,} MB on stdin: < text.txt")
    text = _symbols(primer + typed, reader.alphabet, "The text")
    predictions = islice(reader.read(text[:-1]), len(primer), None)
    surprise, words = 0.0, 1
    for count, (chances, following) in enumerate(zip(predictions, typed[1:], strict=True), start=1):
        surprise -= math.log(max(chances[following], sys.float_info.min))
        words += following in b" \n\t"
        per_byte, per_word = (math.exp(min(surprise / n, 700)) for n in (count, words))
        say(f"{count} Perplexity: {per_byte:4.4f}    Word Perplexity: {per_word:4.4f}")


class _Reader:
    """A trained network that remembers what it has read."""

    def __init__(self, cfg: Cfg, weights: Path, device: str) -> None:
        architecture = Architecture(cfg)
        self.alphabet = _alphabet(architecture)
        if not any(isinstance(layer, Softmax) for layer in architecture.layers):
            raise FileError(cfg.path, "has no [softmax], so its outputs are not chances.")
        self._network = load_trained(architecture, weights, device)

    def read(self, symbols: Symbols) -> Iterator[NDArray[np.float64]]:
        """After each of them, the chance of every symbol to come next."""
        last = self._network.architecture.final_layers
        for start in range(0, len(symbols), _STEPS_AT_ONCE):
            x = _one_hot(symbols[start : start + _STEPS_AT_ONCE], self.alphabet)
            (chances,) = self._network.infer(x[:, None, None], last, steps=len(x))
            yield from chances[:, 0, 0].astype(np.float64)


def _alphabet(architecture: Architecture) -> int:
    graph = architecture.graph
    shape = graph.input.shape
    if shape[1:3] != (1, 1) or graph.outputs[architecture.final_layers[-1]].shape != shape:
        problem = "is not a text model, which has inputs=256 and as many outputs."
        raise FileError(architecture.cfg.path, problem)
    return graph.input.channels


def _one_hot(symbols: Symbols, alphabet: int) -> Floats:
    vectors = np.zeros((len(symbols), alphabet), np.float32)
    vectors[np.arange(len(symbols)), symbols] = 1
    return vectors


def _symbols(content: bytes | Symbols, alphabet: int, source: str) -> Symbols:
    symbols = np.frombuffer(content, np.uint8) if isinstance(content, bytes) else content
    if (highest := int(symbols.max(initial=0))) >= alphabet:
        raise DarkloomError(f"{source} holds symbol {highest}, but the cfg has inputs={alphabet}.")
    return symbols


def _read_tokens(file: Path) -> Symbols:
    rows = [np.zeros(0, np.int32)]
    for number, line in numbered_lines(file, TOKENS_LIMIT_MB):
        if wrong := re.search(r"[^0-9\s]+|[0-9]{10,}", line):
            raise FileError(file, f"{wrong[0][:40]!r} is no part of a token's number.", number)
        rows.append(np.array(line.split(), np.int32))
    return np.concatenate(rows)


def _spellings(tokens: Path | None, alphabet: int) -> list[bytes]:
    if tokens is None:
        if alphabet > 256:
            raise DarkloomError(f"The cfg has {alphabet} symbols, so name them with -tokens FILE.")
        return [bytes([symbol]) for symbol in range(alphabet)]
    if len(words := read_names(tokens)) < alphabet:
        has = counted(len(words), "token")
        raise FileError(tokens, f"has {has}, but the cfg has inputs={alphabet}.")
    return [f"{word} ".encode() for word in words]


def _with_temperature(cfg: Cfg, temperature: float) -> Cfg:
    sections = (
        it.changed(temperature=temperature) if it.name in Softmax.names else it
        for it in cfg.sections
    )
    return replace(cfg, sections=tuple(sections))


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
