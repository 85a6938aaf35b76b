"""A schedule as text."""

from collections.abc import Iterator
from itertools import groupby

from darkloom.graph.steps import Buffer, Schedule, Step, View, replace_views
from darkloom.kernels.window import Window

_FLOAT_BYTES = 4


def describe(schedule: Schedule) -> Iterator[str]:
    """A line for each step, then a line for each buffer that it is the first to use."""
    seen: set[Buffer] = set()
    in_order = sorted(schedule.steps, key=lambda step: step.phase != "prepare")
    for phase, steps in groupby(in_order, lambda step: step.phase):
        yield f"{phase}:"
        for step in steps:
            yield f"  {step.origin!s:<32} {step.kernel.__name__}({', '.join(_arguments(step))})"
            for buffer in (view.buffer for view in step.views() if view.buffer not in seen):
                seen.add(buffer)
                shape, offset = "x".join(map(str, buffer.shape)), schedule.offsets[buffer]
                place = f"{buffer.floats * _FLOAT_BYTES:,} bytes at {offset * _FLOAT_BYTES:,}"
                kind = f" {buffer.dtype}" if buffer.dtype else ""
                yield f"{'':39}{buffer.name}: {shape}{kind}, {place}"
    apart = sum(buffer.floats for buffer in schedule.offsets) * _FLOAT_BYTES
    yield (
        f"{len(schedule.steps)} steps; {len(schedule.offsets)} buffers of {apart:,} bytes in all "
        f"share an arena of {schedule.arena_size * _FLOAT_BYTES:,} bytes."
    )


def _arguments(step: Step) -> Iterator[str]:
    """Buffers and the options that say most; a step's parameters are those of its layer."""
    for name, argument in step.arguments.items():
        first = argument[0] if type(argument) is tuple and argument else argument
        if isinstance(first, View):
            yield f"{name}={replace_views(argument, str)}"
        elif argument is True:
            yield name
        elif isinstance(argument, Window | str | int | float) and argument not in ("linear", 0, 1):
            yield f"{name}={argument}"
