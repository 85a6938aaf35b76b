"""From pictures of bytes to a network's input."""

from math import prod

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import (
    GpuWorkspace,
    Launch,
    Runnable,
    blocks_for,
    c_type,
    pitch,
    record,
)
from darkloom.kernels.portable.resizing import resamplings
from darkloom.vision.boxes import View


def unpack_pictures(workspace: GpuWorkspace, pictures: Array, y: Array) -> list[Runnable] | None:
    if not pictures.flags.c_contiguous:
        return None
    count, height, width, colours = pictures.shape
    grid = blocks_for(prod(y.shape[1:])), count
    arguments = (pictures, height * width, colours, y, y.shape[-1], pitch(y))
    return [Launch("pictures", f"unpack_pictures<{c_type(y)}>", grid, arguments)]


def fit_picture(
    workspace: GpuWorkspace, picture: Array, view: View, fitted: tuple[int, int], y: Array
) -> list[Runnable]:
    (left, top, _, _), (_, height, width, channels) = view, y.shape
    axes = (record(*it) for it in resamplings(view, fitted, (width, height)))
    source = (picture, picture.shape[1], left, top, *axes)
    arguments = (*source, y, width, height, channels, pitch(y))
    return [Launch("pictures", f"fit_picture<{c_type(y)}>", blocks_for(width * height), arguments)]


BINDERS = (unpack_pictures, fit_picture)
