"""How slow work reports its progress."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
OnProgress: TypeAlias = Callable[[str, int, int], None]
"""Called with what is being done, how much is done, and the total (0 while unknown).

It may raise `Cancelled`, so work calls it only where stopping loses nothing.
"""


def unwatched(activity: str, done: int, total: int) -> None:
    """The callback for work that nobody is watching."""


def reported(
    items: Collection[Item], activity: str, on_progress: OnProgress, every: int = 1
) -> Iterator[Item]:
    """The items, with a report before each, or before one in `every`."""
    for done, item in enumerate(items):
        if done % every == 0:
            on_progress(activity, done, len(items))
        yield item
