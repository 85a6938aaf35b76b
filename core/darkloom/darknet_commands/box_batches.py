"""Which pictures a detector's iteration trains on, at what size, and how they are mixed.

Each batch follows from its iteration's number alone, so a training can be repeated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from darkloom.darknet_commands.box_augmentation import Draw, Size, mixup, mosaic, single
from darkloom.darknet_commands.box_labels import Labelled
from darkloom.darknet_commands.distortion import random_scale
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.loading import Example, Job, PictureCache
from darkloom.layers.loading import BoxLoading
from darkloom.layers.net import Net
from darkloom.training.schedules import sequences_at
from darkloom.vision.boxes import corners_around

RESIZE_PERIOD = 10
_LARGEST_AT_END = 100
_IDS_A_PICTURE = 4000
_SIZES, _PICTURES = range(2)  # Separate streams of random numbers.


@dataclass(frozen=True)
class Sizes:
    """The input's size through a training that goes on after iteration `start`."""

    net: Net
    random: float
    start: int

    @property
    def factor(self) -> float:
        return 1.4 if self.random == 1 else max(self.random, 1 / (self.random or 1))

    @property
    def largest(self) -> Size:
        return self._scaled(self.factor) if self.random else (self.net.width, self.net.height)

    def at(self, iteration: int) -> Size:
        """The largest comes first, so that a lack of memory shows at once."""
        done = iteration - 1 - (iteration - 1 - self.start) % RESIZE_PERIOD
        if not self.random or done == self.start or done > self.net.max_batches - _LARGEST_AT_END:
            return self.largest
        factor = random_scale(self.factor, np.random.default_rng([_SIZES, done]))
        size, usual = self._scaled(factor), (self.net.width, self.net.height)
        return usual if factor < 1 and (size[0] > usual[0] or size[1] > usual[1]) else size

    def streams_at(self, size: Size) -> int:
        """The pictures of a subdivision, or of one of its time steps."""
        usual = max(self.net.batch // self.net.subdivisions, 1)
        if not self.net.dynamic_minibatch or self.net.track:
            return usual
        fitting = usual * self.largest[0] * self.largest[1] // (size[0] * size[1])
        return cautious if (cautious := int(0.8 * fitting)) > usual else fitting

    def _scaled(self, factor: float) -> Size:
        step = self.net.resize_step
        width, height = (
            int(factor * side / step + 1.5) for side in (self.net.width, self.net.height)
        )
        return width * step, height * step


@dataclass(frozen=True)
class _Mix:
    """One picture makes a plain sample, two a mixup and four a mosaic."""

    pictures: Sequence[int]
    draws: Sequence[Draw]
    cut: Size


class BoxBatches:
    def __init__(
        self, pictures: Sequence[Labelled], head: BoxLoading, sizes: Sizes, faults: Faults
    ) -> None:
        self._pictures, self._head, self._sizes, self._net = pictures, head, sizes, sizes.net
        width, height = sizes.largest
        paths = [picture.path for picture in pictures]
        self._cache = PictureCache(paths, self._net.channels, (2 * width, 2 * height), faults)

    def jobs(self, iteration: int, own: int | None = None) -> list[Job]:
        """Each gives rows of x, y, width, height, class and identity, as `Trainer` takes them.

        A rank takes the pictures of its `own` iteration, in the shape that all ranks have.
        """
        random = np.random.default_rng([_PICTURES, own or iteration])
        size = self._sizes.at(iteration)
        net, streams = self._net, self._sizes.streams_at(size)
        if not net.track:
            mixes = self._stills(streams * net.time_steps * net.subdivisions, size, random)
        else:
            runs = np.array_split(np.arange(net.subdivisions), sequences_at(net, iteration))
            lengths = (len(run) * net.time_steps for run in runs)
            mixes = (it for n in lengths for it in self._sequence(streams, n, size, random))
        return [partial(self._render, mix, size) for mix in mixes]

    def _stills(self, count: int, size: Size, random: Generator) -> Iterator[_Mix]:
        for place in range(count):
            if not (self._net.contrastive and place % 2):
                mix = self._mix(size, random)
            else:
                draws = [self._draw(random).paired_with(it, self._net) for it in mix.draws]
                mix = replace(mix, draws=draws)
            yield mix

    def _sequence(self, streams: int, length: int, size: Size, random: Generator) -> Iterator[_Mix]:
        """Time step after time step, with a frame of every stream in each."""
        mix, count = self._mix(size, random), len(self._pictures)
        starts = random.integers(count, size=(streams, len(mix.pictures)))
        if self._net.contrastive:
            starts = starts[np.arange(streams) // 2]
        stride = random.integers(max(self._net.augment_speed, 1)) + 1
        for time in range(length):
            for frames in (starts + time * stride) % count:
                yield replace(mix, pictures=frames.tolist())

    def _mix(self, size: Size, random: Generator) -> _Mix:
        mixing = self._net.mixing if random.random() < 0.5 else ()
        count = 4 if "mosaic" in mixing else 2 if "mixup" in mixing else 1
        x, y = (random.uniform(0.2, 0.8, 2) * size).astype(int).tolist()
        pictures = random.integers(len(self._pictures), size=count).tolist()
        return _Mix(pictures, [self._draw(random) for _ in pictures], (x, y))

    def _draw(self, random: Generator) -> Draw:
        return Draw.of(self._net, self._head, random)

    def _render(self, mix: _Mix, size: Size) -> Example:
        sources = list(map(self._source, mix.pictures, mix.draws))
        if len(sources) == 4:
            pixels, boxes = mosaic(sources, mix.draws, mix.cut, size, self._net)
        else:
            views = list(map(partial(single, size=size, net=self._net), sources, mix.draws))
            pixels, boxes = mixup(*views) if len(views) == 2 else views[0]
        starts, ends = boxes[:, :2] / size, boxes[:, 2:4] / size
        truth = np.hstack([(starts + ends) / 2, ends - starts, boxes[:, 4:]])
        # Of two objects that want the same cell and anchor the later wins, so let that vary.
        return Example(pixels, np.random.default_rng(mix.draws[0].seed).permutation(truth))

    def _source(self, index: int, draw: Draw) -> Example:
        index, pixels = self._cache.get(index, draw.seed)
        boxes = self._pictures[index].boxes
        places = corners_around(boxes).clip(0, 1) * (pixels.shape[1::-1] * 2)
        identities = 1 + np.arange(len(boxes)) + index % _IDS_A_PICTURE * _IDS_A_PICTURE
        return Example(pixels, np.column_stack([places, boxes[:, 4], identities]))
