"""Long short-term memory. A gate's part u reads the input, w the output and v the cell."""

from collections.abc import Mapping
from dataclasses import dataclass

from darkloom.graph.builder import Graph
from darkloom.graph.ops.pointwise import Relay
from darkloom.graph.values import Value
from darkloom.kernels.portable.formulas import Clamp
from darkloom.layers.base import activation_option
from darkloom.layers.connected import Dense
from darkloom.layers.net import Net
from darkloom.layers.options import option
from darkloom.layers.projection import Projection
from darkloom.layers.recurrent import Looping
from darkloom.layers.timeline import Timeline

_GATES = "figo"
_CELL_LIMIT_A_STEP = 32


@dataclass(frozen=True)
class _Cell:
    graph: Graph
    parts: Mapping[str, Projection]
    activation: str

    def advance(
        self, fresh: Mapping[str, Value], output: Value, cell: Value
    ) -> tuple[Value, Value]:
        """The next output and cell, from what the input gives to each gate."""
        graph = self.graph

        def gate(name: str, cell: Value, activation: str = "logistic") -> Value:
            reads = ((f"w{name}", output), (f"v{name}", cell))
            terms = [self.parts[key](graph, it) for key, it in reads if key in self.parts]
            return graph.activate(graph.sum(*terms, fresh[name]), activation)

        written = graph.multiply(gate("g", cell, self.activation), gate("i", cell))
        cell = graph.sum(graph.multiply(cell, gate("f", cell)), written)
        return graph.multiply(graph.activate(cell, self.activation), gate("o", cell)), cell

    def inputs(self, time: Timeline, x: Value) -> list[dict[str, Value]]:
        by_gate = (time.project(self.parts[f"u{name}"], x) for name in _GATES)
        return [dict(zip(_GATES, step, strict=True)) for step in zip(*by_gate, strict=True)]


@dataclass(frozen=True, kw_only=True)
class Lstm(Dense):
    """Long short-term memory."""

    names = ("lstm",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        x, time = graph.flatten(x), Timeline(graph, net)
        parts = {
            side + gate: self.declare(graph, net, f"{side}{gate}_", inputs, self.output, "linear")
            for side, inputs in (("w", self.output), ("u", x.channels))
            for gate in _GATES
        }
        rule, outputs = _Cell(graph, parts, "tanh"), []
        output, cell = (time.recall((time.streams, 1, 1, self.output)) for _ in range(2))
        for fresh in rule.inputs(time, x):
            output, cell = rule.advance(fresh, output, cell)
            outputs.append(output)
        return time.remember(time.join(outputs), output, cell)


@dataclass(frozen=True, kw_only=True)
class ConvLstm(Looping):
    """As [lstm], with convolutions."""

    activation: str = activation_option("linear")
    lstm_activation: str = activation_option("tanh", "The function that takes the place of tanh.")
    peephole: bool = option(False, "The gates also read the cell.")
    bottleneck: bool = option(False, "The gates read one convolution of last output and input.")
    shortcut: bool = option(False, "Add the first half of that bottleneck to the output.")
    time_normalizer: float = option(1.0, "Multiplies the delta that it sends back in time.")
    state_constrain: int | None = option(
        None, "Keeps the cell within this of zero; by default 32 a time step, and 0 is off.", 0
    )

    names = ("conv_lstm",)

    def lower(self, graph: Graph, x: Value, net: Net) -> Value:
        time, parts, outputs = Timeline(graph, net), self._declare(graph, x), []
        neck = parts.pop("wf") if self.bottleneck else None
        rule = _Cell(graph, parts, self.lstm_activation)
        most = (
            _CELL_LIMIT_A_STEP * time.steps
            if self.state_constrain is None
            else self.state_constrain
        )
        output, cell = (time.recall((time.streams, *x.shape[1:3], self.output)) for _ in range(2))
        frames, inputs = (time.split(x), []) if neck else ([], rule.inputs(time, x))
        for step in range(time.steps):
            bypass = []
            if neck:
                past = graph.add(Relay, (output,), output.shape, delta_scale=self.time_normalizer)
                narrow = neck(graph, graph.concatenate([past, frames[step]]))
                narrow = graph.activate(narrow, self.lstm_activation)
                inputs.append({name: parts[f"u{name}"](graph, narrow) for name in _GATES})
                if self.shortcut and self.output > 1:
                    bypass = [graph.slice(narrow, 0, self.output // 2)]
            output, cell = rule.advance(inputs[step], output, cell)
            cell = graph.apply(cell, Clamp(-most, most)) if most else cell
            outputs.append(graph.sum(output, *bypass))
        return time.remember(time.join(outputs), output, cell)

    def _declare(self, graph: Graph, x: Value) -> dict[str, Projection]:
        inputs = {f"v{gate}": self.output for gate in "fio" if self.peephole}
        if self.bottleneck:
            inputs["wf"] = self.output + x.channels
        else:
            inputs |= {f"w{gate}": self.output for gate in _GATES}
        inputs |= {f"u{gate}": self.output if self.bottleneck else x.channels for gate in _GATES}
        return {
            name: self.declare(graph, x, f"{name}_", channels, self.output, self.activation)
            for name, channels in inputs.items()
        }
