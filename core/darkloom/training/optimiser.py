"""The update that a cfg asks for at one iteration."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from darkloom.graph.ops.updates import Adam, Constrain, InTurn, Sgd
from darkloom.graph.request import Update
from darkloom.graph.steps import Stored
from darkloom.graph.values import Parameter
from darkloom.kernels.portable import constraints
from darkloom.kernels.portable.updates import AdamSettings, Segment
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.shortcut import Shortcut
from darkloom.layers.yolo import Yolo
from darkloom.models.network import Network

_MOST_ALIKE = 0.4


@dataclass(frozen=True)
class Optimiser:
    network: Network
    iteration: int
    """The one that the update ends, counted from 1."""
    pictures: int
    """What the summed gradient is divided by."""

    def update(self, first_layer: int) -> Update:
        architecture = self.network.architecture
        moving = [it for it in self.network.store.spans if self._moves(it, first_layer)]
        steps: list[Update] = [step for it in moving for step in self._before(it)]
        steps.append(self._step(moving))
        # As in Darknet, shared weights take a further step of momentum and decay for each sharer.
        sharers = Counter(architecture.graph.lenders.values())
        for count in range(0 if architecture.net.adam else max(sharers.values(), default=0)):
            steps.append(self._step([it for it in moving if sharers[it.layer] > count]))
        steps += [step for it in moving for step in self._after(it)]
        return InTurn(tuple(steps))

    def _moves(self, parameter: Parameter, first_layer: int) -> bool:
        architecture = self.network.architecture
        layer = architecture.layers[parameter.layer]
        # A layer that waits keeps its gradients, and so makes up for the wait in one step.
        first = max(layer.dont_update + 1, layer.burnin_update * architecture.net.burn_in)
        learns = parameter.layer >= first_layer and parameter.role != "statistic"
        return learns and self.iteration >= first

    def _step(self, parameters: list[Parameter]) -> Sgd | Adam:
        net, segments = self.network.architecture.net, []
        for parameter in parameters:
            span, is_weight = self.network.store.spans[parameter], parameter.role == "weight"
            rate = self.network.architecture.layers[parameter.layer].learning_rate
            decay = net.decay * (self.pictures if net.adam else is_weight)
            segments.append(Segment(span.start, span.stop, rate, decay, self._clip(parameter)))
        if net.adam:
            return Adam(tuple(segments), AdamSettings(net.b1, net.b2, net.eps), 1 / net.loss_scale)
        return Sgd(tuple(segments), net.momentum, 1 / (self.pictures * net.loss_scale))

    def _clip(self, parameter: Parameter) -> float:
        architecture = self.network.architecture
        clip = architecture.layers[parameter.layer].clip or architecture.net.clip
        return clip * (parameter.role == "weight")

    def _before(self, parameter: Parameter) -> Iterator[Constrain]:
        """Darknet keeps gradient and momentum as one sum, so what it does to that we do to both."""
        net = self.network.architecture.net
        layer = self.network.architecture.layers[parameter.layer]
        gradient, first_moment = Stored("gradient", parameter), Stored("first_moment", parameter)
        if isinstance(layer, Shortcut) and not net.adam:
            yield _constrain(
                constraints.cap_momentum,
                gradient=gradient,
                first_moment=first_moment,
                carry=net.momentum * self.pictures * net.loss_scale,
                most=net.loss_scale,
            )
        if isinstance(layer, Convolutional) and parameter.role == "weight":
            for array in [gradient] if net.adam else [gradient, first_moment]:
                if poses := self._poses(parameter):
                    yield _constrain(constraints.merge_poses, array=array, poses=poses)
                if layer.grad_centr:
                    yield _constrain(constraints.centre_filters, array=array)

    def _after(self, parameter: Parameter) -> Iterator[Constrain]:
        if poses := self._poses(parameter):
            values, clip = Stored("values", parameter), self._clip(parameter)
            yield _constrain(constraints.copy_poses, array=values, poses=poses, clip=clip)

    def _poses(self, parameter: Parameter) -> tuple[constraints.Pose, ...]:
        architecture = self.network.architecture
        layer = architecture.layers[parameter.layer]
        is_early = self.iteration < architecture.net.max_batches / 2
        is_tied = parameter.role == "weight" and is_early
        return layer.poses if is_tied and isinstance(layer, Convolutional) else ()


def restart_lookalikes(network: Network, random: np.random.Generator) -> None:
    """In each convolution, start afresh the filter most like another, if the two are too alike."""
    store, layers = network.store, network.architecture.layers
    for weights in store.spans:
        layer, following = layers[weights.layer], layers[weights.layer + 1 : weights.layer + 4]
        if not (weights.layer and weights.role == "weight" and isinstance(layer, Convolutional)):
            continue
        if layer.activation == "linear" or any(isinstance(it, Yolo) for it in following):
            continue
        filters = store.read(weights).reshape(-1, weights.shape[-1])
        filters /= np.linalg.norm(filters, axis=0) + 1e-20
        cosines = np.triu(filters.T @ filters, 1).max(axis=1)
        if cosines.max() <= _MOST_ALIKE:
            continue
        for it in store.spans:
            if it.layer == weights.layer and it.role != "statistic":
                values = store.read(it)
                noise = random.uniform(-it.spread, it.spread, it.shape[:-1])
                values[..., cosines.argmax()] = it.start + noise
                store.write(it, values)


def _constrain(kernel: Callable[..., None], **arguments: Any) -> Constrain:
    return Constrain(kernel, tuple(arguments.items()))
