"""Our own way to train a detector, made for minutes on a CPU rather than days on a GPU."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import isfinite
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.errors import DarkloomError, FileError
from darkloom.graph.builder import Graph
from darkloom.graph.ops.losses import RecipeLoss
from darkloom.graph.ops.updates import AdamWWithEma
from darkloom.graph.plan import Plan
from darkloom.graph.request import LossScaler, PlanRequest, Training
from darkloom.graph.steps import SCALER
from darkloom.graph.values import Value
from darkloom.kernels.arrays import Array
from darkloom.kernels.devices import open_device
from darkloom.kernels.portable.recipe_loss import RecipeRules
from darkloom.kernels.portable.updates import AdamSettings, Controls, Segment
from darkloom.kernels.portable.yolo import Head
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.training.accumulation import GradientAccumulator, MicroBatches, is_lack_of_memory
from darkloom.training.fitting import ANCHOR_RATIO
from darkloom.training.ranks import ALONE, Ranks, Share
from darkloom.training.recipe_heads import inherit_weights, start_heads
from darkloom.training.recipe_options import Recipe
from darkloom.training.schedules import cosine
from darkloom.training.truth import pack_boxes

LOWEST_RATE_SHARE = 0.02
WARM_UP_SHARE, WARM_UP_STEPS = 0.05, 10
DECAY = 0.05
ADAM = AdamSettings(beta1=0.9, beta2=0.99, epsilon=1e-8)
GRADIENT_NORM_LIMIT = 10.0
STATISTICS_RATE = 0.1
FIRST_LOSS_SCALE = 1024.0
EMA_SHARE = 0.1
"""The moving average remembers about this share of the whole run."""
LOSS = RecipeRules(box_weight=4.0, anchor_ratio=ANCHOR_RATIO)

_FEWEST_TRUTH_ROWS = 256
_STATE_ARRAYS = {
    "values": "values",
    "average": "ema",
    "velocity": "first_moment",
    "energy": "second_moment",
}
"""The store's arrays, by the names that checkpoints have for them."""


@dataclass(frozen=True)
class _Objective:
    heads: tuple[tuple[int, Head], ...]

    def add_losses(self, graph: Graph) -> Sequence[Value]:
        logits = []
        for index, head in self.heads:
            x = graph.outputs[index - 1]
            squashing = graph.producer(x) if head.new_coords else None
            logits.append(squashing.inputs[0] if squashing else x)
        assert graph.truth
        heads = tuple(head for _, head in self.heads)
        return [graph.add(RecipeLoss, (*logits, graph.truth), (1,), heads=heads, rules=LOSS)]


