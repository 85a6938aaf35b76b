"""Training a cfg as Darknet would."""

from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkloom.errors import DarkloomError, FileError
from darkloom.graph.ops.updates import Adam, Sgd
from darkloom.graph.request import Request, Training
from darkloom.kernels.portable.updates import AdamSettings, Controls, Segment
from darkloom.layers.cost import Cost
from darkloom.models.network import Network
from darkloom.training.schedules import darknet_rate
from darkloom.training.truth import check_boxes, pack_boxes

_AVERAGE_ENDS_BEFORE = 1000


class Trainer:
    """Follows the cfg's batch, subdivisions, rate policy, optimiser and per-layer options.

    `step` is public. As in Darknet, the iteration goes on from the pictures that the weights
    have seen, and momentum starts afresh.
    """

    def __init__(self, net: Network) -> None:
        self.network, self._options = net, net.architecture.net
        self._layers = net.architecture.layers
        if not net.architecture.heads and not any(isinstance(it, Cost) for it in self._layers):
            problem = "cannot be trained: it has no [yolo] or [cost] layer."
            raise FileError(net.architecture.cfg.path, problem)
        self.iteration = net.seen // self._options.pictures_an_iteration
        self._average: NDArray[np.float32] | None = None
        for name in ("gradient", "velocity", "energy")[: 3 if self._options.adam else 2]:
            net.store.flat(name)[...] = 0

    def step(self, x: ArrayLike, truth: Any) -> float:
        """One iteration on a batch of (picture, channel, row, column). Returns the loss.

        For a detector, `truth` holds rows of x, y, w, h (fractions of the picture, about the
        centre) and class for each picture; a row with x = 0 ends a picture's list. For a [cost]
        layer it has the shape of that layer's input.
        """
        inputs = self.network.channels_last(x)
        _, height, width, _ = inputs.shape
        truths = self._checked_truth(truth, inputs.shape)
        pieces = min(self._options.subdivisions, len(inputs))
        with self.network.lock:
            before, loss = self.network.store.flat("values").copy(), 0.0
            pairs = zip(np.array_split(inputs, pieces), np.array_split(truths, pieces), strict=True)
            for piece, piece_truth in pairs:
                training = self.training(piece_truth.shape, len(inputs))
                plan = self.network.plan(Request(len(piece), height, width, training=training))
                plan.feed("input", piece)
                plan.feed("truth", piece_truth)
                plan.run()
                loss += float(np.mean(list(plan.costs().values()))) / len(inputs)
            if not isfinite(loss):
                self._give_up(before)
            self.iteration += 1
            self.network.seen += len(inputs)
            rate = darknet_rate(self._options, self.iteration)
            plan.feed("controls", np.array(Controls(rate, self.iteration)))
            plan.update()
            self._follow_average()
        return loss

    def training(self, truth_shape: tuple[int, ...], pictures: int) -> Training:
        """What the next iteration asks of a plan, if it has this many pictures in all."""
        numbered = list(enumerate(self._layers))
        frozen = max((i for i, it in numbered if it.stopbackward == 1), default=0)
        stops = [
            i for i, it in numbered if it.stopbackward == 1 or self.iteration < it.stopbackward
        ]
        silent = [i for i, it in numbered if it.onlyforward]
        fixed = max((i + 1 for i, it in numbered if it.train_only_bn), default=0)
        return Training(
            truth_shape,
            self._update(max(frozen, fixed), pictures),
            frozen=frozenset(range(frozen)),
            forward_only=frozenset([*range(max(max(stops, default=-1) + 1, fixed)), *silent]),
        )

    def _update(self, first_layer: int, pictures: int) -> Sgd | Adam:
        net, iteration, segments = self._options, self.iteration + 1, []
        for parameter, span in self.network.store.spans.items():
            layer, is_weight = self._layers[parameter.layer], parameter.role == "weight"
            # A layer that waits keeps its gradients, and so makes up for the wait in one step.
            waits = iteration <= layer.dont_update or iteration < layer.burnin_update * net.burn_in
            if parameter.layer >= first_layer and parameter.role != "statistic" and not waits:
                decay = net.decay * (pictures if net.adam else is_weight)
                clip = layer.clip * is_weight
                segments.append(Segment(span.start, span.stop, layer.learning_rate, decay, clip))
        if net.adam:
            return Adam(tuple(segments), AdamSettings(net.b1, net.b2, net.eps), 1 / net.loss_scale)
        return Sgd(tuple(segments), net.momentum, 1 / (pictures * net.loss_scale))

    def _follow_average(self) -> None:
        """Averaging starts halfway, and its result replaces the weights shortly before the end."""
        net, store = self._options, self.network.store
        end = net.max_batches - _AVERAGE_ENDS_BEFORE
        if not net.ema_alpha or not net.max_batches // 2 <= self.iteration <= end:
            return
        values = store.flat("values")
        if self._average is None:
            self._average = values.copy()
        if self.iteration < end:
            self._average += (1 - net.ema_alpha) * (values - self._average)
            return
        for parameter, span in store.spans.items():
            if parameter.role != "statistic":
                store.write(parameter, self._average[span].reshape(parameter.shape))

    def _give_up(self, values: NDArray[np.float32]) -> None:
        self.network.store.write_flat("values", values)
        self.network.store.flat("gradient")[...] = 0
        raise DarkloomError(
            f"The loss of iteration {self.iteration + 1} is not a finite number, so the weights "
            "were left as they were. Check the input, lower learning_rate or raise burn_in."
        )

    def _checked_truth(self, truth: Any, shape: tuple[int, ...]) -> NDArray[np.float32]:
        pictures, height, width, _ = shape
        if len(truth) != pictures:
            raise DarkloomError(f"There are {pictures} pictures, but truths for {len(truth)}.")
        architecture = self.network.architecture
        if architecture.heads:
            classes = min(len(it.class_map) or it.classes for it in architecture.heads.values())
            return pack_boxes([check_boxes(rows, n, classes) for n, rows in enumerate(truth)])
        judged = next(i for i, layer in enumerate(self._layers) if isinstance(layer, Cost))
        _, rows, columns, channels = (
            architecture.trace(Request(1, height, width)).outputs[judged].shape
        )
        expected, array = (pictures, channels, rows, columns), np.asarray(truth, np.float32)
        if array.shape not in (expected, (pictures, channels * rows * columns)):
            raise DarkloomError(f"The truth's shape is {array.shape}, but must be {expected}.")
        return array.reshape(expected).transpose(0, 2, 3, 1)
