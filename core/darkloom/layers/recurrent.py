"""Layers with a state that goes from each time step to the next, and from call to call."""

from dataclasses import dataclass
from typing import Self

from darkloom.darknet_files.cfg import Section
from darkloom.graph.builder import Graph
from darkloom.graph.ops.pointwise import Relay
from darkloom.graph.values import Value
from darkloom.layers.base import LARGEST_WINDOW, Layer, activation_option
from darkloom.layers.connected import Dense
from darkloom.layers.filtering import Filtering
from darkloom.layers.net import Net
from darkloom.layers.options import Options, option
from darkloom.layers.projection import Projection, declare_norm, declare_weights
from darkloom.layers.timeline import Timeline

_PJREDDIES_KEYS = "output_filters", "hidden_filters"


@dataclass(frozen=True, kw_only=True)
class Looping(Filtering):
    """The options of the recurrent layers that are made of convolutions."""

    size: int = option(3, "The side of a filter.", 1, LARGEST_WINDOW)
    output: int = option(1, "Channels of the output.", 1, 1_000_000)
    xnor: bool = option(False, "Use only the signs of weights and inputs. Ignores groups.")

    def declare(
        self, graph: Graph, x: Value, prefix: str, inputs: int, outputs: int, activation: str
    ) -> Projection:
        window, groups = self.window(*x.shape[1:3]), 1 if self.xnor else self.groups
        if self.windowed(x, window) != x.shape:
            problem = (
                "a recurrent layer must keep its map's size. Use stride=1, pad=1, an odd size."
            )
            raise self.error("size", problem)
        biases = graph.parameter(f"{prefix}biases", (outputs,), "offset")
        offsets = declare_norm(graph, biases, prefix) if self.batch_normalize else biases
        weights = declare_weights(graph, self.filter_shape(window, inputs, outputs, groups), prefix)
        return Projection(weights, offsets, activation, window, groups, "both" if self.xnor else "")


@dataclass(frozen=True, kw_only=True)
class Elman(Options):
    hidden: int | None = option(None, "Channels of the state; by default, output.", 1, 1_000_000)
    activation: str = activation_option("logistic")
    shortcut: bool = option(False, "Add the old state to the new.")

    def unroll(self, time: Timeline, x: Value, *parts: Projection) -> Value:
        graph, (reading, looping, writing) = time.graph, parts
        inputs, outputs = time.project(reading, x), []
        state = time.recall(inputs[0].shape, in_training=False)
        for fresh in inputs:
            state = graph.sum(fresh, looping(graph, state), *[state] * self.shortcut)
            outputs.append(writing(graph, state))
        return time.remember(time.join(outputs), state)


@dataclass(frozen=True, kw_only=True)
class Rnn(Elman, Dense):
    """A plain recurrent layer. In training, every pass starts from a state of zeros."""

    logistic: int = option(0, "The state's own activation: 1 is logistic, 2 is loggy.", 0, 2)

    names = ("rnn",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        hidden = self.hidden or self.output
        x, own = graph.flatten(x), (self.activation, "logistic", "loggy")[self.logistic]
        return self.unroll(
            Timeline(graph, net),
            x,
            self.declare(graph, net, "input_", x.channels, hidden, self.activation),
            self.declare(graph, net, "self_", hidden, hidden, own),
            self.declare(graph, net, "output_", hidden, self.output, self.activation),
        )


@dataclass(frozen=True, kw_only=True)
class Crnn(Elman, Looping):
    """As [rnn], with convolutions.

    pjreddie's `output_filters` and `hidden_filters` stand for `output` and `hidden`, with `pad=1`.
    """

    names = ("crnn",)

    @classmethod
    def read(cls, section: Section) -> Self:
        given = section.settings
        if older := {it: given[it].text for it in _PJREDDIES_KEYS if it in given}:
            newer = {key.removesuffix("_filters"): text for key, text in older.items()}
            unset = {key: text for key, text in (newer | {"pad": "1"}).items() if key not in given}
            section = section.changed(**unset, **dict.fromkeys(older))
        return super().read(section)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        hidden = self.hidden or self.output
        return self.unroll(
            Timeline(graph, net),
            x,
            self.declare(graph, x, "input_", x.channels, hidden, self.activation),
            self.declare(graph, x, "self_", hidden, hidden, self.activation),
            self.declare(graph, x, "output_", hidden, self.output, self.activation),
        )


@dataclass(frozen=True, kw_only=True)
class Gru(Dense):
    """A gated recurrent unit."""

    tanh: bool = option(
        False, "As in pjreddie's Darknet: a tanh candidate, and the state's weights first."
    )

    names = ("gru",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        x, time = graph.flatten(x), Timeline(graph, net)
        sides = [("i", x.channels), ("s", self.output)]
        parts = {
            side + gate: self.declare(graph, net, f"{side}{gate}_", inputs, self.output, "linear")
            for side, inputs in (reversed(sides) if self.tanh else sides)
            for gate in "zrh"
        }
        state, outputs = time.recall((time.streams, 1, 1, self.output)), []
        for z, r, h in zip(*(time.project(parts[f"i{gate}"], x) for gate in "zrh"), strict=True):
            keep = graph.activate(graph.sum(z, parts["sz"](graph, state)), "logistic")
            read = graph.activate(graph.sum(r, parts["sr"](graph, state)), "logistic")
            candidate = graph.sum(h, parts["sh"](graph, graph.multiply(state, read)))
            candidate = graph.activate(candidate, "tanh" if self.tanh else "logistic")
            gap = graph.sum(state, graph.scale(candidate, -1))
            state = graph.sum(candidate, graph.multiply(gap, keep))
            outputs.append(state)
        return time.remember(time.join(outputs), state)


@dataclass(frozen=True, kw_only=True)
class History(Layer):
    """Stacks the latest inputs along the channels, newest first. Only the newest gets a delta."""

    history_size: int = option(4, "How many.", 1, 1000)

    names = ("history",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        time, outputs = Timeline(graph, net), []
        stack = time.recall((time.streams, *x.shape[1:3], x.channels * self.history_size))
        for frame in time.split(x):
            stack = graph.add(Relay, (stack,), stack.shape, delta_scale=0.0)
            older = [graph.slice(stack, 0, stack.channels - x.channels)] * (self.history_size > 1)
            stack = graph.concatenate([frame, *older])
            outputs.append(stack)
        return time.remember(time.join(outputs), stack)
