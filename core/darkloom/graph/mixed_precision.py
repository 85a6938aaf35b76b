"""Mixed precision: keeping maps and their derivatives as float16."""

from collections.abc import Mapping, Set
from dataclasses import replace

from darkloom.graph.steps import Schedule


def mix_precision(schedule: Schedule, half_maps: Mapping[str, Set[str]]) -> Schedule:
    """A buffer becomes float16 if every step that names it can take that.

    Those kernels take each map in either type, so they are also the casts between the two. What
    the caller feeds or reads stays as it is, as does all that a head or a loss touches.
    """
    full = {view.buffer for view in (*schedule.feeds.values(), *schedule.results.values())}
    for step in schedule.steps:
        allowed = half_maps.get(step.kernel.__name__, ())
        others = {name: it for name, it in step.arguments.items() if name not in allowed}
        full.update(view.buffer for view in replace(step, arguments=others).views())
    used = {view.buffer for step in schedule.steps for view in step.views()}
    halves = {buffer: replace(buffer, dtype="float16") for buffer in used - full}
    return replace(schedule, steps=[step.renamed(halves) for step in schedule.steps])
