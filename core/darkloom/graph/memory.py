"""Deciding where in one arena each buffer lives.

A buffer is alive from the first step that names it to the last. Feeds and results are alive
throughout. Two buffers may overlap only if they are never alive at the same step.
"""

from bisect import insort
from collections import Counter
from dataclasses import replace

from darkloom.graph.steps import Buffer, Schedule
from darkloom.kernels.portable import elementwise

_LINE_FLOATS = 16  # In a cache line.


def room_for(buffer: Buffer) -> int:
    """In floats, so that the next buffer starts on a cache line."""
    return -(-buffer.floats // _LINE_FLOATS) * _LINE_FLOATS


def lifetimes(schedule: Schedule) -> dict[Buffer, tuple[int, int]]:
    spans: dict[Buffer, tuple[int, int]] = {}
    for index, step in enumerate(schedule.steps):
        for view in step.views():
            spans[view.buffer] = spans.get(view.buffer, (index,))[0], index
    end = len(schedule.steps)
    for view in schedule.results.values():
        spans[view.buffer] = spans.get(view.buffer, (-1,))[0], end
    for view in schedule.feeds.values():
        spans[view.buffer] = -1, end
    return spans


def work_in_place(schedule: Schedule) -> Schedule:
    """Let a step write over a buffer that dies with it. A copy onto itself then vanishes."""
    spans = lifetimes(schedule)
    heirs: dict[Buffer, Buffer] = {}
    steps = []
    for index, step in enumerate(schedule.steps):
        if step.in_place:
            source, target = (step.arguments[name] for name in step.in_place)
            uses = Counter(view.buffer for view in step.views())
            handover = spans[source.buffer][1] == index == spans[target.buffer][0]
            if handover and source.is_whole and target.is_whole and uses[source.buffer] == 1:
                heirs[target.buffer] = heirs.get(source.buffer, source.buffer)
        arguments = (renamed := step.renamed(heirs)).arguments
        is_copy = step.kernel is elementwise.copy and arguments["factor"] == 1
        if not (is_copy and arguments["x"] == arguments["y"] and not arguments["add"]):
            steps.append(renamed)
    results = {
        key: replace(view, buffer=heirs.get(view.buffer, view.buffer))
        for key, view in schedule.results.items()
    }
    return Schedule(steps, schedule.feeds, results)


def place(schedule: Schedule, share: bool) -> Schedule:
    """Largest first, each buffer takes the lowest gap that is free for all of its life."""
    spans = lifetimes(schedule)
    placed: list[tuple[int, int, int, int]] = []  # Start, stop, birth and death, by start.
    offsets = {}
    for buffer in sorted(spans, key=lambda it: -it.floats):
        size, (birth, death) = room_for(buffer), spans[buffer]
        offset = 0
        for start, stop, other_birth, other_death in placed:
            if not share or (other_birth <= death and birth <= other_death):
                if start - offset >= size:
                    break
                offset = max(offset, stop)
        offsets[buffer] = offset
        insort(placed, (offset, offset + size, birth, death))
    return replace(schedule, offsets=offsets)
