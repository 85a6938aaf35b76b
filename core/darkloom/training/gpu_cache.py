"""Pictures on a GPU: those that are kept there for good, and those that pass through.

Uploads join the one queue in which the GPU also renders. So by the time that one overwrites a
picture, all rendering that was asked for earlier is done, and the host never has to wait for that.
"""

from collections import OrderedDict
from collections.abc import Hashable, Mapping

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.base import Device
from darkloom.training.mosaic import Integers
from darkloom.vision.pictures import Pixels


class KeptPictures:
    """The first sources to come. With shuffled epochs, evicting any would gain nothing."""

    def __init__(self, device: Device, sources: int, room_bytes: int) -> None:
        self._device, self.memory = device, _allocate(device, room_bytes)
        self.offsets: Integers = np.full(sources, -1)
        """Where each source lies, once its upload is queued. Any thread may look."""
        self._reserved: dict[int, int] = {}
        self._used_bytes = 0

    def reserve(self, source: int, size_bytes: int) -> bool:
        """Whether it has a place, from now or from before. Only one thread may ask."""
        if source not in self._reserved and self._used_bytes + size_bytes <= self.memory.size:
            self._reserved[source] = self._used_bytes
            self._used_bytes += size_bytes
        return source in self._reserved

    def put(self, source: int, pixels: Pixels) -> None:
        if self.offsets[source] < 0:
            _upload(self._device, self.memory, self._reserved[source], pixels)
            self.offsets[source] = self._reserved[source]


class PassingPictures:
    """Equal slots, of which the one used longest ago is overwritten."""

    def __init__(self, device: Device, slots: int, slot_bytes: int) -> None:
        self._device, self.memory = device, _allocate(device, slots * slot_bytes)
        self.slots, self.slot_bytes = slots, slot_bytes
        self._offsets: OrderedDict[Hashable, int] = OrderedDict()

    def hold(self, pictures: Mapping[tuple[int, ...], Pixels]) -> Mapping[Hashable, int]:
        """Where each of these lies, until the next call."""
        assert len(pictures) <= self.slots
        for key in pictures:  # First, so that none makes way for another of them.
            if key in self._offsets:
                self._offsets.move_to_end(key)
        for key, pixels in pictures.items():
            if key not in self._offsets:
                offset = len(self._offsets) * self.slot_bytes
                if len(self._offsets) == self.slots:
                    _, offset = self._offsets.popitem(last=False)
                _upload(self._device, self.memory, offset, pixels)
                self._offsets[key] = offset
        return self._offsets


def _allocate(device: Device, size_bytes: int) -> Array:
    with device.active():
        memory: Array = device.xp.empty(size_bytes, np.uint8)
    return memory


def _upload(device: Device, memory: Array, offset: int, pixels: Pixels) -> None:
    device.upload(memory[offset : offset + pixels.size], pixels.reshape(-1))
