"""The processes that train one network together. Usually there is only one."""

from typing import NamedTuple, TypeVar

from darkloom.errors import DarkloomError
from darkloom.kernels.arrays import Array

T = TypeVar("T")


class Share(NamedTuple):
    """One of several nearly equal parts of a batch."""

    part: int = 0
    parts: int = 1

    def of(self, size: int) -> range:
        return range(size * self.part // self.parts, size * (self.part + 1) // self.parts)


class Departure(DarkloomError):
    """Another rank has left, so there can be no more exchanges."""

    def __init__(self, message: str, is_stopped: bool) -> None:
        super().__init__(message)
        self.is_stopped = is_stopped
        """It was told to stop, and did not fail."""


class Ranks:
    """A process on its own. Where there are several, all make the same calls in the same order."""

    rank, count = 0, 1
    local_rank = 0
    """Among the ranks on this machine."""
    cores: int | None = None
    """This rank's part of the machine, if it has to share."""

    @property
    def share(self) -> Share:
        return Share(self.rank, self.count)

    def gather(self, value: T, kind: type[T]) -> list[T]:
        """Every rank's plain value. It waits for the other hosts, but never for a GPU."""
        return [value]

    def add_up(self, array: Array) -> None:
        """Replace a contiguous float32 array by its sum over the ranks.

        On a GPU this is queued on the current stream. It must not be captured in a graph.
        """

    def broadcast(self, array: Array) -> None:
        """Fill a contiguous array on the host with rank 0's."""


ALONE = Ranks()
