"""Unrolling over time. A batch's rows are ordered by time step, then by stream."""

from collections.abc import Sequence

from darkloom.graph.builder import Graph
from darkloom.graph.ops.sources import Remember
from darkloom.graph.steps import Carried
from darkloom.graph.values import Parameter, Value
from darkloom.kernels.portable.elementwise import fill
from darkloom.layers.net import Net
from darkloom.layers.projection import Projection

INFERENCE_STATE, TRAINING_STATE, ADVERSARIAL_STATE = "state", "training state", "adversarial state"


class Timeline:
    """Time is moved into the channels, where each step is a view that costs nothing."""

    def __init__(self, graph: Graph, net: Net) -> None:
        self.graph, request = graph, graph.request
        self.steps = request.steps or net.steps_in(request.batch)
        self.streams = request.batch // self.steps
        self._states: list[Carried] = []

    def split(self, x: Value) -> list[Value]:
        if self.steps == 1:
            return [x]
        _, height, width, channels = x.shape
        move = (self.steps, -1, channels), (1, 0, 2)
        shape = self.streams, height, width, self.steps * channels
        wide = self.graph.rearrange(x, shape, move)
        return [self.graph.slice(wide, step * channels, channels) for step in range(self.steps)]

    def join(self, steps: Sequence[Value]) -> Value:
        if self.steps == 1:
            return steps[0]
        shape = (self.steps * self.streams, *steps[0].shape[1:])
        move = (-1, self.steps, shape[-1]), (1, 0, 2)
        return self.graph.rearrange(self.graph.concatenate(steps), shape, move)

    def project(self, projection: Projection, x: Value) -> list[Value]:
        """Each step's result. One large product serves them all, but statistics are their own."""
        if self.graph.measures and not isinstance(projection.offsets, Parameter):
            steps = self.split(projection.start(self.graph, x))
            return [projection.finish(self.graph, step) for step in steps]
        return self.split(projection(self.graph, x))

    def recall(self, shape: tuple[int, ...], in_training: bool = True) -> Value:
        """What the last call left, or zeros. No delta flows into it."""
        graph, training = self.graph, self.graph.request.training
        if training and not in_training:
            return graph.constant(0, shape)
        purpose = INFERENCE_STATE
        if training:
            purpose = ADVERSARIAL_STATE if training.adversarial else TRAINING_STATE
        self._states.append(Carried(purpose, (graph.origin.layer, len(self._states)), shape))
        return graph.generate(fill, shape, x=self._states[-1])

    def remember(self, y: Value, *states: Value) -> Value:
        """Returns `y`, which now depends on keeping a new value for each `recall`."""
        if not self._states:
            return y
        kept = tuple(self._states)
        return self.graph.add(Remember, (y, *states), y.shape, delta_scale=1.0, states=kept)
