"""The processes that train one network together. Usually there is only one."""

from typing import NamedTuple, TypeVar

from darkloom.kernels.arrays import Array

T = TypeVar("T")


class Share(NamedTuple):
    """One of several nearly equal parts of a batch."""

    part: int = 0
    parts: int = 1

    def of(self, size: int) -> range:
        return range(size * self.part // self.parts, size * (self.part + 1) // self.parts)


class Ranks:
    """A process on its own. Where there are several, all make the same calls in the same order."""

    rank, count = 0, 1

    @property
    def share(self) -> Share:
        return Share(self.rank, self.count)

    def gather(self, value: T, kind: type[T]) -> list[T]:
        """Every rank's plain value. It waits for the other hosts, but never for a GPU."""
        return [value]

    def add_up(self, array: Array) -> None:
        """Replace a contiguous float32 array by its sum over the ranks. Call `gather` first.

        On a GPU this is queued on the current stream. It must not be captured in a graph.
        """


ALONE = Ranks()
