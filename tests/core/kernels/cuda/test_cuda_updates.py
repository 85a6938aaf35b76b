"""The optimisers in CUDA, against the portable kernels."""

import numpy as np
import pytest

from darkloom.kernels.cuda.device import BINDERS
from darkloom.kernels.cuda.launch import GpuWorkspace
from darkloom.kernels.portable import muon, updates
from darkloom.kernels.portable.updates import AdamSettings, Segment
from support.binders import Noise, check

SIZE = 300_000
SEGMENTS = (
    Segment(0, 5),
    Segment(8, 9001, rate=0.5, decay=0.3),
    Segment(9008, 9008),
    Segment(9024, 9024 + 4096, decay=0.1, clip=1.5),
    Segment(SIZE - 16, SIZE, rate=2),
)
SETTINGS = AdamSettings(0.9, 0.999, 1e-3)


def arrays(*names):
    flat = {it: Noise((SIZE,), low=0 if it == "second_moment" else -2) for it in ("values", *names)}
    return {**flat, "controls": Noise((3,), low=1, high=2)}


def test_sgd(cupy):
    state = arrays("gradient", "first_moment")
    check(cupy, updates.sgd, **state, segments=SEGMENTS, momentum=0.9, gradient_scale=0.25)


def test_adam(cupy):
    state = arrays("gradient", "first_moment", "second_moment")
    check(cupy, updates.adam, **state, segments=SEGMENTS, settings=SETTINGS, gradient_scale=0.25)


@pytest.mark.parametrize("norm_limit", [300, 1000], ids=["capped", "free"])
def test_adamw(cupy, norm_limit):
    state = arrays("gradient", "first_moment", "second_moment")
    check(cupy, updates.adamw, **state, segments=SEGMENTS, settings=SETTINGS, norm_limit=norm_limit)


def test_muon_on_tall_wide_and_single_matrices(cupy):
    shapes = [(0, 1, 1), (8, 70, 33), (3000, 40, 90, 0.5, 0.3), (8000, 32, 32)]
    matrices = tuple(muon.Matrix(*it) for it in shapes)
    check(cupy, muon.muon, **arrays("first_moment"), matrices=matrices)


def test_move_average(cupy):
    check(cupy, updates.update_ema, **arrays("ema"))


@pytest.mark.parametrize(("segments", "launches"), [((), []), ((Segment(3, 8),), None)])
def test_no_segment_needs_no_launch_and_an_unaligned_one_stays_portable(cupy, segments, launches):
    flat = cupy.zeros(8, np.float32)
    assert BINDERS["sgd"](GpuWorkspace(), flat, flat, flat, flat, segments, 0.9, 1) == launches
