"""Placing the buffers of a very long schedule, such as one that is unrolled over time."""

from collections import defaultdict
from dataclasses import replace
from heapq import heappop, heappush

from darkloom.graph.memory import lifetimes, room_for
from darkloom.graph.steps import Schedule


def reuse_buffers(schedule: Schedule) -> Schedule:
    """Each buffer takes over a dead one of its own size. That suits a few sizes, oft repeated."""
    taken: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # Heaps of death, offset.
    offsets, end = {}, 0
    for buffer, (birth, death) in sorted(lifetimes(schedule).items(), key=lambda it: it[1]):
        places = taken[buffer.floats]
        if places and places[0][0] < birth:
            _, offsets[buffer] = heappop(places)
        else:
            offsets[buffer], end = end, end + room_for(buffer)
        heappush(places, (death, offsets[buffer]))
    return replace(schedule, offsets=offsets)
