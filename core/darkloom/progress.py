"""How slow work reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

OnProgress: TypeAlias = Callable[[str, int, int], None]
"""Called with what is being done, how much is done, and the total (0 while unknown).

It may raise `Cancelled`, so work calls it only where stopping loses nothing.
"""


def unwatched(activity: str, done: int, total: int) -> None:
    """The callback for work that nobody is watching."""
