"""From a picture to candidate boxes: all of detection that happens where the network runs."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.graph.plan import Plan
from darkloom.graph.request import PlanRequest
from darkloom.inference.decoding import Candidates, Chosen, Letterbox, decode, embeddings, joined
from darkloom.kernels.arrays import Array
from darkloom.kernels.base import Call
from darkloom.kernels.portable.resizing import fit_picture
from darkloom.kernels.portable.yolo import FIRST_CLASS, Head, shortlist
from darkloom.models.network import Network
from darkloom.vision.boxes import View
from darkloom.vision.pictures import Pixels

ROWS_AT_FIRST = 256
"""Of a shortlist, so many come back with its length. Only a longer one needs a second wait."""


class ViewCandidates(NamedTuple):
    letterbox: Letterbox
    candidates: Candidates
    vectors: NDArray[np.float32]
    """A row for each candidate: its embedding, the fields of its shape, or nothing."""
    prototypes: NDArray[np.float32] | None = None
    """Of the masks, as a map that covers the network's input."""


def decode_view(
    heads: Sequence[Head], letterbox: Letterbox, batches: Sequence[Array], threshold: float
) -> ViewCandidates:
    """`batches` of one: the heads' outputs, then any map for each head, then any prototypes."""
    results, n = [batch[0] for batch in batches], len(heads)
    outputs, maps, prototypes = results[:n], results[n : 2 * n], results[2 * n :]
    found = decode(heads, outputs, threshold)
    vectors = embeddings(heads, outputs, maps, threshold) if maps else found.boxes[:, :0]
    return ViewCandidates(letterbox, found, vectors.astype(np.float32), *prototypes)


class CandidateFinder:
    """Prepares the input and reads the heads on the host."""

    def __init__(self, network: Network) -> None:
        architecture = network.architecture
        self._network, self._net = network, architecture.net
        self._size = self._net.width, self._net.height
        self._heads = tuple(head.head(*self._size) for head in architecture.heads.values())
        extras = architecture.shape_layers or architecture.embedding_layers
        self._layers = (*architecture.heads, *extras)

    def find(
        self, picture: Pixels, views: Sequence[View], threshold: float
    ) -> Iterator[ViewCandidates]:
        """One for each view, made when it is asked for: a view may hold every slot."""
        for view in views:
            letterbox, (left, top, right, bottom) = self._letterbox(view), view
            x = letterbox.to_input(picture[top:bottom, left:right], self._net.channels)
            outputs = self._network.infer(x, self._layers)
            yield decode_view(self._heads, letterbox, outputs, threshold)

    def _letterbox(self, view: View) -> Letterbox:
        left, top, right, bottom = view
        return Letterbox((right - left, bottom - top), self._size, self._net.letter_box)


class GpuCandidateFinder(CandidateFinder):
    """Sends a picture to the device once, as bytes, and resizes its views there.

    Of plain YOLO heads only the promising slots come back. Other kinds come back whole.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._device = network.store.device
        self._request = PlanRequest(1, *self._size[::-1], self._layers, packed=True)
        is_plain = all(type(head) is Head for head in self._heads)
        self._shortlists = is_plain and len(self._layers) == len(self._heads)

    def find(
        self, picture: Pixels, views: Sequence[View], threshold: float
    ) -> Iterator[ViewCandidates]:
        with self._network.lock:
            frame = self._device.xp.empty(picture.shape, np.uint8)
            self._device.upload(frame, picture)
        return (self._find_in_view(frame, view, threshold) for view in views)

    def _find_in_view(self, frame: Array, view: View, threshold: float) -> ViewCandidates:
        letterbox = self._letterbox(view)
        with self._network.lock:
            plan = self._network.plan(self._request)
            source = {"picture": frame, "view": view, "fitted": letterbox.fitted}
            self._device.run(Call(fit_picture, {**source, "y": plan.feed_array("input")}))
            plan.run()
            if not self._shortlists:
                outputs = [plan.output(it) for it in self._layers]
                return decode_view(self._heads, letterbox, outputs, threshold)
            found = joined([it.scored(threshold) for it in self._choose(plan, threshold)])
        return ViewCandidates(letterbox, found, found.boxes[:, :0])

    def _choose(self, plan: Plan, threshold: float) -> Iterator[Chosen]:
        outputs = tuple(plan.result_array("output", layer) for layer in self._layers)
        numbers, fields = self._shortlist(outputs, threshold)
        for head, output in zip(self._heads, outputs, strict=True):
            shape = (*output.shape[1:3], len(head.mask))
            own = (numbers >= 0) & (numbers < prod(shape))
            yield Chosen(head, shape[:2], np.unravel_index(numbers[own], shape), fields[own])
            numbers = numbers - prod(shape)

    def _shortlist(self, outputs: tuple[Array, ...], threshold: float) -> tuple[Array, Array]:
        """The numbers of the promising slots, in order, and their fields."""
        device, fields = self._device, FIRST_CLASS + self._heads[0].classes
        slots = sum(output.size for output in outputs) // fields
        table = device.xp.empty((1 + slots, 1 + fields), np.float32)
        arrays = {"outputs": outputs, "table": table}
        device.run(Call(shortlist, {**arrays, "heads": self._heads, "threshold": threshold}))
        rows = device.to_host(table[: 1 + ROWS_AT_FIRST])
        end = 1 + int(rows.view(np.int32)[0, 0])
        rows = (rows[:end] if end <= len(rows) else device.to_host(table[:end]))[1:]
        numbers = rows.view(np.int32)[:, 0]
        order = np.argsort(numbers)
        return numbers[order], rows[order, 1:]


def finder_for(network: Network) -> CandidateFinder:
    return (CandidateFinder if network.store.device.is_host else GpuCandidateFinder)(network)