class RecipeTrainer:
    """Trains a cfg from `adapt_cfg`, from scratch unless `load_pretrained` is called."""

    def __init__(
        self,
        architecture: Architecture,
        class_counts: Sequence[int],
        seed: int,
        device: str = "auto",
        threads: int | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        net = architecture.net
        self.input_size, self.channels = (net.width, net.height), net.channels
        self.network = Network(architecture, open_device(device, threads), seed)
        self._ema = Network(architecture, open_device(device, threads), seed)
        start_heads(self.network, class_counts, seed)
        self.rate = Recipe().rate
        self.subdivisions = 1
        """The passes that a batch is cut into, by all ranks together. Lack of memory raises it."""
        self._ranks, self._accumulator = ranks, GradientAccumulator(self.network.store, ranks)
        self._steps, self._truth_rows = 0, _FEWEST_TRUTH_ROWS
        heads = (
            (index, it.head(*self.input_size)) for index, it in architecture.yolo_heads().items()
        )
        self._objective = _Objective(tuple(heads))
        segments = (
            Segment(span.start, span.stop, decay=DECAY * (parameter.role == "weight"))
            for parameter, span in self.network.store.spans.items()
            if parameter.role != "statistic"
        )
        self._update = AdamWWithEma(tuple(segments), ADAM, GRADIENT_NORM_LIMIT)
        self._device = self.network.store.device
        self._unread_loss: Callable[[], float] | None = None

    def load_pretrained(
        self, original_cfg: Path, weights: Path, classes: Sequence[int | None] = ()
    ) -> None:
        """The weights may be the original's, or already have the project's number of classes."""
        try:
            inherit_weights(self.network, Architecture.read(original_cfg), weights, classes)
        except FileError as misfit:
            try:
                self.network.load_weights(weights, whole=True)
            except FileError:
                raise misfit from None
        self.network.seen = 0

    def prepare(self, batch: int) -> None:
        """Have a GPU compile now what steps of this many pictures, and scoring, will need."""
        if self._device.is_host:
            return
        (width, height), count = self.input_size, min(self._usual_micro_batches, batch)
        shape, heads = (batch // count, height, width), self._ema.architecture.final_layers
        try:
            with self.network.lock, self._ema.lock:
                self.network.plan(self._request(shape, (shape[0], self._truth_rows, 5), count))
                self._ema.plan(PlanRequest(1, height, width, heads))
        except DarkloomError as error:
            if not is_lack_of_memory(error):  # The first step will find how much fits.
                raise

    def step(
        self, pictures: NDArray[np.uint8], truth: Sequence[NDArray[np.float32]], progress: float
    ) -> float:
        """Learn from BGR or grey pictures and their rows of centre, size and class.

        `progress` runs from 0 to 1 over the training. Returns the loss; if that is not finite,
        there is no update. With several ranks, each gives its own share of the batch.

        On a GPU, `pictures` may be on the GPU. The step is only queued, and the loss is that of
        the step before, so that the GPU has work while the host prepares the next.
        """
        boxes = pack_boxes(truth)
        # Each shape of truth needs a plan of its own, which costs more than any number of rows.
        self._truth_rows = max(self._truth_rows, boxes.shape[1])
        boxes = np.pad(boxes, [(0, 0), (0, self._truth_rows - boxes.shape[1]), (0, 0)])
        usual = self._usual_micro_batches
        with self.network.lock:
            passes = partial(self._accumulate, pictures, boxes)
            (plan, losses), count = self._accumulator.run(passes, usual, len(pictures))
            shares = self._accumulator.pool(
                plan.schedule, MicroBatches(count, len(pictures)), losses
            )
            if (most := max(it.micro_batches for it in shares)) > usual:
                self.subdivisions = most * len(shares)
            if (total := sum(it.micro_batches for it in shares)) > 1:
                self.network.store.flat("gradient")[...] *= 1 / total
            if not self._device.is_host or isfinite(losses[0]):
                self._steps += 1
                self.network.seen += sum(it.pictures for it in shares)
                plan.feed("controls", np.array(self._controls(progress)))
                plan.update()
            return float(losses[0]) / total if self._device.is_host else self._late(losses / total)

    @property
    def _usual_micro_batches(self) -> int:
        return -(-self.subdivisions // self._ranks.count)

    def _late(self, loss: Array) -> float:
        """The loss of the step before. A first step has none, and waits for its own."""
        earlier, self._unread_loss = self._unread_loss, self._accumulator.read_later(loss)
        return (earlier or self._unread_loss)()

    def _request(
        self, shape: tuple[int, ...], truth_shape: tuple[int, ...], count: int
    ) -> PlanRequest:
        """For one of `count` passes."""
        # However many passes a step has, the rolling statistics remember as many steps.
        rate = 1 - (1 - STATISTICS_RATE) ** (1 / (count * self._ranks.count))
        loss_scaler = None if self._device.is_host else LossScaler(FIRST_LOSS_SCALE)
        training = Training(
            truth_shape, self._update, self._objective, rate, loss_scaler=loss_scaler
        )
        batch, height, width = shape[:3]
        return PlanRequest(
            batch, height, width, training=training, pictures=not self._device.is_host
        )

    def _accumulate(self, pictures: Array, boxes: Array, count: int) -> tuple[Plan, Array]:
        """Forward and backward, in `count` pieces. Returns a plan that can update, and the loss."""
        losses = self._device.xp.zeros(1, np.float32)
        for part in range(count):
            rows = Share(part, count).of(len(pictures))
            piece, truth = (it[rows.start : rows.stop] for it in (pictures, boxes))
            plan = self.network.plan(self._request(piece.shape, truth.shape, count))
            if self._device.is_host:
                plan.feed("input", _as_input(piece))
            else:
                plan.feed("pictures", piece)
            plan.feed("truth", truth)
            plan.run()
            (cost,) = plan.cost_arrays().values()
            losses += cost
        return plan, losses

    def ema(self) -> Network:
        """The moving average of the weights as it is now, which is what to score and save."""
        with self.network.lock, self._ema.lock:
            source = self.network.store.flat("ema" if self._steps else "values")
            self._ema.store.write_flat("values", source)
            self._ema.seen = self.network.seen
        return self._ema

    def state(self) -> dict[str, Array]:
        store = self.network.store
        arrays = {key: store.device.to_host(store.flat(it)) for key, it in _STATE_ARRAYS.items()}
        numbers = {"steps": self._steps, "seen": self.network.seen, "rate": self.rate}
        numbers["subdivisions"] = self.subdivisions
        return arrays | {name: np.array(number) for name, number in numbers.items()}

    def restore(self, state: Mapping[str, Array]) -> None:
        for key, name in _STATE_ARRAYS.items():
            self.network.store.write_flat(name, state[key])
        self._steps, self.network.seen = int(state["steps"]), int(state["seen"])
        self.rate, self.subdivisions = float(state["rate"]), int(state["subdivisions"])
        self._unread_loss = None
        with self.network.lock:
            self.network.store.flat("gradient")[...] = 0  # A step without an update leaves its own.
            self.network.store.clear(SCALER.purpose)

    def _controls(self, progress: float) -> Controls:
        # A run that goes by the clock does not know its number of steps, but can estimate it.
        step_share = max(progress, 1e-9) / max(self._steps - 1, 1)
        warm_up = min((progress + step_share) / WARM_UP_SHARE, self._steps / WARM_UP_STEPS, 1)
        rate = self.rate * warm_up * cosine(min(progress, 1), LOWEST_RATE_SHARE)
        ema_weight = min(max(1 / self._steps, step_share / EMA_SHARE), 1)
        return Controls(rate, self._steps, ema_weight)


def _as_input(pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
    if pictures.shape[-1] == 3:
        stacked = pictures.reshape(-1, *pictures.shape[2:])
        swapped = np.asarray(cv2.cvtColor(stacked, cv2.COLOR_BGR2RGB), np.uint8)
        pictures = swapped.reshape(pictures.shape)
    return np.multiply(pictures, np.float32(1 / 255), dtype=np.float32)
