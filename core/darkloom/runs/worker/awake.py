"""Keeping the machine from going to sleep in the middle of a run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def staying_awake() -> Iterator[None]:
    """Servers and bare desktops offer no way to ask, and no fault here may cost a run."""
    stack = ExitStack()
    with suppress(Exception):
        from wakepy import keep

        stack.enter_context(keep.running(on_fail="pass"))
    try:
        yield
    finally:
        with suppress(Exception):
            stack.close()
