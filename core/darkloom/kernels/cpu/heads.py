"""A YOLO head's output. As a tuned kernel, it lets a whole detector run as one program."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.activations import FUSED_ACTIVATIONS, FusedActivation, value_at
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Workspace, task
from darkloom.kernels.cpu.lines import Layout, Lines, as_lines, lines_of, place
from darkloom.kernels.cpu.simd import WIDE_LANES, if_above, store, wide_load, wide_splat
from darkloom.kernels.portable.yolo import Head


class _Squashing(NamedTuple):
    """`y = (logistic(x) if squashed else x) * gain + shift`; the last three span a line."""

    layout: Layout
    x: Lines
    y: Lines
    logistic: FusedActivation
    squashed: Floats
    gain: Floats
    shift: Floats


def yolo_output(workspace: Workspace, x: Array, y: Array, head: Head) -> list[KernelJob]:
    layout, (source, out) = as_lines(x, y)
    tables = np.zeros((3, layout.length // layout.channels, layout.channels), np.float32)
    squashed, gain, shift = head.slots(tables)
    squashed[...], gain[...] = not head.new_coords, 1
    squashed[..., 2:4] = 0
    gain[..., :2], shift[..., :2] = head.scale_xy, (1 - head.scale_xy) / 2
    record = _Squashing(layout, source, out, FUSED_ACTIVATIONS["logistic"], *map(Floats, tables))
    return [KernelJob(_squash_part, record, layout.parts)]


@task
def _squash_part(jobs: Sequence[_Squashing], part: int, scratch: Floats) -> None:
    layout, x, y, logistic, squashed, gain, shift = jobs[0]
    for line in lines_of(layout, part):
        for at in range(0, layout.length, WIDE_LANES):
            count = layout.length - at
            raw, wanted = wide_load(place(x, line, at), count), wide_load(squashed + at, count)
            values = if_above(wanted, wide_splat(0.0), value_at(raw, logistic), raw)
            values = values * wide_load(gain + at, count) + wide_load(shift + at, count)
            store(place(y, line, at), count, values)
