"""A schedule bound to memory and kernels, ready to run."""

from typing import Any, get_args

from darkloom.graph.steps import (
    Carried,
    Constant,
    Phase,
    Randomness,
    Schedule,
    Step,
    Stored,
    View,
    replace_views,
)
from darkloom.graph.store import ParameterStore
from darkloom.kernels.arrays import Array
from darkloom.kernels.base import Call, Derivation


class Plan:
    """A network's plans share one arena, so results last only until any of them is fed again.

    Make and use it with its network's lock held, which also makes the device active.
    """

    def __init__(
        self, schedule: Schedule, store: ParameterStore, arena: Array, random: Any
    ) -> None:
        self.schedule = schedule
        self._store, self._arena, self._random = store, arena, random
        self._prepared_version = -1
        calls: dict[str, list[Call]] = {phase: [] for phase in get_args(Phase)}
        for step in schedule.steps:
            calls[step.phase].append(self._call(step))
        self._prepare = store.device.bind(calls["prepare"])
        passes = store.device.bind(calls["forward"] + calls["backward"])
        self._prepare += [it for it in passes if isinstance(it, Derivation)]
        self._run = [it for it in passes if not isinstance(it, Derivation)]
        self._update = store.device.bind(calls["update"])
        self._moves_statistics = any("rolling_mean" in step.arguments for step in schedule.steps)

    def feed(self, name: str, values: Array) -> None:
        self._store.device.upload(self.feed_array(name), values)

    def feed_array(self, name: str) -> Array:
        """The feed itself, on the device."""
        return self._array(self.schedule.feeds[name])

    def result_array(self, kind: str, layer: int) -> Array:
        """The result itself, on the device."""
        return self._array(self.schedule.results[kind, layer])

    def run(self) -> None:
        """Forward and, in training, backward. Gradients add up until `update`."""
        if self._prepared_version != self._store.version:
            for runnable in self._prepare:
                runnable()
            self._prepared_version = self._store.version
        for runnable in self._run:
            runnable()
        self._store.version += self._moves_statistics

    def update(self) -> None:
        for runnable in self._update:
            runnable()
        self._store.version += 1

    def output(self, layer: int) -> Array:
        return self._store.device.to_host(self.result_array("output", layer))

    def delta(self, layer: int) -> Array:
        return self._store.device.to_host(self.result_array("delta", layer))

    def costs(self) -> dict[int, float]:
        """By loss layer."""
        to_host = self._store.device.to_host
        return {layer: to_host(cost).item() for layer, cost in self.cost_arrays().items()}

    def cost_arrays(self) -> dict[int, Array]:
        """The same, on the device."""
        layers = (layer for kind, layer in self.schedule.results if kind == "cost")
        return {layer: self.result_array("cost", layer) for layer in layers}

    def _array(self, view: View) -> Array:
        buffer, start = view.buffer, self.schedule.offsets[view.buffer]
        memory = self._arena[start : start + buffer.floats]
        if buffer.dtype:
            memory = memory.view(buffer.dtype)[: buffer.size]
        return memory.reshape(buffer.shape)[..., view.start : view.stop]

    def _call(self, step: Step) -> Call:
        bound = {name: replace_views(it, self._resolve) for name, it in step.arguments.items()}
        return Call(step.kernel, bound)

    def _resolve(self, argument: Any) -> Any:
        match argument:
            case View():
                return self._array(argument)
            case Stored(array, parameter):
                return self._store.view(parameter, array) if parameter else self._store.flat(array)
            case Carried():
                return self._store.carried(argument)
            case Constant(values):
                copy = self._store.device.empty(values.size).reshape(values.shape)
                self._store.device.upload(copy, values)
                return copy
            case Randomness():
                return self._random
        return argument
